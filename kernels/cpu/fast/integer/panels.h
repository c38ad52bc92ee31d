/* The weights of a product of levels, in the panels that its loops read. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_PANELS_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_PANELS_H

#include "kernels/cpu/fast/integer/product.h"

typedef struct LevelPanels {
    uint8_t *data; /* group by group */
    int64_t panel_bytes, panels_in_group;
    uint32_t *column_sums;    /* of the weights as signed levels, for each column of each panel */
    const Surplus *surpluses; /* by panel; NULL unless the loops saturate */
} LevelPanels;

/* From the call's cache, if it has one. They depend on nothing but the weights and the operator. */
const LevelPanels *level_panels(const LevelProduct *product);

/* Where a panel lies among the groups and their columns. */
typedef struct PanelPlace {
    int64_t group, column, columns;
} PanelPlace;

static inline PanelPlace panel_place(const LevelProduct *product, const LevelPanels *panels, int64_t index)
{
    int64_t column = index % panels->panels_in_group * product->loops->panel_width;
    return (PanelPlace){index / panels->panels_in_group, column,
                        smaller(product->loops->panel_width, product->columns - column)};
}

#endif
