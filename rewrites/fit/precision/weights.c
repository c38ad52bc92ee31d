/* Converts constants a piece at a time. Large ones go to a file that is mapped like the model's own, so that neither
 * version stays in memory. */
#include <string.h>

#include "base/staging.h"
#include "exec/exec.h"
#include "rewrites/fit/precision/conversion.h"

enum {
    PIECE_ELEMENTS = 1 << 16,
    LEAST_SPILLED_BYTES = 4096,
    MOST_RESIDENT_BYTES = 1 << 21,
    ALIGNMENT = 64,
};

static const char spill_name[] = "converted-weights";

static Tensor piece_of(const Tensor *tensor, int64_t start)
{
    int64_t left = tensor_count(tensor) - start;
    Tensor piece = tensor_describe(tensor->dtype, &(int64_t){left < PIECE_ELEMENTS ? left : PIECE_ELEMENTS}, 1);
    piece.data = (char *)tensor->data + start * dtype_size(tensor->dtype);
    return piece;
}

/* Reading a page maps its neighbours too, so the files are let go whole. */
static void release(Conversion *conversion, const Tensor *piece)
{
    const MappedFiles *files = conversion->model->files;
    conversion->resident_bytes += tensor_bytes(piece);
    if (!files || conversion->resident_bytes < MOST_RESIDENT_BYTES)
        return;
    conversion->resident_bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        file_drop_pages(files, files->items[i].bytes, files->items[i].size);
}

/* The bits of floats without their signs are in the order of their magnitudes. */
float largest_magnitude(Conversion *conversion, const Tensor *tensor)
{
    const int32_t infinity = 0x7f800000;
    int32_t largest = 0;
    for (int64_t start = 0; start < tensor_count(tensor); start += PIECE_ELEMENTS) {
        Tensor piece = piece_of(tensor, start);
        for (int64_t i = 0; i < piece.dims[0]; i++) {
            int32_t bits;
            memcpy(&bits, (const char *)piece.data + i * (int64_t)sizeof bits, sizeof bits);
            bits &= INT32_MAX;
            largest = bits > largest && bits < infinity ? bits : largest;
        }
        release(conversion, &piece);
    }
    float magnitude;
    memcpy(&magnitude, &largest, sizeof magnitude);
    return magnitude;
}

typedef struct Spilled {
    Tensor *tensor;
    int64_t offset;
} Spilled;

typedef struct Spill {
    Staging *staging;
    StagedFile *file; /* NULL until it is needed */
    VECTOR(Spilled) tensors;
} Spill;

static Status open_spill(const Conversion *conversion, Spill *spill)
{
    Diag *diag = conversion->fitting->diag;
    const PrecisionOptions *options = conversion->options;
    TRY(staging_open(conversion->model->arena, diag, options->folder, options->folding->progress, &spill->staging));
    return staging_add(spill->staging, diag, spill_name, NULL, &spill->file);
}

static Status convert_constant(Conversion *conversion, Spill *spill, const Value *value)
{
    static const char padding[ALIGNMENT];
    Model *model = conversion->model;
    const Tensor *source = value->constant;
    Tensor *tensor = ARENA_NEW(model->arena, Tensor);
    *tensor = tensor_describe(conversion->to, source->dims, source->rank);
    conversion->weights[value->id] = tensor;
    bool spills = conversion->options->folder && tensor_bytes(tensor) >= LEAST_SPILLED_BYTES;
    if (spills && !spill->file)
        TRY(open_spill(conversion, spill));
    if (spills) {
        staged_file_write(spill->file, padding, -(size_t)staged_file_size(spill->file) % ALIGNMENT);
        VECTOR_PUSH(conversion->arena, &spill->tensors, (Spilled){tensor, staged_file_size(spill->file)});
    } else {
        tensor->data = arena_buffer(model->arena, tensor_bytes(tensor));
    }
    Arena *scratch = arena_create(conversion->arena);
    Op cast = op_cast(conversion->to);
    for (int64_t start = 0; start < tensor_count(source); start += PIECE_ELEMENTS) {
        Tensor piece = piece_of(source, start);
        Tensor converted;
        TRY(exec_evaluate(scratch, conversion->fitting->diag, &cast, &piece, 1, &converted, 1, MAX_FOLD_BYTES));
        if (spills)
            staged_file_write(spill->file, converted.data, tensor_bytes(&converted));
        else
            memcpy(piece_of(tensor, start).data, converted.data, tensor_bytes(&converted));
        release(conversion, &piece);
        arena_clear(scratch);
    }
    arena_destroy(scratch);
    return STATUS_OK;
}

static Status map_spill(const Conversion *conversion, const Spill *spill)
{
    Model *model = conversion->model;
    Diag *diag = conversion->fitting->diag;
    MappedFile file;
    TRY(staged_file_close(diag, spill->file));
    TRY(file_map(model->arena, diag, staging_path(spill->staging, spill_name), &file));
    for (size_t i = 0; i < spill->tensors.count; i++)
        spill->tensors.items[i].tensor->data = (void *)(file.bytes + spill->tensors.items[i].offset);
    MappedFiles *files = ARENA_NEW(model->arena, MappedFiles);
    for (size_t i = 0; model->files && i < model->files->count; i++)
        VECTOR_PUSH(model->arena, files, model->files->items[i]);
    VECTOR_PUSH(model->arena, files, file);
    model->files = files;
    return STATUS_OK;
}

Status convert_weights(Conversion *conversion)
{
    Spill spill = {0};
    conversion->weights = ARENA_ARRAY(conversion->arena, const Tensor *, conversion->model->value_count);
    for (size_t i = 0; i < conversion->nodes.count; i++) {
        const Node *node = conversion->nodes.items[i];
        bool may_convert = conversion->stays[node->id] == STAY_NOT || stays_by_measure(conversion, node);
        for (int k = 0; k < node->input_count && may_convert; k++) {
            const Value *value = node_input(node, k);
            if (converts_operand(conversion, node, k) && value->constant && !conversion->weights[value->id])
                TRY(convert_constant(conversion, &spill, value));
        }
    }
    return spill.file ? map_spill(conversion, &spill) : STATUS_OK;
}
