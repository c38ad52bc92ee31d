/* test_opencl GROUP [cpu|gpu] runs a group of tests, with that variant of the kernels instead of the device's own. */
#include <stdio.h>

#include "tests/opencl/harness.h"

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77
};

static const struct {
    const char *name;
    int (*run)(Rig *rig);
} groups[] = {
    {"kernels", test_kernels}, {"operators", test_operators}, {"numerics", test_numerics}, {"runtime", test_runtime}};

static int run_group(Arena *arena, int (*run)(Rig *rig), const char *variant)
{
    if (!opencl_devices(arena).count) {
        puts("skipped: there is no OpenCL device");
        return EXIT_SKIPPED;
    }
    Diag diag;
    Backend *backend = NULL;
    if (opencl_open(arena, &diag, 0, &backend) != STATUS_OK) {
        puts(diag.message);
        return 1;
    }
    Rig rig = {arena, device_of(backend), strstr(backend->name, "Oclgrind") != NULL};
    rig.device->cache_folder = NULL; /* PoCL compiles a kernel a second time to export it */
    if (rig.simulated)
        bypass_pool(rig.device);
    if (variant)
        rig.device->variant = strcmp(variant, "gpu") == 0 ? VARIANT_GPU : VARIANT_CPU;
    printf("device: %s\n", backend->name);
    return run(&rig) != 0;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT_OF(groups); i++) {
        if (strcmp(argv[1], groups[i].name) == 0) {
            Arena *arena = arena_create_root();
            int status = arena ? run_group(arena, groups[i].run, argv[2]) : 1;
            arena_destroy(arena);
            return status;
        }
    }
    puts("usage: test_opencl kernels|operators|numerics|runtime [cpu|gpu]");
    return EXIT_USAGE;
}
