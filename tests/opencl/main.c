/* test_opencl GROUP [KERNELS] runs a group of tests. KERNELS is a value for REFOLD_OPENCL_KERNELS. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/opencl/cl/arguments.h"
#include "tests/opencl/harness.h"

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77
};

static const struct {
    const char *name;
    int (*run)(Rig *rig);
} groups[] = {{"kernels", test_kernels},     {"products", test_products}, {"operators", test_operators},
              {"attention", test_attention}, {"general", test_general},   {"numerics", test_numerics},
              {"runtime", test_runtime}};

static int run_group(Arena *arena, int (*run)(Rig *rig), const char *variant)
{
    if (!opencl_devices(arena).count) {
        puts("skipped: there is no OpenCL device");
        return EXIT_SKIPPED;
    }
    if (variant)
        setenv("REFOLD_OPENCL_KERNELS", variant, 1);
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
    rig.device->max_argument_bytes = ARGUMENT_BYTES;
    if (rig.device->group_size == MIN_GROUP_SIZE)
        rig.device->slice_cost = 1; /* the smallest groups also get the shortest slices */
    printf("device: %s\n", backend->name);
    return run(&rig) != 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < COUNT_OF(groups); i++)
            puts(groups[i].name);
        return 0;
    }
    for (size_t i = 0; argc > 1 && i < COUNT_OF(groups); i++) {
        if (strcmp(argv[1], groups[i].name) == 0) {
            Arena *arena = arena_create_root();
            int status = arena ? run_group(arena, groups[i].run, argv[2]) : 1;
            arena_destroy(arena);
            return status;
        }
    }
    puts("usage: test_opencl GROUP [cpu|gpu|gpu128|gpu64], or --list for the groups");
    return EXIT_USAGE;
}
