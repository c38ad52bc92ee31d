/* Which function queues which operator. */
#include "kernels/opencl/ops/ops.h"

QueueFunction queue_function(OpKind kind)
{
    static const struct {
        QueueFunction queue;
    } functions[OP_COUNT] = {
#define OP(kind, name, traits, ...) [OP_##kind] = {__VA_ARGS__},
#define OPENCL(function) function
#include "op/defs/all.def"
    };
    return functions[kind].queue;
}
