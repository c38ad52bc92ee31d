# refold_part(NAME FOLDER USES targets...) makes the static library refold_NAME from the C files under FOLDER.
function(refold_part name folder)
  cmake_parse_arguments(PART "" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.c")
  add_library(refold_${name} STATIC ${sources})
  target_include_directories(refold_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}")
  target_link_libraries(refold_${name} PUBLIC ${PART_USES})
endfunction()
