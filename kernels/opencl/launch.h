/* One launch of a kernel: the macros that specialize its source, its arguments in order, and its size. */
#ifndef REFOLD_KERNELS_OPENCL_LAUNCH_H
#define REFOLD_KERNELS_OPENCL_LAUNCH_H

#include "base/integers.h"
#include "kernels/opencl/job.h"
#include "kernels/opencl/sources.h"

enum {
    WARP_SIZE = 32 /* work-items that most GPUs run in step; only speed depends on it */
};

/* How OpenCL C spells a type. |load| and |store| go before a parenthesized expression. */
typedef struct DeviceType {
    const char *stored, *value, *load, *store;
} DeviceType;

/* Refuses a type that the device cannot hold. */
const DeviceType *device_type(Job *job, DType dtype);

/* The type that sums and other intermediate results have: f32 for the narrower floats, otherwise |dtype|. */
DType working_type(DType dtype);

typedef struct Argument {
    const void *bytes;
    size_t size;
} Argument;

typedef struct Launch {
    Job *job;
    KernelSource source;
    Text definitions;
    VECTOR(Argument) arguments;
    size_t argument_bytes; /* on the device, with padding; counted in a dry run too */
} Launch;

Launch launch_begin(Job *job, KernelSource source);

/* Each distinct set of definitions is a program to compile, so sizes belong in arguments. */
void launch_define(Launch *launch, const char *name, const char *value);
void launch_define_flag(Launch *launch, const char *name, bool value);
void launch_define_number(Launch *launch, const char *name, int value);

/* |bytes| is copied. */
void launch_add_value(Launch *launch, const void *bytes, size_t size);
/* The whole buffer, whatever the view's offset. */
void launch_add_buffer(Launch *launch, View view);
/* The buffer, and its type as PREFIX_STORED, PREFIX_VALUE, PREFIX_LOAD and PREFIX_STORE. */
void launch_add_tensor(Launch *launch, const char *prefix, View view);
/* Adds FAULT_PARAMETERS. */
void launch_add_fault(Launch *launch);

/* Starts to build the program, instead of launching it. */
void launch_prepare(const Launch *launch);

/* Queues a kernel that shares out |count| items with FOR_EACH_ITEM, each worth about |cost| simple operations. */
void launch_items(Launch *launch, int64_t count, int64_t cost);
/* Queues groups of Job.group_size work-items, which know themselves by group_index(). Each is worth about |group_cost|
 * simple operations. */
void launch_groups(Launch *launch, int64_t groups, int64_t group_cost);

LaneArguments lane_arguments(Job *job, AxisSplit split);

#endif
