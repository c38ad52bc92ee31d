#include "tests/opencl/harness.h"
int test_runtime(Rig *rig)
{
    return !rig;
}
