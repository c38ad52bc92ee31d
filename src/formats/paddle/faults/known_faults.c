/* The faults of Paddle 3.3 and 2.6 with an untouched Config, which has oneDNN on.
 * tests/peers/with_paddle/paddle_faults.py has a program for each row, under the same name. */
#include <string.h>

#include "formats/paddle/faults/faults.h"
#include "formats/paddle/faults/fused_patterns.h"

/* These take a scalar to oneDNN. */
#define SCALAR_READERS "elementwise_add elementwise_sub elementwise_mul elementwise_div stack sum"

/* These can run in place, and have no oneDNN kernel. */
#define OVERWRITERS                                                                                                  \
    "acos acosh addmm asin asinh atan atanh ceil copysign cos cosh cumprod cumsum digamma dropout erf erfinv expm1 " \
    "floor floor_divide hardtanh index_add index_put lerp lgamma log log10 log1p log2 logit masked_fill pow "        \
    "put_along_axis reciprocal remainder rsqrt scatter set_value set_value_with_tensor silu sin sinh square tan "    \
    "thresholded_relu tril triu trunc where"

static Facts *operand_facts(const Site *site)
{
    return facts_of(site->forecast, *site->operand);
}

static bool is_main_operand(const Site *site)
{
    return *site->operand == main_operand(site->forecast, site->record) &&
           (site->slot == 0 || site->forecast->program->format != FORMAT_PIR);
}

/* The predictor tells sizes apart only by the declared shapes, and gives up at a dynamic dim after the first. */
static bool has_countable_shape(const Declared *type)
{
    for (int i = type->rank > 1 ? 1 : 0; i < type->rank; i++)
        if (type->dims[i].size < 0)
            return false;
    return true;
}

/* A tensor that leaves oneDNN keeps its memory, yet counts as a copy that the next operator may overwrite. */
static bool overwrites_needed_tensor(const Site *site)
{
    const Variable *x = *site->operand;
    const Facts *facts = operand_facts(site);
    size_t overwritten_slot = strcmp(site->record->type, "where") == 0 ? 1 : 0;
    return site->slot == overwritten_slot && has_countable_shape(&x->type) &&
           (facts->borrows_memory || (facts->may_be_onednn && is_read_later(site->forecast, site->block, x)));
}

/* A loop's state is taken to stay in the layout that it started in, and a branch's result to be in row-major order. */
static bool yields_other_layout(const Site *site)
{
    const OpRecord *owner = site->owner;
    if (!owner || !site->is_last)
        return false;
    const Facts *facts = operand_facts(site);
    if (facts->may_be_blocked)
        return true;
    bool is_loop = !strcmp(owner->type, "while");
    size_t index = site->slot - is_loop; /* past the end for a loop's condition */
    if (!facts->may_be_onednn || index >= owner->outputs.count)
        return false;
    Forecast *forecast = site->forecast;
    bool has_plain_reader = facts_of(forecast, variable_at(&owner->outputs, index))->has_plain_reader;
    if (!is_loop)
        return has_plain_reader;
    const Facts *first_state = facts_of(forecast, variable_at(&owner->inputs, site->slot));
    return !runs_on_onednn(forecast, first_state->writer) &&
           (has_plain_reader || facts_of(forecast, site->block->arguments.items[index])->has_plain_reader);
}

/* A tensor that is fetched twice gets only the last of its names. */
static bool fetches_again(const Site *site)
{
    return operand_facts(site)->last_output != NULL;
}

/* A product takes its operands to be in row-major order. */
static bool reads_blocked_image(const Site *site)
{
    return operand_facts(site)->may_be_blocked && (*site->operand)->type.rank > 2;
}

/* So does one into which a reshape and a transpose are fused. */
static bool fuses_blocked_image(const Site *site)
{
    Forecast *forecast = site->forecast;
    const OpRecord *reshape = fusable_before(
        forecast, fusable_writer(forecast, look_through(forecast, *site->operand, "scale"), TRANSPOSES), RESHAPES);
    return has_visible_setting(forecast, reshape) &&
           facts_of(forecast, main_operand(forecast, reshape))->may_be_blocked;
}

/* The fusion takes the slope, which is a double, for a float, and crashes. */
static bool follows_convolution(const Site *site)
{
    return ends_convolution(site->forecast, *site->operand);
}

/* A second activation takes the place of the one that is fused already. */
static bool follows_fused_activation(const Site *site)
{
    Forecast *forecast = site->forecast;
    const OpRecord *first = fusable_writer(forecast, *site->operand, FUSED_ACTIVATIONS);
    const Variable *x = first ? main_operand(forecast, first) : NULL;
    return x &&
           (linear_layer(forecast, x) || (forecast->program->format != FORMAT_PIR && ends_convolution(forecast, x)));
}

/* And so does a second factor. */
static bool follows_fused_scale(const Site *site)
{
    return fusable_writer(site->forecast, *site->operand, "scale") && linear_layer(site->forecast, *site->operand);
}

/* An operator with a view fused into it still declares its own shape, which the next fusion checks. */
static bool follows_fused_view(const Site *site)
{
    Forecast *forecast = site->forecast;
    if (!is_main_operand(site) || !has_visible_setting(forecast, site->record) || copies_a_dim(forecast, site->record))
        return false;
    const OpRecord *host = host_of_view(forecast, site->record);
    Variables operands = host ? flatten_slots(forecast->arena, &host->inputs) : (Variables){0};
    for (size_t i = 0; i < operands.count; i++)
        if (is_fused_view(forecast, operands.items[i]))
            return true;
    return false;
}

/* So do lists and control flow, and any fusion in an inner block, since those come last. */
static bool checks_fused_view(const Site *site)
{
    bool checks = site->record->inputs.items[site->slot].kind == SLOT_LIST ||
                  name_in(site->record->type, "while 2.yield") || (*site->operand)->block != site->block;
    return checks && is_fused_view(site->forecast, *site->operand);
}

/* A fused unsqueeze takes its axes all at once, and not one after the other. */
static bool fuses_unordered_axes(const Site *site)
{
    IntList axes = setting_of(site->forecast, site->record);
    bool is_ordered = true;
    for (int i = 1; i < axes.count; i++)
        is_ordered &= axes.items[i - 1] >= 0 && axes.items[i] > axes.items[i - 1];
    return !is_ordered && is_main_operand(site) && host_of_view(site->forecast, site->record);
}

/* A fused squeeze insists that each axis is 1 and is listed once. */
static bool fuses_lenient_squeeze(const Site *site)
{
    const OpRecord *squeeze = fusable_writer(site->forecast, *site->operand, "squeeze squeeze2");
    const Variable *x = has_visible_setting(site->forecast, squeeze) ? main_operand(site->forecast, squeeze) : NULL;
    return x &&
           x->type.rank - setting_of(site->forecast, squeeze).count != attribute_ints(site->record, "axis perm").count;
}

/* It also changes the shape of its operand, for all readers. */
static bool fuses_squeeze_of_needed_tensor(const Site *site)
{
    const OpRecord *squeeze = fusable_writer(site->forecast, *site->operand, "squeeze");
    const Variable *x = has_visible_setting(site->forecast, squeeze) ? main_operand(site->forecast, squeeze) : NULL;
    return x && (facts_of(site->forecast, x)->reads > 1 || x->block != site->block);
}

/* A fused reshape takes its target from the attribute, even when a tensor overrides that. */
static bool fuses_computed_target(const Site *site)
{
    return is_main_operand(site) && slot_find(&site->record->inputs, "Shape") &&
           host_of_view(site->forecast, site->record);
}

/* Fusing an activation moves the layer to a kernel that takes at most four dims. */
static bool activates_wide_linear_layer(const Site *site)
{
    return (*site->operand)->type.rank > 4 && fusable_writer(site->forecast, *site->operand, ADDS) &&
           linear_layer(site->forecast, *site->operand);
}

/* The factor is moved into the product, whoever else reads that. */
static bool scales_needed_product(const Site *site)
{
    const Facts *facts = operand_facts(site);
    return is_main_operand(site) && facts->writer && name_in(facts->writer->type, PRODUCTS) && facts->reads > 1 &&
           attribute_float(site->record, "bias", 0) == 0;
}

/* A dropout is taken out by renaming its result, with no regard for a block that reads or writes either name. */
static bool is_idle_dropout_of_state(const Site *site)
{
    const OpRecord *record = site->record;
    const Variable *result = slot_single(&record->outputs, "Out");
    Variables results = flatten_slots(site->forecast->arena, &record->outputs);
    for (size_t i = 0; i < results.count; i++)
        if (results.items[i] != result && facts_of(site->forecast, results.items[i])->reads)
            return false; /* an assign has no mask to give */
    bool is_only_operand = flatten_slots(site->forecast->arena, &record->inputs).count == 1 && !record->blocks.count;
    return is_only_operand && slot_find(&record->inputs, "X") && result &&
           (result->is_shared || (*site->operand)->is_shared) && attribute_int(record, "is_test", false) &&
           !strcmp(attribute_text(record, "dropout_implementation", ""), "upscale_in_train");
}

static bool is_float_tensor(const Variable *variable)
{
    return variable && variable->type.kind == TYPE_TENSOR && variable->type.dtype == DTYPE_F32;
}

static bool is_float_state(const Variable *variable)
{
    return is_float_tensor(variable) && variable->is_shared;
}

/* A loop's operators run in any order that their variables allow. One that takes a state out of oneDNN's layout gets a
 * view of it, for which the next write of that state does not wait. It takes a second state for that to matter. */
static bool starts_in_other_layout(const Site *site)
{
    const OpRecord *writer = operand_facts(site)->writer;
    const Slot *state = slot_find(&site->record->outputs, "Out");
    bool is_state = false;
    int count = 0;
    for (size_t i = 0; state && i < state->variables.count; i++) {
        is_state |= state->variables.items[i] == *site->operand;
        count += is_float_state(state->variables.items[i]);
    }
    return is_state && count > 1 && is_float_state(*site->operand) && writer &&
           !name_in(writer->type, "assign assign_value conditional_block feed fill_any_like fill_constant "
                                  "fill_constant_batch_size_like while");
}

/* Beside a list, a -1 in the attribute also stands for a size that is computed. */
static bool keeps_size(const Site *site, IntList shape, int index)
{
    const Slot *list = slot_find(&site->record->inputs, "expand_shapes_tensor");
    if (!list || list->variables.count != (size_t)shape.count)
        return shape.items[index] == -1;
    const OpRecord *writer = facts_of(site->forecast, list->variables.items[index])->writer;
    return writer && !strcmp(writer->type, "fill_constant") && attribute_int(writer, "value", 0) == -1;
}

/* For a -1, the operand's axes are counted from the front, although new ones come before them. */
static bool keeps_size_behind_new_axes(const Site *site)
{
    const Declared *type = &(*site->operand)->type;
    IntList shape = attribute_ints(site->record, "shape");
    if (!is_main_operand(site) || type->dtype != DTYPE_F32 || !type->rank || shape.count <= type->rank ||
        shape.count > PADDLE_MAX_RANK || slot_find(&site->record->inputs, "Shape"))
        return false;
    for (int i = shape.count - type->rank; i < shape.count; i++)
        if (keeps_size(site, shape, i))
            return true;
    return false;
}

/* A division swaps its operands when the first has fewer elements. */
static bool is_broadcast_dividend(const Site *site)
{
    const Variable *divisor = slot_single(&site->record->inputs, "Y");
    const Declared *type = &(*site->operand)->type;
    if (!is_main_operand(site) || !is_float_tensor(*site->operand) || !is_float_tensor(divisor) ||
        !is_float_tensor(slot_single(&site->record->outputs, "Out")))
        return false;
    int missing = type->rank - divisor->type.rank;
    int64_t axis = attribute_int(site->record, "axis", -1);
    int first = axis >= 0 && axis < missing ? (int)axis : missing;
    for (int i = 0; missing >= 0 && i < divisor->type.rank; i++)
        if (type->dims[first + i].size == 1 && divisor->type.dims[i].size != 1)
            return true;
    return missing < 0;
}

/* oneDNN's fill describes a scalar in a way that its other kernels throw on. */
static bool is_filled_scalar(const Site *site)
{
    const OpRecord *writer = operand_facts(site)->writer;
    return writer && !strcmp(writer->type, "fill_constant") && (*site->operand)->type.dtype == DTYPE_F32 &&
           !attribute_ints(writer, "shape").count && !flatten_slots(site->forecast->arena, &writer->inputs).count &&
           !writer->blocks.count;
}

/* oneDNN's slice takes that range to be empty, unless it is computed. */
static bool slices_from_last_to_zero(const Site *site)
{
    bool does = false;
    for (int i = 0; i < attribute_ints(site->record, "axes").count; i++)
        does |= ends_last_index_at_zero(site->record, i);
    return does && is_float_tensor(*site->operand) &&
           flatten_slots(site->forecast->arena, &site->record->inputs).count == 1;
}

/* And it gives a vector of one for a scalar. */
static bool slices_to_scalar(const Site *site)
{
    const OpRecord *slice = site->record;
    const Variable *result = variable_at(&slice->outputs, 0);
    if (!result || slice->outputs.count != 1 || slice->blocks.count || is_guard(slice))
        return false;
    int rank = (*site->operand)->type.rank;
    return is_float_tensor(*site->operand) && is_float_tensor(result) && !result->type.rank && rank > 0 &&
           attribute_ints(slice, "decrease_axis").count == rank;
}

const Fault known_faults[] = {
    {"overwritten_operand", IN_PIR, OVERWRITERS, overwrites_needed_tensor, REMEDY_COPY},
    {"loop_state_layout", IN_PIR, "2.yield", yields_other_layout, REMEDY_COPY},
    {"output_fetched_twice", IN_PIR, "fetch", fetches_again, REMEDY_COPY},
    {"image_into_product", IN_PIR | IN_PROGRAM_DESC, PRODUCTS, reads_blocked_image, REMEDY_COPY},
    {"reshaped_image_into_product", IN_PIR | IN_PROGRAM_DESC, PRODUCTS, fuses_blocked_image, REMEDY_SEPARATE},
    {"convolution_and_leaky_relu", IN_PIR, "leaky_relu", follows_convolution, REMEDY_SEPARATE},
    {"two_activations", IN_PIR | IN_PROGRAM_DESC, FUSED_ACTIVATIONS, follows_fused_activation, REMEDY_SEPARATE},
    {"two_scales", IN_PIR, "scale", follows_fused_scale, REMEDY_SEPARATE},
    {"fused_view_into_list", IN_PIR, NULL, checks_fused_view, REMEDY_SEPARATE},
    {"two_fused_views", IN_PIR, "reshape unsqueeze", follows_fused_view, REMEDY_SEPARATE},
    {"unordered_unsqueeze", IN_PIR | IN_PROGRAM_DESC, "unsqueeze unsqueeze2", fuses_unordered_axes, REMEDY_SEPARATE},
    {"lenient_squeeze", IN_PIR | IN_PROGRAM_DESC, TRANSPOSES, fuses_lenient_squeeze, REMEDY_SEPARATE},
    {"squeeze_of_needed_tensor", IN_PIR, "transpose", fuses_squeeze_of_needed_tensor, REMEDY_SEPARATE},
    {"computed_target", IN_PROGRAM_DESC, "reshape2", fuses_computed_target, REMEDY_SEPARATE},
    {"wide_linear_layer", IN_PROGRAM_DESC, FUSED_ACTIVATIONS, activates_wide_linear_layer, REMEDY_SEPARATE},
    {"scaled_product_that_is_needed", IN_PROGRAM_DESC, "scale", scales_needed_product, REMEDY_COPY},
    {"dropout_of_state", IN_PROGRAM_DESC, "dropout", is_idle_dropout_of_state, REMEDY_AS_ASSIGN},
    {"state_from_onednn", IN_PROGRAM_DESC, "while", starts_in_other_layout, REMEDY_REASSIGN},
    {"expansion_to_new_axes", IN_PROGRAM_DESC, "expand_v2", keeps_size_behind_new_axes, REMEDY_ADD_AXES},
    {"filled_scalar", IN_PROGRAM_DESC, SCALAR_READERS, is_filled_scalar, REMEDY_LIST_VALUE},
    {"broadcast_dividend", IN_PROGRAM_DESC, "elementwise_div", is_broadcast_dividend, REMEDY_BROADCAST},
    {"last_index_up_to_zero", IN_PROGRAM_DESC, "slice", slices_from_last_to_zero, REMEDY_OPEN_END},
    {"slice_to_scalar", IN_PIR | IN_PROGRAM_DESC, "slice", slices_to_scalar, REMEDY_TO_SCALAR},
    {0},
};
