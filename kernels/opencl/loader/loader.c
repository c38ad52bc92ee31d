/* Stands in for libOpenCL.so.1 in a wheel, which must also start on a machine without that library. The machine's own
 * is opened when the platforms are first listed, and gets every call. Where it is missing, there is no platform. */
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

static struct {
    bool is_complete;
    __typeof__(clGetPlatformIDs) *clGetPlatformIDs;
#define CALL(result, name, parameters, arguments) result(*name) parameters;
#include "kernels/opencl/loader/calls.def"
#undef CALL
} library;

static void *find_function(void *handle, const char *name)
{
    void *function = dlsym(handle, name);
    if (!function)
        library.is_complete = false;
    return function;
}

/* It is never closed, because drivers leave threads running. */
static void open_library(void)
{
    void *handle = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!handle)
        return;
    library.is_complete = true;
    library.clGetPlatformIDs = find_function(handle, "clGetPlatformIDs");
#define CALL(result, name, parameters, arguments) library.name = find_function(handle, #name);
#include "kernels/opencl/loader/calls.def"
#undef CALL
}

cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id *platforms, cl_uint *num_platforms)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    if (!library.is_complete)
        return CL_PLATFORM_NOT_FOUND_KHR;
    return library.clGetPlatformIDs(num_entries, platforms, num_platforms);
}

#define CALL(result, name, parameters, arguments) \
    result name parameters                        \
    {                                             \
        return library.name arguments;            \
    }
#include "kernels/opencl/loader/calls.def"
#undef CALL
