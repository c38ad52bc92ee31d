if(NOT REFOLD_OPENCL)
  add_library(refold_opencl STATIC absent.c)
  target_link_libraries(refold_opencl PUBLIC refold_op)
  return()
endif()

# A wheel opens the machine's OpenCL library as it runs. Any other build links it.
find_path(OpenCL_INCLUDE_DIR CL/cl.h REQUIRED)
add_library(refold_opencl_loader STATIC EXCLUDE_FROM_ALL loader/loader.c)
target_include_directories(refold_opencl_loader SYSTEM PUBLIC ${OpenCL_INCLUDE_DIR})
target_include_directories(refold_opencl_loader PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(refold_opencl_loader PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(refold_opencl_loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(SKBUILD)
  add_library(OpenCL::OpenCL ALIAS refold_opencl_loader)
else()
  find_package(OpenCL 1.2 REQUIRED)
endif()

# Each file in cl/ becomes a C string: cl/map.cl is map_cl, as declared in sources.h.
file(GLOB device_sources CONFIGURE_DEPENDS cl/*.cl cl/*.h)
add_custom_command(OUTPUT sources.c
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=sources.c "-DINPUTS=${device_sources}"
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
                   DEPENDS embed.cmake ${device_sources}
                   VERBATIM)

file(GLOB host_sources CONFIGURE_DEPENDS *.c ops/*.c)
list(FILTER host_sources EXCLUDE REGEX "/absent\\.c$")
add_library(refold_opencl STATIC ${host_sources} sources.c)
target_compile_definitions(refold_opencl PUBLIC CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(refold_opencl PUBLIC refold_op OpenCL::OpenCL)
