/* MatMulNBits. A row's result has the same bits however many rows there are. */
#include <string.h>

#include "kernels/cpu/fast/chain.h"
#include "kernels/cpu/fast/integer/block_panels.h"
#include "kernels/cpu/fast/integer/split.h"
#include "op/packed.h"

enum {
    /* For more rows than this, a piece of a panel is unpacked once, into the first-level cache. */
    FEW_ROWS = 4,
    PIECE_DEPTH = 128,
    BAND_ROWS = 24 * TILE_ROWS, /* meet every panel before the next band does */
    ROW_STEP = 2 * TILE_ROWS,   /* a whole number of tiles for each of the loops */
};

typedef struct Work {
    const IntegerLoops *loops;
    const KernelCall *call;
    const BlockPanels *panels;
    int64_t rows;
    const float *a;      /* with rows of the panels' depth, unless it is rounded */
    RoundedRows rounded; /* without levels, unless it is */
    Workspaces pieces;
    const Chain *epilogue; /* may be NULL */
} Work;

static RoundedRows rounded_rows_from(const Work *work, int64_t row)
{
    const RoundedRows *all = &work->rounded;
    int64_t first = row * all->blocks;
    return (RoundedRows){all->levels + first * work->call->op->nbits.block_size, all->steps + first, all->sums + first,
                         all->blocks};
}

static void round_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Work *work = context;
    const NBitsParams *params = &work->call->op->nbits;
    for (int64_t row = begin; row < end; row++) {
        RoundedRows out = rounded_rows_from(work, row);
        work->loops->round_row(work->a + row * params->depth, params->depth, params->block_size, &out);
    }
}

static void round_activations(Work *work)
{
    const KernelCall *call = work->call;
    const NBitsParams *params = &call->op->nbits;
    int64_t blocks = packed_column(params).blocks;
    size_t count = (size_t)(work->rows * blocks);
    work->rounded = (RoundedRows){arena_buffer(call->scratch, count * (size_t)params->block_size),
                                  arena_buffer(call->scratch, count * sizeof(float)),
                                  arena_buffer(call->scratch, count * sizeof(float)), blocks};
    parallel_ranges(call->threads, work->rows, 2 * params->depth, round_rows, work);
}

static void pad_activations(Work *work)
{
    int64_t depth = work->call->op->nbits.depth;
    int64_t padded_depth = work->panels->first.depth;
    int64_t count = work->rows * padded_depth;
    float *padded = ARENA_ARRAY(work->call->scratch, float, count);
    for (int64_t row = 0; row < work->rows; row++)
        memcpy(padded + row * padded_depth, work->a + row * depth, (size_t)depth * sizeof(float));
    work->a = padded;
}

static void multiply_in_pieces(const Work *work, const float *a, const BlockPanel *panel, const Tile *out, float *piece)
{
    const Simd *floats = work->loops->floats;
    for (int64_t first = 0; first < panel->depth; first += PIECE_DEPTH) {
        int64_t depth = smaller(PIECE_DEPTH, panel->depth - first);
        work->loops->unpack(panel, first, depth, piece);
        floats->multiply(&(Block){.a = {a + first, panel->depth, 1},
                                  .panels = piece,
                                  .panel_stride = depth * floats->panel_width,
                                  .depth = depth,
                                  .c = *out,
                                  .continues = first > 0});
    }
}

static void multiply_panel(const Work *work, int64_t row, int64_t rows, int64_t index, int worker)
{
    const IntegerLoops *loops = work->loops;
    int64_t columns = work->call->op->nbits.columns;
    int64_t column = index * loops->panel_width;
    Tile out = {(float *)work->call->outputs[0].data + row * columns + column, columns, rows,
                smaller(loops->panel_width, columns - column)};
    BlockPanel panel = work->panels->first;
    panel.data += index * work->panels->panel_bytes;
    if (work->rounded.levels) {
        RoundedRows a = rounded_rows_from(work, row);
        loops->multiply_rounded(&a, &panel, &out);
    } else if (rows <= FEW_ROWS) {
        loops->multiply_packed(work->a + row * panel.depth, &panel, &out);
    } else {
        multiply_in_pieces(work, work->a + row * panel.depth, &panel, &out, workspace(work->pieces, worker));
    }
}

static void multiply_part(const void *context, const ProductPart *part, int worker)
{
    const Work *work = context;
    int64_t width = work->loops->panel_width;
    int64_t column = part->first_panel * width;
    int64_t columns = smaller(part->end_panel * width, work->call->op->nbits.columns) - column;
    for (int64_t row = part->first_row; row < part->end_row; row += BAND_ROWS) {
        int64_t rows = smaller(BAND_ROWS, part->end_row - row);
        for (int64_t index = part->first_panel; index < part->end_panel; index++)
            multiply_panel(work, row, rows, index, worker);
        if (work->epilogue)
            chain_apply(work->epilogue, row, rows, column, columns);
    }
}

static void multiply(const Work *work)
{
    const NBitsParams *params = &work->call->op->nbits;
    double cycles_for_row = (double)params->depth * (double)work->panels->count * (work->rounded.levels ? 1 : 2);
    ProductSplit split = {
        .rows = work->rows,
        .panels = work->panels->count,
        .tile_rows = ROW_STEP,
        .cycles = cycles_for_row * (double)(work->rows + 3), /* unpacking takes as long as a few more rows */
        .task = multiply_part,
        .context = work,
    };
    split_product(work->call->threads, split);
}

static bool accepts_nbits(const KernelCall *call)
{
    const Tensor *zeros = call_input(call, NBITS_ZEROS);
    return call->inputs[NBITS_A].dtype == DTYPE_F32 && !call_input(call, NBITS_GROUPS) &&
           (!zeros || zeros->dtype == DTYPE_U8 || zeros->dtype == DTYPE_F32);
}

static void run_nbits(const IntegerLoops *loops, const KernelCall *call)
{
    const Tensor *a = &call->inputs[NBITS_A];
    const Tensor *zeros = call_input(call, NBITS_ZEROS);
    const Tensor *output = &call->outputs[0];
    Work work = {loops, call, block_panels(loops, call), tensor_span(a, 0, a->rank - 1), a->data};
    if (rounds_activations(call->op, zeros ? zeros->dtype : DTYPE_UNKNOWN, false))
        round_activations(&work);
    else if (work.panels->first.depth != call->op->nbits.depth)
        pad_activations(&work);
    if (!work.rounded.levels && work.rows > FEW_ROWS)
        work.pieces = workspaces_create(call->scratch, call->threads, PIECE_DEPTH * loops->panel_width + OVERRUN);
    if (!call->fusion && !call_input(call, NBITS_BIAS)) {
        multiply(&work);
        return;
    }
    Chain *chain = chain_create(loops->floats, call);
    Term *result = chain_input(chain, output);
    if (call_input(call, NBITS_BIAS)) {
        Tensor bias = {DTYPE_F32, 1, {call->op->nbits.columns}, call->inputs[NBITS_BIAS].data};
        result = chain_map(chain, MAP_ADD, result, chain_input(chain, &bias), NULL);
    }
    if (chain_finish(chain, result, output->rank - 1))
        work.epilogue = chain;
    multiply(&work);
    if (!work.epilogue)
        chain_run(chain);
}

const IntegerKernel integer_nbits = {accepts_nbits, run_nbits, .fuses = true};
