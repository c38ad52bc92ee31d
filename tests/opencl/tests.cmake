if(NOT REFOLD_OPENCL)
  return()
endif()

file(GLOB opencl_test_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_executable(test_opencl ${opencl_test_sources})
target_link_libraries(test_opencl PRIVATE refold_test_support)
