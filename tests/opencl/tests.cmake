if(NOT REFOLD_OPENCL)
  return()
endif()

file(GLOB opencl_test_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_executable(test_opencl ${opencl_test_sources})
target_link_libraries(test_opencl PRIVATE refold_test_support)

# Adds the test opencl_NAME, which runs the command in the further arguments.
function(opencl_test name)
  add_test(NAME opencl_${name} COMMAND ${ARGN})
  set_tests_properties(opencl_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

opencl_test(runtime test_opencl runtime gpu)
opencl_test(general test_opencl general)
opencl_test(operators test_opencl operators)
foreach(variant cpu gpu)
  opencl_test(kernels_${variant} test_opencl kernels ${variant})
  opencl_test(numerics_${variant} test_opencl numerics ${variant})
  opencl_test(oclgrind_kernels_${variant} sh ${CMAKE_CURRENT_LIST_DIR}/oclgrind.sh $<TARGET_FILE:test_opencl> kernels ${variant})
endforeach()
opencl_test(attention test_opencl attention)
foreach(variant cpu gpu64)
  opencl_test(oclgrind_attention_${variant} sh ${CMAKE_CURRENT_LIST_DIR}/oclgrind.sh $<TARGET_FILE:test_opencl> attention ${variant})
endforeach()
opencl_test(products test_opencl products gpu)
opencl_test(oclgrind_products sh ${CMAKE_CURRENT_LIST_DIR}/oclgrind.sh $<TARGET_FILE:test_opencl> products gpu)
opencl_test(oclgrind_operators sh ${CMAKE_CURRENT_LIST_DIR}/oclgrind.sh $<TARGET_FILE:test_opencl> operators gpu)

# PoCL takes minutes to compile these, so ./dev test leaves them to Oclgrind and Intel's runtime. ./dev drivers runs them.
set_tests_properties(opencl_operators opencl_kernels_gpu opencl_products PROPERTIES LABELS slow)

# The longest tests start first, so that the others run beside them.
set_tests_properties(opencl_oclgrind_operators opencl_oclgrind_kernels_gpu opencl_oclgrind_products PROPERTIES COST 100)
