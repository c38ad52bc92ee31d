/* The files of cl/ as strings, made by embed.cmake. */
#ifndef REFOLD_KERNELS_OPENCL_SOURCES_H
#define REFOLD_KERNELS_OPENCL_SOURCES_H

extern const char arguments_h[], common_cl[];

#endif
