pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
refold_part(test_support tests/support USES refold_api PkgConfig::CMOCKA)

if(CMAKE_CROSSCOMPILING_EMULATOR)
  add_compile_definitions(EMULATED)
endif()

# Each test_*.c is one cmocka program. A tests.cmake beside it may add link options or further tests.
file(GLOB test_sources CONFIGURE_DEPENDS */test_*.c)
list(FILTER test_sources EXCLUDE REGEX "/tests/support/[^/]*$")
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE refold_test_support)
  target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

file(GLOB extras CONFIGURE_DEPENDS */tests.cmake)
foreach(extra ${extras})
  include(${extra})
endforeach()
