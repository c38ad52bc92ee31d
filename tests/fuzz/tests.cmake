# Each fuzz_NAME.c is a target. As a test it replays the files in cases/NAME: seeds, and what the fuzzer once found.
option(REFOLD_FUZZ "Link the fuzz targets with libFuzzer; see tests/fuzz/run" OFF)

if(REFOLD_FUZZ)
  # Traced comparisons find the magic numbers of the readers whose input is mutated byte by byte. Elsewhere they only
  # slow the loops down.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/formats/npy/npy.c ${PROJECT_SOURCE_DIR}/src/formats/paddle/file/parameters.c
               DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTY COMPILE_OPTIONS -fsanitize-coverage=trace-cmp)
  # Clang takes minutes to optimize the unrolled inner loops once they are instrumented.
  file(GLOB_RECURSE inner_loops ${PROJECT_SOURCE_DIR}/kernels/cpu/variant.c)
  set_property(SOURCE ${inner_loops} DIRECTORY ${PROJECT_SOURCE_DIR}/kernels/cpu PROPERTY COMPILE_OPTIONS -O0)
  # GCC defines it, but not clang. It makes arenas leave a poisoned gap after each allocation.
  target_compile_definitions(refold_base PRIVATE __SANITIZE_ADDRESS__)
endif()

add_library(fuzz_support STATIC ${CMAKE_CURRENT_LIST_DIR}/convert.c ${CMAKE_CURRENT_LIST_DIR}/exercise.c
                                ${CMAKE_CURRENT_LIST_DIR}/mutate.c ${CMAKE_CURRENT_LIST_DIR}/paddle_exercise.c)
target_link_libraries(fuzz_support PUBLIC refold_test_support)
target_link_options(fuzz_support PUBLIC "LINKER:--wrap=malloc")
target_compile_definitions(fuzz_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/fuzz_*.c)
foreach(source ${fuzz_sources})
  get_filename_component(target ${source} NAME_WE)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE fuzz_support)
  if(REFOLD_FUZZ)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/replay.c)
  endif()
  string(REPLACE fuzz_ "" name ${target})
  file(GLOB cases CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/cases/${name}/*)
  add_test(NAME ${target} COMMAND ${target} ${cases})
endforeach()
