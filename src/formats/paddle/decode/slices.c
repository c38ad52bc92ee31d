/* Reading and writing a part of a tensor. */
#include "formats/paddle/decode/decoder.h"
#include "op/expansions/steps.h"

static bool is_from_paddle_2(const PaddleProgram *program)
{
    return program->format == FORMAT_PROGRAM_DESC && program->version < FIRST_VERSION_OF_PADDLE_3;
}

IntList listed_slice_ends(Arena *arena, const PaddleProgram *program, const OpRecord *record)
{
    IntList listed = attribute_ints(record, "ends");
    IntList steps = attribute_ints(record, "strides steps");
    int64_t *ends = arena_copy(arena, listed.items, (size_t)listed.count * sizeof *ends);
    for (int i = 0; is_from_paddle_2(program) && i < listed.count && i < steps.count; i++)
        if (steps.items[i] < 0 && ends[i] == -1)
            ends[i] = INT32_MIN;
    return (IntList){ends, listed.count};
}

static bool has_computed_steps(const OpRecord *record)
{
    return slot_find(&record->inputs, "StridesTensor StridesTensorList StepsTensor StepsTensorList") != NULL;
}

static bool lists_negative_step(const OpRecord *record)
{
    IntList steps = attribute_ints(record, "strides steps");
    for (int i = 0; i < steps.count; i++)
        if (steps.items[i] < 0)
            return true;
    return false;
}

/* False where Paddle 2's meaning of an end would depend on a tensor. */
static bool decode_bounds(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    const PaddleProgram *program = &decoder->around.source->program;
    decoder->op.slice.drop_axes = attribute_ints(record, "decrease_axis decrease_axes");
    if (!decoder->inputs[SLICE_STARTS] || !decoder->inputs[SLICE_ENDS] || !decoder->inputs[SLICE_AXES])
        return false;
    if (!is_from_paddle_2(program) || !(has_computed_steps(record) || lists_negative_step(record)))
        return true;
    IntList ends = listed_slice_ends(decoder->arena, program, record);
    decoder->inputs[SLICE_ENDS] = literal_ints(decoder->e, ends.items, ends.count);
    return !has_computed_steps(record) && !slot_find(&record->inputs, "EndsTensor EndsTensorList");
}

/* Paddle spells x[i] as the range from i to i + 1 of an axis that is dropped. From -1 to 0 it reads the last element,
 * although it writes nothing there. */
static void allow_last_index(Decoder *decoder)
{
    IntList axes = attribute_ints(decoder->record, "axes");
    IntList known = {0};
    constant_ints(decoder, decoder->inputs[SLICE_ENDS], &known);
    int64_t *meaning_of_zero = ARENA_ARRAY(decoder->arena, int64_t, axes.count);
    bool may_take_last = false;
    for (int i = 0; i < axes.count; i++) {
        if (int_list_has(decoder->op.slice.drop_axes, axes.items[i]) && (i >= known.count || known.items[i] == 0)) {
            meaning_of_zero[i] = INT64_MAX;
            may_take_last = true;
        }
    }
    if (!may_take_last)
        return;
    Expander *e = open_body(decoder);
    Value **operands = body_operands(decoder);
    Value *ends = as_longs(e, operands[SLICE_ENDS]);
    Value *is_zero = APPLY(e, PLAIN(OP_EQUAL), ends, literal_number(e, DTYPE_I64, 0));
    operands[SLICE_ENDS] = WHERE(e, is_zero, literal_ints(e, meaning_of_zero, axes.count), ends);
    e->outputs[0] = apply_decoded(decoder, operands);
}

bool decode_slice(Decoder *decoder)
{
    if (!decode_bounds(decoder))
        return false;
    allow_last_index(decoder);
    return true;
}

/* A tensor, or else the values that the record lists. */
static bool decode_assigned(Decoder *decoder)
{
    if (decoder->inputs[SLICE_ASSIGNED])
        return type_of(decoder->inputs[SLICE_ASSIGNED])->dtype == output_dtype(decoder);
    const Tensor *values = listed_values(decoder, output_dtype(decoder));
    if (values)
        decoder->inputs[SLICE_ASSIGNED] = literal_tensor(decoder->e, values);
    return values != NULL;
}

bool decode_slice_assign(Decoder *decoder)
{
    return !attribute_ints(decoder->record, "none_axes").count && decode_assigned(decoder) && decode_bounds(decoder);
}
