/* Paddle fills in what a ProgramDesc operator leaves out. Paddle-Lite, paddle2onnx and OpenVINO do not. */
#include <string.h>

#include "formats/paddle/lower/lowerer.h"

typedef struct DefaultAttribute {
    const char *types, *names;
    AttributeType type;
    int64_t value; /* a list is empty */
} DefaultAttribute;

#define REDUCTIONS "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_any reduce_all"

static const DefaultAttribute default_attributes[] = {
    {"fill_constant", "force_cpu", ATTRIBUTE_BOOL, false},
    {"fill_constant", "place_type", ATTRIBUTE_INT, -1},
    {"assign_value", "bool_values int32_values", ATTRIBUTE_INTS},
    {"assign_value", "int64_values", ATTRIBUTE_LONGS},
    {"assign_value", "fp32_values", ATTRIBUTE_FLOATS},
    {"reshape2 expand_v2", "shape", ATTRIBUTE_INTS},
    {"squeeze2 unsqueeze2", "axes", ATTRIBUTE_INTS},
    {REDUCTIONS, "in_dtype out_dtype", ATTRIBUTE_INT, -1},
};

/* The inputs that the exporter lists even when they are empty. */
static const struct {
    const char *type, *slots;
} optional_inputs[] = {
    {"fill_constant", "ShapeTensor ShapeTensorList ValueTensor"},
    {"reshape2", "Shape ShapeTensor"},
    {"unsqueeze2", "AxesTensor AxesTensorList"},
    {"slice", "EndsTensor EndsTensorList StartsTensor StartsTensorList"},
    {"expand_v2", "Shape expand_shapes_tensor"},
    {"concat", "AxisTensor"},
    {"gather", "Axis"},
    {"scale", "ScaleTensor"},
};

static void add_default(Arena *arena, OpRecord *record, const DefaultAttribute *row)
{
    bool is_list = row->type != ATTRIBUTE_BOOL && row->type != ATTRIBUTE_INT;
    const char *name;
    for (int i = 0; (name = name_at(arena, row->names, i)); i++)
        if (!attribute_find(record, name))
            attribute_set_ints(arena, record, name, row->type, (IntList){&row->value, !is_list});
}

static void add_empty_inputs(Arena *arena, OpRecord *record, const char *slots)
{
    const char *slot;
    for (int i = 0; (slot = name_at(arena, slots, i)); i++)
        slot_get(arena, &record->inputs, slot);
}

static void complete_record(Arena *arena, OpRecord *record)
{
    for (size_t i = 0; i < COUNT_OF(default_attributes); i++)
        if (name_in(record->type, default_attributes[i].types))
            add_default(arena, record, &default_attributes[i]);
    for (size_t i = 0; i < COUNT_OF(optional_inputs); i++)
        if (!strcmp(record->type, optional_inputs[i].type))
            add_empty_inputs(arena, record, optional_inputs[i].slots);
    if (!strcmp(record->type, "fill_constant") && !attribute_find(record, "str_value"))
        attribute_set_text(arena, record, "str_value",
                           arena_printf(arena, "%.17g", attribute_float(record, "value", 0)));
}

void complete_new_records(Arena *arena, const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++) {
        OpRecord *record = block->records.items[i];
        if (!record->raw)
            complete_record(arena, record);
        for (size_t j = 0; j < record->blocks.count; j++)
            complete_new_records(arena, record->blocks.items[j]);
    }
}
