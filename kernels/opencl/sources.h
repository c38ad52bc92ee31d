/* The files of cl/ as strings, made by embed.cmake. */
#ifndef REFOLD_KERNELS_OPENCL_SOURCES_H
#define REFOLD_KERNELS_OPENCL_SOURCES_H

/* Every program starts with these. */
extern const char arguments_h[], instructions_h[], common_h[], functions_h[], formula_h[], window_h[], product_h[],
    factors_h[], slabs_h[], attention_h[];

/* Each holds one kernel, which has the file's name. */
extern const char map_cl[], interpret_cl[], fold_cpu_cl[], fold_gpu_cl[], product_cpu_cl[], product_gpu_cl[],
    product_thin_cl[], product_vector_cl[], depthwise_gpu_cl[], depthwise_cpu_cl[], pool_cl[], overlap_add_cl[],
    resample_cl[], scatter_cl[], scatter_sorted_cl[], cumulate_cl[], merge_runs_cl[], rows_cpu_cl[], rows_gpu_cl[],
    attention_cpu_cl[], attention_gpu_cl[], attention_row_cl[];

typedef struct KernelSource {
    const char *name, *text;
} KernelSource;

#define KERNEL_SOURCE(name) ((KernelSource){#name, name##_cl})

#endif
