/* How the output of a product is shared among threads. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_SPLIT_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_SPLIT_H

#include "kernels/cpu/parallel.h"

typedef struct ProductPart {
    int64_t first_row, end_row, first_panel, end_panel;
} ProductPart;

typedef struct ProductSplit {
    int64_t rows, panels;
    int64_t tile_rows; /* rows are cut between tiles */
    double cycles;     /* roughly what one core takes for it all */
    void (*task)(const void *context, const ProductPart *part, int worker);
    const void *context;
} ProductSplit;

void split_product(Threads *threads, ProductSplit split);

#endif
