if(NOT REFOLD_OPENCL)
  return()
endif()

add_library(record_programs MODULE ${CMAKE_CURRENT_LIST_DIR}/record_programs.c)
target_compile_definitions(record_programs PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(record_programs PRIVATE $<TARGET_PROPERTY:refold_opencl,INCLUDE_DIRECTORIES>)
target_link_libraries(record_programs PRIVATE ${CMAKE_DL_LIBS})
