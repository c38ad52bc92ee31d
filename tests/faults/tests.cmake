foreach(test test_staging_faults test_optimize_faults)
  target_sources(${test} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/faults.c)
  target_link_options(${test} PRIVATE
                      "LINKER:--wrap=write,--wrap=fsync,--wrap=rename,--wrap=mkdir,--wrap=malloc,--wrap=calloc")
endforeach()
