/* Runs single operators on the first OpenCL device, and holds the results against the CPU kernels. */
#ifndef REFOLD_TESTS_OPENCL_HARNESS_H
#define REFOLD_TESTS_OPENCL_HARNESS_H

#include "tests/support/testing.h"

#include "kernels/opencl/device.h"

/* The state of every test. */
typedef struct Rig {
    Arena *arena;
    Device *device;
    bool simulated; /* by Oclgrind, which is slow, and checks the bounds of buffers itself */
} Rig;

/* |call| is the right side of a statement of tests/support/onnx_text.h, with constants for operands. For an operator
 * that ONNX lacks, it is only the operands in parentheses, and |op| is the operator. */
typedef struct Case {
    const char *call;
    int outputs; /* 0 for one */
    Op op;
} Case;

/* Integers and moved elements must be identical, and computed floats close. Nothing outside an output may change.
 * Each case runs on specialized kernels and again on general ones. */
void check_cases(const Rig *rig, const Case *cases, size_t count);
#define CHECK_CASES(state, cases) check_cases(*(state), cases, COUNT_OF(cases))

/* The operands of a case, which the caller may change. */
KernelCall prepare_case(Arena *arena, const Case *test);

/* As check_cases(), on the kernels that the device prefers. check_call() returns the device's outputs. */
const Tensor *check_call(const Rig *rig, const char *what, const KernelCall *call);
void check_once(const Rig *rig, const char *text);

/* Runs a call whose operands are on the host, and returns the status of the first step that fails. Otherwise
 * |outputs| get their data. */
Status run_on_device(const Rig *rig, const KernelCall *call, Tensor *outputs);

/* Gives each temporary a new buffer of its exact size, so that Oclgrind can check it. */
void bypass_pool(Device *device);

void assert_close(const char *what, const Tensor *actual, const Tensor *expected);

/* The groups of tests. Each returns the number that failed. */
int test_kernels(Rig *rig);
int test_products(Rig *rig);
int test_general(Rig *rig);
int test_operators(Rig *rig);
int test_attention(Rig *rig);
int test_numerics(Rig *rig);
int test_runtime(Rig *rig);

#define RIG_TEST(test) cmocka_unit_test_prestate(test, rig)

#endif
