# The native part of the Python package: the library, the program, and what they load beyond the C library.
set_target_properties(refold refold_shared PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS refold refold_shared RUNTIME_DEPENDENCY_SET needed DESTINATION refold/native)
install(RUNTIME_DEPENDENCY_SET needed PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s)\\.so"
        DESTINATION refold/native)
