# The native part of the Python package: the library, the program, and what they load beyond the C library.
set_target_properties(refold refold_shared PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS refold refold_shared DESTINATION refold/native)
install(CODE "set(library \"$<TARGET_FILE:refold_shared>\")
              set(notice_folder \"${SKBUILD_METADATA_DIR}/licenses\")")
install(SCRIPT packaging/Bundle.cmake)

set(REFOLD_STATIC_NOTICES "" CACHE PATH "A folder with the licence notices of the libraries that are linked statically")
if(REFOLD_STATIC_NOTICES)
  install(DIRECTORY ${REFOLD_STATIC_NOTICES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()
