#include "formats/paddle/faults/predictor_forecast.h"

#include <string.h>

/* These have a oneDNN kernel for float32, under PIR's names and then under ProgramDesc's other ones. */
static const char onednn_types[] =
    "abs add add_n batch_norm batch_norm_ bilinear_interp clip concat conv2d conv2d_transpose conv3d "
    "depthwise_conv2d divide elu exp fc flatten gelu hardswish layer_norm leaky_relu log_softmax lrn matmul "
    "matmul_with_flatten max mean min mish multiply nearest_interp prelu relu relu6 reshape round "
    "scale shuffle_channel sigmoid softmax softplus sqrt squeeze subtract sum swish "
    "tanh transpose "
    "bilinear_interp_v2 elementwise_add elementwise_div elementwise_mul elementwise_sub hard_swish nearest_interp_v2 "
    "reduce_max reduce_mean reduce_min reduce_sum";

/* These run on oneDNN only in some forms, or only when fused. */
static const char fallback_types[] =
    "cast expand pad pad3d pool2d slice split split_with_num stack hardsigmoid hard_sigmoid";

static const char image_makers[] = "conv2d conv2d_transpose conv3d depthwise_conv2d pool2d";
static const char row_major_makers[] = "fc flatten matmul matmul_with_flatten reshape squeeze transpose";

Facts *facts_of(Forecast *forecast, const Variable *variable)
{
    if (!variable)
        return ARENA_NEW(forecast->arena, Facts);
    while (forecast->facts.count <= variable->index)
        VECTOR_PUSH(forecast->arena, &forecast->facts, ARENA_NEW(forecast->arena, Facts));
    return forecast->facts.items[variable->index];
}

Variable *main_operand(const Forecast *forecast, const OpRecord *record)
{
    if (forecast->program->format == FORMAT_PIR)
        return variable_at(&record->inputs, 0);
    const Slot *slot = slot_find(&record->inputs, "X Input");
    return slot ? slot->variables.items[0] : NULL;
}

/* With more than three dims it may be fused into a fully connected layer, which does not run on oneDNN. */
bool runs_on_onednn(const Forecast *forecast, const OpRecord *record)
{
    const Variable *x = record ? main_operand(forecast, record) : NULL;
    return x && x->type.dtype == DTYPE_F32 && x->type.rank <= 3 && name_in(record->type, onednn_types);
}

bool is_lowered(const Block *inner, const Block *outer)
{
    return inner->parent == outer;
}

void count_reads(Forecast *forecast, const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++) {
        const OpRecord *record = block->records.items[i];
        Variables operands = flatten_slots(forecast->arena, &record->inputs);
        for (size_t j = 0; j < operands.count; j++) {
            if (operands.items[j]) {
                facts_of(forecast, operands.items[j])->reads++;
                facts_of(forecast, operands.items[j])->has_plain_reader |= !runs_on_onednn(forecast, record);
            }
        }
        for (size_t j = 0; j < record->blocks.count; j++)
            if (is_lowered(record->blocks.items[j], block))
                count_reads(forecast, record->blocks.items[j]);
    }
}

/* A fetch comes last, but a loop's next trip does not. */
bool is_read_later(Forecast *forecast, const Block *block, const Variable *variable)
{
    const Facts *facts = facts_of(forecast, variable);
    return facts->reads - facts->reads_done > 1 || variable->block != block;
}

/* What a value takes on from those that it is made of. */
static void inherit(Forecast *forecast, Facts *facts, const Variables *operands)
{
    for (size_t i = 0; i < operands->count; i++) {
        if (operands->items[i]) {
            facts->may_be_onednn |= facts_of(forecast, operands->items[i])->may_be_onednn;
            facts->may_be_blocked |= facts_of(forecast, operands->items[i])->may_be_blocked;
            facts->borrows_memory |= facts_of(forecast, operands->items[i])->borrows_memory;
        }
    }
}

void note_arguments(Forecast *forecast, const OpRecord *record)
{
    const Variables *arguments = &record->blocks.items[0]->arguments;
    for (size_t i = 0; i < arguments->count && i + 1 < record->inputs.count; i++)
        inherit(forecast, facts_of(forecast, arguments->items[i]), &record->inputs.items[i + 1].variables);
}

/* PIR's results are what a block yielded, or what a loop that made no trip was given. */
static void note_control_results(Forecast *forecast, const Block *block, const OpRecord *record)
{
    size_t skipped = !strcmp(record->type, "while"); /* the condition */
    for (size_t i = 0; i < record->outputs.count; i++) {
        const Variables *result = &record->outputs.items[i].variables;
        if (result->count != 1 || !result->items[0])
            continue;
        Facts *facts = facts_of(forecast, result->items[0]);
        if (skipped && i + 1 < record->inputs.count)
            inherit(forecast, facts, &record->inputs.items[i + 1].variables);
        for (size_t j = 0; j < record->blocks.count; j++) {
            const Block *body = record->blocks.items[j];
            const OpRecord *yield = body->records.count ? body->records.items[body->records.count - 1] : NULL;
            if (is_lowered(body, block) && yield && i + skipped < yield->inputs.count)
                inherit(forecast, facts, &yield->inputs.items[i + skipped].variables);
        }
    }
}

static Facts describe_result(Forecast *forecast, const Block *block, const OpRecord *record, const Variables *operands)
{
    Facts given = {0};
    inherit(forecast, &given, operands);
    const Variable *x = main_operand(forecast, record);
    bool has_kernel = name_in(record->type, onednn_types) || name_in(record->type, fallback_types);
    Facts made = {.may_be_onednn = x && x->type.dtype == DTYPE_F32 && has_kernel};
    made.may_be_blocked = made.may_be_onednn && (name_in(record->type, image_makers) ||
                                                 (given.may_be_blocked && !name_in(record->type, row_major_makers)));
    /* These run in place on what the predictor takes for a copy. */
    if (x && name_in(record->type, "assign unsqueeze"))
        made.borrows_memory = given.borrows_memory || (given.may_be_onednn && is_read_later(forecast, block, x));
    return made;
}

void note_record(Forecast *forecast, const Block *block, OpRecord *record)
{
    Variables operands = flatten_slots(forecast->arena, &record->inputs);
    Variables results = flatten_slots(forecast->arena, &record->outputs);
    Facts made = describe_result(forecast, block, record, &operands);
    for (size_t i = 0; i < results.count; i++) {
        if (!results.items[i])
            continue;
        Facts *facts = facts_of(forecast, results.items[i]);
        facts->writer = record;
        facts->may_be_onednn |= made.may_be_onednn;
        facts->may_be_blocked |= made.may_be_blocked;
        facts->borrows_memory |= made.borrows_memory;
    }
    if (forecast->program->format == FORMAT_PIR && record->blocks.count)
        note_control_results(forecast, block, record);
    for (size_t i = 0; i < operands.count; i++)
        if (operands.items[i])
            facts_of(forecast, operands.items[i])->reads_done++;
}

bool ends_last_index_at_zero(const OpRecord *slice, int entry)
{
    IntList axes = attribute_ints(slice, "axes");
    IntList starts = attribute_ints(slice, "starts");
    IntList ends = attribute_ints(slice, "ends");
    IntList dropped = attribute_ints(slice, "decrease_axis");
    if (entry >= axes.count || entry >= starts.count || entry >= ends.count)
        return false;
    bool is_dropped = false;
    for (int i = 0; i < dropped.count; i++)
        is_dropped |= dropped.items[i] == axes.items[entry];
    return is_dropped && starts.items[entry] == -1 && ends.items[entry] == 0;
}
