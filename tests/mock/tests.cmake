if(NOT REFOLD_OPENCL)
  return()
endif()

# OCL_ICD_VENDORS=build/tests/mock-vendors makes the mock the only driver.
add_library(mock_opencl_driver MODULE ${CMAKE_CURRENT_LIST_DIR}/opencl_driver.c)
target_compile_definitions(mock_opencl_driver PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(mock_opencl_driver PRIVATE $<TARGET_PROPERTY:refold_opencl,INCLUDE_DIRECTORIES>)
set(mock_vendors ${CMAKE_CURRENT_BINARY_DIR}/mock-vendors)
file(GENERATE OUTPUT ${mock_vendors}/mock.icd CONTENT "$<TARGET_FILE:mock_opencl_driver>\n")

add_dependencies(test_concurrency mock_opencl_driver)
target_compile_definitions(test_concurrency PRIVATE MOCK_VENDORS="${mock_vendors}")
