# Runs as the wheel is put together. Copies in what `library` loads, and each one's licence notice to `notice_folder`.
# The notices are those of the Debian packages. A library without one stays out, and is loaded from the system.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES "${library}" RESOLVED_DEPENDENCIES_VAR dependencies
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s)\\.so")

foreach(dependency IN LISTS dependencies)
  get_filename_component(name "${dependency}" NAME)
  file(REAL_PATH "${dependency}" file)
  # dpkg may know the file under /lib or under /usr/lib.
  string(REGEX REPLACE "^/usr" "*" pattern "${file}")
  execute_process(COMMAND dpkg-query --search "${pattern}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX REPLACE ":.*" "" package "${owner}")
  file(REAL_PATH "/usr/share/doc/${package}/copyright" notice)
  if(EXISTS "${notice}")
    file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/refold/native" RENAME "${name}")
    file(INSTALL "${notice}" DESTINATION "${notice_folder}" RENAME "${name}.copyright")
  else()
    message(WARNING "No licence notice was found for ${dependency}, so the wheel needs it on the system")
  endif()
endforeach()
