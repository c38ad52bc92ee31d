#include "formats/onnx/spell.h"

#include "formats/onnx/parameters.h"
#include "formats/onnx/versions.h"

enum {
    FIRST_OPSET_WITH_ANY_CONSTANT = 9,
    FIRST_OPSET_WITH_NEGATIVE_INDICES = 11,
    FIRST_OPSET_WITH_BOUNDS_AS_INPUTS = 11,
    FIRST_OPSET_WITH_MIXED_POW = 12,
    FIRST_OPSET_WITH_SCALES_BY_AXIS = 13,
    FIRST_OPSET_WITH_BF16 = 13,
    FIRST_OPSET_WITH_OPTIONAL_ROI = 13,
    FIRST_OPSET_WITH_MIXED_BATCH_NORM = 15,
    FIRST_OPSET_WITH_SCATTERED_EXTREMES = 18,
    FIRST_OPSET_WITH_PLAIN_AS_OPTIONAL = 18,
    FIRST_OPSET_WITH_SYMMETRIC_RESIZE = 19,
    FIRST_OPSET_WITH_WRAP = 19,
    FIRST_OPSET_WITH_HALF_SCALES = 19,
    FIRST_OPSET_WITH_VOLUME_SAMPLING = 20,
    FIRST_OPSET_WITH_LAST_SIGNAL_AXIS = 20,
    FIRST_OPSET_WITH_NORM_BY_CHANNEL = 21,
    FIRST_OPSET_WITH_WIDE_QUANTIZATION = 21,
    FIRST_OPSET_WITH_MIXED_SCALES = 23,
    FIRST_OPSET_WITH_KEY_LENGTHS = 24,
    FIRST_OPSET_WITH_NARROW_POSITIONS = 29,
};

static const Value *operand(const Proposal *proposal, int index)
{
    return index < proposal->input_count ? proposal->inputs[index] : NULL;
}

DType value_dtype(const Value *value)
{
    if (!value)
        return DTYPE_UNKNOWN;
    return value->constant ? value->constant->dtype : value->meta.dtype;
}

/* Whether |value| is an integer constant with an element outside [low, high]. */
static bool holds_outside(const Value *value, int64_t low, int64_t high)
{
    const Tensor *tensor = value ? value->constant : NULL;
    for (int64_t i = 0; tensor && dtype_is_integer(tensor->dtype) && i < tensor_count(tensor); i++)
        if (tensor_get_int(tensor, i) < low || tensor_get_int(tensor, i) > high)
            return true;
    return false;
}

bool onnx_fits_attribute(const OnnxAttribute *attribute, const Tensor *tensor)
{
    if (!tensor || !dtype_is_computable(tensor->dtype))
        return false;
    int64_t count = tensor_count(tensor);
    if (attribute->role == ROLE_INTS_OPERAND)
        return dtype_is_integer(tensor->dtype) && count > 0;
    if (attribute->role == ROLE_FLOATS_OPERAND)
        return tensor->dtype == DTYPE_F32;
    if (attribute->role == ROLE_FLOAT_OPERAND)
        return count == 1 && (double)(float)tensor_get_float(tensor, 0) == tensor_get_float(tensor, 0);
    return count == 1;
}

static const OnnxAttribute *attribute_for_operand(const OnnxOperator *row, int index)
{
    FOR_EACH_ATTRIBUTE (attribute, row)
        if (attribute_is_operand(attribute) && attribute->slot == (size_t)index)
            return attribute;
    return NULL;
}

static bool operand_fits(const OnnxOperator *row, const Proposal *proposal, int index)
{
    const Value *value = operand(proposal, index);
    const OnnxAttribute *attribute = attribute_for_operand(row, index);
    if (attribute)
        return value ? onnx_fits_attribute(attribute, value->constant) : !attribute->required;
    Arity inputs = operator_inputs(row);
    if (row->lacks_roi)
        return (value != NULL) == (index == RESIZE_X || index == RESIZE_SCALES);
    if (!value)
        return (index >= inputs.required && inputs.most != VARIADIC) || (row->kind == OP_LOOP && index < LOOP_CARRIED);
    bool is_unit_step = row->kind == OP_SLICE && index == SLICE_STEPS && value->constant && !holds_outside(value, 1, 1);
    return index < inputs.most || is_unit_step;
}

/* The operand that holds axes or indices, or -1. */
static int indexing_operand(OpKind kind)
{
    if (kind == OP_SQUEEZE || kind == OP_UNSQUEEZE || kind == OP_GATHER || op_has_trait(kind, OP_REDUCES))
        return 1;
    return kind == OP_SLICE ? SLICE_AXES : -1;
}

static bool resize_fits(const Proposal *proposal, int64_t opset)
{
    ResizeCoordinates coordinates = proposal->op->resize.coordinates;
    if (coordinates == RESIZE_HALF_PIXEL_SYMMETRIC && opset < FIRST_OPSET_WITH_SYMMETRIC_RESIZE)
        return false;
    if (opset < FIRST_OPSET_WITH_OPTIONAL_ROI)
        return operand(proposal, RESIZE_ROI) && operand(proposal, RESIZE_SCALES);
    return coordinates != RESIZE_TF_HALF_PIXEL_FOR_NN &&
           !(operand(proposal, RESIZE_SCALES) && operand(proposal, RESIZE_SIZES));
}

static bool group_norm_fits(const Proposal *proposal, int64_t opset)
{
    const Meta *x = &operand(proposal, NORM_X)->meta;
    int64_t length = meta_constant_count(&operand(proposal, NORM_SCALE)->meta);
    if (opset < FIRST_OPSET_WITH_NORM_BY_CHANNEL)
        return length == proposal->op->norm.num_groups;
    return x->rank > 1 && dim_is(x->dims[1], length);
}

/* True also when the operand is absent or either type is unknown. */
static bool has_type(const Proposal *proposal, int index, DType wanted)
{
    DType dtype = value_dtype(operand(proposal, index));
    return dtype == wanted || dtype == DTYPE_UNKNOWN || wanted == DTYPE_UNKNOWN;
}

static bool has_one_type(const Proposal *proposal)
{
    for (int i = 1; i < proposal->input_count; i++)
        if (!has_type(proposal, i, value_dtype(operand(proposal, 0))))
            return false;
    return true;
}

static bool quantization_fits(const Proposal *proposal, int64_t opset)
{
    bool quantizes = proposal->op->kind == OP_QUANTIZE;
    if (opset < FIRST_OPSET_WITH_SCALES_BY_AXIS && meta_constant_count(&operand(proposal, QUANTIZE_SCALE)->meta) != 1)
        return false;
    if (opset < FIRST_OPSET_WITH_HALF_SCALES && !has_type(proposal, QUANTIZE_SCALE, DTYPE_F32))
        return false;
    if (opset < FIRST_OPSET_WITH_WIDE_QUANTIZATION && quantizes &&
        dtype_size(value_dtype(operand(proposal, QUANTIZE_ZERO))) > 1)
        return false;
    if (opset >= FIRST_OPSET_WITH_MIXED_SCALES)
        return true;
    return quantizes ? has_type(proposal, QUANTIZE_SCALE, value_dtype(operand(proposal, QUANTIZE_X)))
                     : proposal->op->quantize.output_dtype == DTYPE_UNKNOWN;
}

static bool positions_fit(const Proposal *proposal, int index, int64_t opset)
{
    return opset >= FIRST_OPSET_WITH_NARROW_POSITIONS || has_type(proposal, index, DTYPE_I64);
}

static bool scatter_reduction_fits(const Op *op, int64_t opset)
{
    return op->scatter.reduction < SCATTER_MAX || opset >= FIRST_OPSET_WITH_SCATTERED_EXTREMES;
}

/* What opsets differ in beyond the table. */
static bool values_fit(const Proposal *proposal, int64_t opset)
{
    const Op *op = proposal->op;
    int indexing = indexing_operand(op->kind);
    if (indexing >= 0 && opset < FIRST_OPSET_WITH_NEGATIVE_INDICES &&
        holds_outside(operand(proposal, indexing), 0, INT64_MAX))
        return false;
    switch (op->kind) {
    case OP_SPLIT:
        return !holds_outside(operand(proposal, SPLIT_SIZES), 0, INT64_MAX);
    case OP_PAD:
        return (op->pad.mode != PAD_WRAP || opset >= FIRST_OPSET_WITH_WRAP) &&
               (opset < FIRST_OPSET_WITH_BOUNDS_AS_INPUTS ||
                has_type(proposal, PAD_VALUE, value_dtype(operand(proposal, PAD_X))));
    case OP_CLIP:
        return opset < FIRST_OPSET_WITH_BOUNDS_AS_INPUTS || has_one_type(proposal);
    case OP_POW:
        return opset >= FIRST_OPSET_WITH_MIXED_POW || has_one_type(proposal);
    case OP_BATCH_NORM:
        return opset >= FIRST_OPSET_WITH_MIXED_BATCH_NORM || has_one_type(proposal);
    case OP_GRID_SAMPLE:
        return opset >= FIRST_OPSET_WITH_VOLUME_SAMPLING || !operand(proposal, 0)->meta.ranked ||
               operand(proposal, 0)->meta.rank == 4;
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return quantization_fits(proposal, opset);
    case OP_QLINEAR_MATMUL:
        return opset >= FIRST_OPSET_WITH_WIDE_QUANTIZATION || has_type(proposal, QLINEAR_A_SCALE, DTYPE_F32);
    case OP_GATHER_ND:
        return positions_fit(proposal, GATHER_ND_INDICES, opset);
    case OP_SCATTER_ND:
        return positions_fit(proposal, SCATTER_ND_INDICES, opset) && scatter_reduction_fits(op, opset);
    case OP_SCATTER_ELEMENTS:
        return scatter_reduction_fits(op, opset);
    case OP_OPTIONAL_GET:
    case OP_OPTIONAL_HAS:
        return opset >= FIRST_OPSET_WITH_PLAIN_AS_OPTIONAL || operand(proposal, 0)->meta.kind == TYPE_OTHER;
    case OP_ATTENTION:
        return !operand(proposal, ATTENTION_KEY_LENGTHS) || opset >= FIRST_OPSET_WITH_KEY_LENGTHS;
    case OP_DFT:
        return operand(proposal, DFT_AXIS) || opset >= FIRST_OPSET_WITH_LAST_SIGNAL_AXIS;
    case OP_RESIZE:
        return resize_fits(proposal, opset);
    case OP_GROUP_NORM:
        return group_norm_fits(proposal, opset);
    default:
        return true;
    }
}

static bool row_fits(const OnnxOperator *row, const Proposal *proposal, int64_t opset)
{
    if (row->expansion && !(proposal->composite && proposal->composite->expansion == expansion_named(row->expansion)))
        return false;
    if (row->kind == OP_OPTIONAL_EMPTY) /* its type is not decoded */
        return false;
    Arity outputs = operator_outputs(row);
    if (!operator_is_in_opset(row, opset) || proposal->output_count < outputs.required ||
        proposal->output_count > outputs.most || proposal->input_count < operator_inputs(row).required)
        return false;
    for (int i = 0; i < proposal->input_count; i++)
        if (!operand_fits(row, proposal, i))
            return false;
    FOR_EACH_ATTRIBUTE (attribute, row)
        if (attribute_is_operand(attribute) && !operand_fits(row, proposal, (int)attribute->slot))
            return false;
    return onnx_parameters_fit(row, opset, proposal->op);
}

/* The standard's operators come first. */
const OnnxOperator *onnx_choose_row(const Proposal *proposal, Opsets opsets)
{
    for (const OnnxOperator *row = onnx_operators; row < onnx_operators + onnx_operator_count; row++)
        if (row->kind == proposal->op->kind && row_fits(row, proposal, opsets.of[row->domain]))
            return row;
    for (const OnnxOperator *row = runtime_operators; row < runtime_operators + runtime_operator_count; row++)
        if (row->kind == proposal->op->kind && row->types.always && row_fits(row, proposal, opsets.of[row->domain]))
            return row;
    return NULL;
}

/* Shapes and axes that are inputs must be int64; a Slice's bounds may all be int32 instead. */
static bool sizing_types_fit(const OnnxOperator *row, const Proposal *proposal)
{
    DType wanted = DTYPE_I64;
    if (row->kind == OP_RANGE)
        wanted = value_dtype(operand(proposal, 0));
    else if (row->kind == OP_SLICE && value_dtype(operand(proposal, 1)) == DTYPE_I32)
        wanted = DTYPE_I32;
    for (int i = 0; i < proposal->input_count && i < operator_inputs(row).most; i++) {
        const Value *value = operand(proposal, i);
        bool is_size = op_is_sizing_operand(row->kind, i) &&
                       (op_operand(row->kind, i)->types == TYPES_INTEGER || row->kind == OP_RANGE);
        if (value && is_size && value_dtype(value) != wanted && value_dtype(value) != DTYPE_UNKNOWN)
            return false;
    }
    return true;
}

/* The type that the row's list of types is about. */
static DType main_type(const Proposal *proposal)
{
    const Op *op = proposal->op;
    if (op->kind == OP_RANDOM)
        return op->random.dtype;
    if (op->kind == OP_COSINE_WINDOW)
        return op->cosine_window.dtype;
    if (op->kind == OP_SEQUENCE_EMPTY || op->kind == OP_MEL_WEIGHTS)
        return op->cast.to;
    if (op->kind == OP_LOOP && !operand(proposal, LOOP_TRIPS))
        return DTYPE_I64;
    if (op->kind == OP_WHERE)
        return value_dtype(operand(proposal, WHERE_TRUE));
    return value_dtype(operand(proposal, op->kind == OP_CONSTANT_OF_SHAPE ? FILL_VALUE : 0));
}

static bool types_fit(const OnnxOperator *row, const Proposal *proposal, int64_t opset)
{
    TypeSet types = operator_types(row, opset);
    if (!(types & TYPE_BIT(main_type(proposal))))
        return false;
    return row->kind != OP_CAST || types & TYPE_BIT(proposal->op->cast.to);
}

static bool can_hold(int64_t opset, const Tensor *tensor)
{
    if (!tensor || opset < 1 || opset > NEWEST_OPSET || !dtype_is_computable(tensor->dtype))
        return false;
    if (tensor->dtype == DTYPE_BF16)
        return opset >= FIRST_OPSET_WITH_BF16;
    return dtype_is_float(tensor->dtype) || opset >= FIRST_OPSET_WITH_ANY_CONSTANT;
}

static const char *spell(const Model *model, const Proposal *proposal, bool takes_any_type)
{
    Opsets opsets = model->target.opsets;
    if (proposal->op->kind == OP_CONSTANT)
        return can_hold(opsets.of[DOMAIN_STANDARD], operand(proposal, 0)->constant) ? "Constant" : NULL;
    const OnnxOperator *row = onnx_choose_row(proposal, opsets);
    int64_t opset = row ? opsets.of[row->domain] : 0;
    if (!row || !(takes_any_type || types_fit(row, proposal, opset)) || !sizing_types_fit(row, proposal) ||
        !values_fit(proposal, opset))
        return NULL;
    if (row->domain != DOMAIN_STANDARD)
        return arena_printf(model->arena, "%s.%s", domain_name(row->domain), row->name);
    bool is_usable = target_keeps_records(model) ||
                     onnx_operator_is_usable(row->name, opset, model->read_as.opsets.of[DOMAIN_STANDARD]);
    return is_usable ? row->name : NULL;
}

const char *onnx_spell(const Model *model, const Proposal *proposal)
{
    return spell(model, proposal, false);
}

/* Behind an unknown operator, a broadcast's other operand may tell the type. */
const char *onnx_spell_existing(const Model *model, const Proposal *proposal, bool keeps_its_types)
{
    bool is_untyped = main_type(proposal) == DTYPE_UNKNOWN;
    const Value *other = operand(proposal, 1);
    if (keeps_its_types || !is_untyped || proposal->input_count != 2 || value_dtype(other) == DTYPE_UNKNOWN ||
        !op_has_trait(proposal->op->kind, OP_BROADCASTING) || proposal->op->kind == OP_POW)
        return spell(model, proposal, keeps_its_types || is_untyped);
    Proposal typed = *proposal;
    typed.inputs = (Value *[]){proposal->inputs[1], proposal->inputs[1]};
    return spell(model, &typed, false);
}
