# What `cmake --install` and CPack deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(refold_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                               EXPORT_NAME refold)
install(TARGETS refold)
install(TARGETS refold_shared EXPORT refold INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES src/api/refold.h TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/refold)
install(EXPORT refold NAMESPACE refold:: FILE refoldConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(refoldConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/refoldConfigVersion.cmake DESTINATION ${package_folder})

# The file finds the prefix from where it lies, so that an installed tree can be moved.
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(packaging/refold.pc.in refold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/refold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT CMAKE_CROSSCOMPILING)
  add_executable(print_manual src/cli/manual.c src/cli/commands.c)
  target_include_directories(print_manual PRIVATE src)
  add_custom_command(OUTPUT refold.1 COMMAND print_manual > refold.1 DEPENDS print_manual)
  add_custom_target(manual ALL DEPENDS refold.1)
  install(FILES ${PROJECT_BINARY_DIR}/refold.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME refold)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The refold project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Has the refold command, and the C library with its header.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
if(REFOLD_OPENCL)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "pocl-opencl-icd | opencl-icd")
endif()
include(CPack)
