# A toolchain file for Debian's gcc that sees only the headers and libraries of one folder.
#   REFOLD_MACHINE   x86_64 or aarch64
#   REFOLD_SYSROOT   the folder
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES REFOLD_MACHINE REFOLD_SYSROOT)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${REFOLD_MACHINE})
set(CMAKE_SYSROOT ${REFOLD_SYSROOT})
set(triplet ${REFOLD_MACHINE}-linux-gnu)
set(CMAKE_C_COMPILER ${triplet}-gcc)

# Whatever the sysroot, this compiler would look first at the C library that Debian installs beside it.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include OUTPUT_VARIABLE compiler_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_C_FLAGS_INIT "-nostdinc -isystem ${compiler_headers} -isystem =/usr/include/${triplet} -isystem =/usr/include")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B${REFOLD_SYSROOT}/usr/lib/${triplet} -B${REFOLD_SYSROOT}/usr/lib64")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${REFOLD_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${REFOLD_SYSROOT}/usr/lib/${triplet}/pkgconfig:${REFOLD_SYSROOT}/usr/lib/pkgconfig)
