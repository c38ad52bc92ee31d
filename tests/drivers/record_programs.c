/* Preloaded into a process, this saves the source of each OpenCL program to the folder that RECORD_PROGRAMS names. */
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <CL/cl_icd.h>

#include "base/map.h"

static void save(const char *folder, const char *text)
{
    uint64_t hash = 0;
    for (const char *letter = text; *letter; letter++)
        hash = hash_mix(hash, (unsigned char)*letter);
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%016" PRIx64 ".cl", folder, hash);
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) == EOF || fclose(file) != 0) {
        perror(path);
        abort();
    }
}

/* refold passes a program as one string. */
__attribute__((visibility("default"))) cl_program clCreateProgramWithSource(cl_context context, cl_uint count,
                                                                            const char **strings, const size_t *lengths,
                                                                            cl_int *errcode_ret)
{
    const char *folder = getenv("RECORD_PROGRAMS");
    if (folder)
        save(folder, strings[0]);
    cl_api_clCreateProgramWithSource create = (cl_api_clCreateProgramWithSource)dlsym(RTLD_NEXT, __func__);
    return create(context, count, strings, lengths, errcode_ret);
}
