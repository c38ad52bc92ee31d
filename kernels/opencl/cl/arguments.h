/* What the host and the kernels must agree on. This file is both C and OpenCL C. */
#ifndef REFOLD_KERNELS_OPENCL_CL_ARGUMENTS_H
#define REFOLD_KERNELS_OPENCL_CL_ARGUMENTS_H

/* The most that a kernel asks of a GPU. */
#define GROUP_SIZE 256
#define LOCAL_BYTES 32768

/* A kernel reports the first bad element value as its operator's kind times FAULT_COUNT, plus one of these. */
enum {
    FAULT_NONE,
    FAULT_INDEX,
    FAULT_DIVISION,
    FAULT_COUNT
};

#endif
