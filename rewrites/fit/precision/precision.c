/* Decides which nodes keep their type, converts the others, and says what stayed and why. */
#include "rewrites/fit/precision/conversion.h"

enum {
    MOST_NAMED = 3 /* nodes in one sentence */
};

static const char *const reasons[STAY_COUNT] = {
    [STAY_UNSUPPORTED] = "the operator lacks the other type, or an operand's is unknown",
    [STAY_ASKED] = "they are to be left alone",
    [STAY_BEFORE_STEP] = "a step, a ranking or an angle depends on their digits",
    [STAY_COUNTING] = "they compute with sizes or indices",
    [STAY_MASKING] = "they work with masks or other large constants",
    [STAY_OUT_OF_RANGE] = "they could overflow or underflow",
    [STAY_UNSEEN] = "no input that was tried reaches them",
    [STAY_CRASHING] = "ONNX Runtime would crash on loading them",
    [STAY_INACCURATE] = "they lose too much accuracy",
    [STAY_BUT_WEIGHTS] = "only their weights can be float16 without losing too much",
    [STAY_BETWEEN] = "converting them would take more Casts",
};

/* A function's body is written once for all its calls, so its nodes could not differ in their types. */
static void inline_functions(Fitting *fitting, Graph *graph)
{
    for (Node *node = graph->first; node != graph->result;) {
        Node *previous = node->previous;
        bool is_function = node->op.kind == OP_CALL && node->op.call.may_inline;
        if (is_function && !node->has_effect && fitting_expand(fitting, node)) {
            fitting->model->rewritten = true;
            node = previous ? previous->next : graph->first;
            continue;
        }
        for (int i = 0; i < converted_body_count(node); i++)
            inline_functions(fitting, node->bodies[i]);
        node = node->next;
    }
}

static void list_nodes(Conversion *conversion, const Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        VECTOR_PUSH(conversion->arena, &conversion->nodes, node);
        conversion->stays[node->id] = check_convertible(conversion, node);
        for (int i = 0; i < converted_body_count(node); i++)
            list_nodes(conversion, node->bodies[i]);
    }
}

static Status keep_by_range(Conversion *conversion)
{
    const Referee *referee = &conversion->options->referee;
    double *magnitudes = ARENA_ARRAY(conversion->arena, double, conversion->model->value_count);
    for (size_t i = 0; i < conversion->model->value_count; i++)
        magnitudes[i] = -1;
    for (size_t sample = 0; sample < referee->sample_count; sample++)
        TRY(referee->run(referee->context, conversion->model, sample, magnitudes, &(double){0}, &(double){0}));
    keep_out_of_range(conversion, referee->sample_count ? magnitudes : NULL);
    return STATUS_OK;
}

static const char *type_name(DType dtype)
{
    return dtype == DTYPE_F16 ? "float16" : "float32";
}

static void report_stays(const Conversion *conversion, const Stay *stays)
{
    Fitting *fitting = conversion->fitting;
    Arena *arena = fitting->result_arena;
    size_t counts[STAY_COUNT] = {0};
    Text names[STAY_COUNT];
    for (Stay stay = 0; stay < STAY_COUNT; stay++)
        names[stay] = (Text){.arena = conversion->arena};
    for (size_t i = 0; i < conversion->nodes.count; i++) {
        const Node *node = conversion->nodes.items[i];
        Stay stay = stays[node->id];
        if (counts[stay]++ < MOST_NAMED)
            text_printf(&names[stay], "%s%s '%s'", names[stay].length ? ", " : "", node->type, node_label(node));
        if (reasons[stay])
            VECTOR_PUSH(
                arena, &fitting->result->unconverted,
                (Remainder){arena_strdup(arena, node_label(node)), arena_strdup(arena, node->type), reasons[stay]});
    }
    fitting_note(fitting, "nodes converted to %s: %zu", type_name(conversion->to), counts[STAY_NOT]);
    for (Stay stay = 0; stay < STAY_COUNT; stay++) {
        if (!reasons[stay] || !counts[stay])
            continue;
        if (counts[stay] > MOST_NAMED)
            text_printf(&names[stay], " and %zu more", counts[stay] - MOST_NAMED);
        fitting_note(fitting, "left in %s because %s: %s", type_name(conversion->from), reasons[stay],
                     text_string(&names[stay]));
    }
}

static Status convert(Conversion *conversion)
{
    Model *model = conversion->model;
    fitting_reserve_names(conversion->fitting);
    inline_functions(conversion->fitting, model->graph);
    fitting_analyze(conversion->fitting);
    conversion->stays = ARENA_ARRAY(conversion->arena, Stay, model->node_count);
    for (size_t i = 0; i < model->node_count; i++)
        conversion->stays[i] = STAY_UNCONCERNED;
    list_nodes(conversion, model->graph);

    bool narrows = conversion->to == DTYPE_F16;
    keep_before_steps(conversion, false);
    if (narrows) {
        keep_crashing_transposes(conversion);
        TRY(keep_by_range(conversion));
    }
    TRY(convert_weights(conversion));
    if (conversion->options->referee.sample_count)
        TRY(narrows ? keep_inaccurate(conversion) : keep_visible_ties(conversion));

    const Stay *stays = place_casts(conversion, conversion->arena);
    report_stays(conversion, stays);
    uint32_t value_count = model->value_count;
    retype_model(conversion, model, stays);
    conversion->fitting->result->converted |= model->value_count > value_count;
    fitting_analyze(conversion->fitting);
    return STATUS_OK;
}

Status fit_precision(Arena *arena, Diag *diag, Model *model, const PrecisionOptions *options, PassResult *result)
{
    Fitting fitting = fitting_start(arena, diag, model, options->folding, result);
    DType from = options->float_type == DTYPE_F16 ? DTYPE_F32 : DTYPE_F16;
    Status status = convert(&(Conversion){&fitting, options, fitting.arena, model, from, options->float_type});
    arena_destroy(fitting.arena);
    return status;
}
