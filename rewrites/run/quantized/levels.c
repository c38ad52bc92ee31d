#include "rewrites/run/quantized/levels.h"

#include "rewrites/shared/match.h"

enum {
    MOST_MOVES = 8 /* between a DequantizeLinear and its reader */
};

static const double SMALLEST_PLAIN_SCALE = 0x1p-40;

bool is_plain_scale(const Value *scale)
{
    double number;
    return constant_number(scale, &number) && scale->meta.dtype == DTYPE_F32 && number >= SMALLEST_PLAIN_SCALE &&
           number <= 1 / SMALLEST_PLAIN_SCALE;
}

static bool are_same_number(const Value *a, const Value *b)
{
    double first;
    double second;
    return a == b || (constant_number(a, &first) && constant_number(b, &second) && first == second &&
                      a->meta.dtype == b->meta.dtype);
}

bool have_same_quantization(const Levels *a, const Levels *b)
{
    return are_same_number(a->scale, b->scale) && are_same_number(a->zero, b->zero);
}

/* Of a QuantizeLinear or a DequantizeLinear whose levels are |value|. False unless there is one scale. */
static bool read_levels(Specializer *s, const Node *node, Value *value, Levels *levels)
{
    *levels = (Levels){value, node_input(node, QUANTIZE_SCALE), node_input(node, QUANTIZE_ZERO)};
    if (!has_one_element(levels->scale) || (levels->zero && !has_one_element(levels->zero)))
        return false;
    if (!levels->zero)
        levels->zero = add_number(s, value->meta.dtype, 0);
    return levels->zero->meta.dtype == value->meta.dtype;
}

Node *find_dequantizer(const Value *value)
{
    Node *node = specializable_producer(value, OP_DEQUANTIZE);
    if (!node || value->meta.dtype != DTYPE_F32 || node->op.quantize.block_size != 0)
        return NULL;
    bool has_floats = node_input(node, DEQUANTIZE_SCALE)->meta.dtype == DTYPE_F32;
    return has_floats && dtype_is_8_bit(node_input(node, DEQUANTIZE_X)->meta.dtype) ? node : NULL;
}

/* The largest of no elements is not a level. */
static bool has_no_empty_windows(const PoolParams *pool)
{
    const Window *window = &pool->window;
    for (int i = 0; i < window->dilations.count; i++)
        if (window->dilations.items[i] != 1)
            return false;
    for (int i = 0; i < window->pads.count; i++)
        if (window->kernel.count == 0 || window->pads.items[i] >= window->kernel.items[i % window->kernel.count])
            return false;
    return !pool->keeps_overhang;
}

static bool picks_elements(const Node *node)
{
    if (!node_may_be_specialized(node) || node->output_count != 1)
        return false;
    return node->op.kind == OP_MAX_POOL ? has_no_empty_windows(&node->op.pool)
                                        : node_has_trait(node, OP_VIEW | OP_COPIES_ONE);
}

bool find_levels(Specializer *s, const Value *value, Levels *levels)
{
    bool needs_order = false;
    for (int moves = 0; value && moves < MOST_MOVES && picks_elements(value->producer); moves++) {
        needs_order |= value->producer->op.kind == OP_MAX_POOL;
        value = node_input(value->producer, 0);
    }
    const Node *dequantizer = find_dequantizer(value);
    return dequantizer && read_levels(s, dequantizer, node_input(dequantizer, DEQUANTIZE_X), levels) &&
           (!needs_order || is_plain_scale(levels->scale));
}

Levels take_levels(Specializer *s, Value *value)
{
    Node *node = value->producer;
    Levels levels;
    if (node->op.kind == OP_DEQUANTIZE) {
        (void)read_levels(s, node, node_input(node, DEQUANTIZE_X), &levels);
        return levels;
    }
    levels = take_levels(s, node_input(node, 0));
    Value **inputs = ARENA_ARRAY(s->scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = i == 0 ? levels.value : node_input(node, i);
    levels.value = add_copy_before(s, node, node, inputs);
    specializer_replace(s, value, ADD_BEFORE(s, node, &(Op){OP_DEQUANTIZE}, levels.value, levels.scale, levels.zero));
    return levels;
}

bool read_quantizer(Specializer *s, const Node *node, Levels *levels)
{
    if (!node_may_be_specialized(node) || node->op.kind != OP_QUANTIZE || !node_output(node, 0))
        return false;
    return node_input(node, QUANTIZE_X)->meta.dtype == DTYPE_F32 && dtype_is_8_bit(node->outputs[0]->meta.dtype) &&
           read_levels(s, node, node->outputs[0], levels) && is_plain_scale(levels->scale);
}

static Node *sole_reader_of_first_operand(const Value *value)
{
    Node *reader = sole_specializable_reader(value);
    return reader && node_input(reader, 0) == value ? reader : NULL;
}

bool find_requantization(Specializer *s, const Value *value, Requantization *found)
{
    *found = (Requantization){sole_reader_of_first_operand(value)};
    if (found->quantizer && (found->quantizer->op.kind == OP_RELU || found->quantizer->op.kind == OP_CLIP)) {
        found->clamp = found->quantizer;
        found->quantizer = sole_reader_of_first_operand(node_output(found->clamp, 0));
    }
    return read_quantizer(s, found->quantizer, &found->levels);
}

Value *add_all_bytes(Specializer *s, DType dtype)
{
    Tensor bytes = tensor_allocate(s->model->arena, dtype, (int64_t[]){LEVEL_COUNT}, 1);
    for (int i = 0; i < LEVEL_COUNT; i++)
        ((uint8_t *)bytes.data)[i] = (uint8_t)i;
    return specializer_add_constant(s, &bytes);
}

Value *add_dequantized_bytes(Specializer *s, Node *place, const Levels *levels)
{
    Value *bytes = add_all_bytes(s, levels->zero->meta.dtype);
    return ADD_BEFORE(s, place, &(Op){OP_DEQUANTIZE}, bytes, levels->scale, levels->zero);
}

static bool has_no_negative_levels(const Levels *levels)
{
    double zero;
    return constant_number(levels->zero, &zero) && zero == -(double)unsigned_flip(levels->zero->meta.dtype);
}

/* Quantizing keeps order, so a clamp may as well come after it. */
static Value *clamp_levels(Specializer *s, const Requantization *requantization, Value *unclamped)
{
    const Node *clamp = requantization->clamp;
    const Levels *levels = &requantization->levels;
    Node *place = requantization->quantizer;
    if (!clamp || (clamp->op.kind == OP_RELU && has_no_negative_levels(levels)))
        return unclamped;
    Value *inputs[] = {add_dequantized_bytes(s, place, levels), node_input(clamp, 1), node_input(clamp, 2)};
    Value *clamped = add_copy_before(s, place, clamp, inputs);
    Value *table = ADD_BEFORE(s, place, &(Op){OP_QUANTIZE}, clamped, levels->scale, levels->zero);
    return ADD_BEFORE(s, place, &(Op){OP_LOOKUP}, unclamped, table);
}

void replace_requantization(Specializer *s, const Requantization *requantization, Value *unclamped)
{
    specializer_replace(s, requantization->levels.value, clamp_levels(s, requantization, unclamped));
}
