/* The match runs backwards, from the weights to the first product. */
#include "rewrites/run/attention_scores.h"

#include <math.h>

#include "rewrites/run/patterns.h"
#include "rewrites/run/scalars.h"
#include "rewrites/shared/match.h"

typedef struct Matcher {
    Specializer *s;
    DType dtype; /* of the operands */
} Matcher;

/* The producer, if |value| has that many readers, all in its graph. */
static const Node *inner_producer(const Value *value, int readers)
{
    if (!has_shape(value) || value->meta.rank < 2 || value->use_count != readers ||
        !node_may_be_specialized(value->producer))
        return NULL;
    FOR_EACH_USE (use, value) {
        if (use->node->graph != value->graph)
            return NULL;
    }
    bool is_anchored = node_has_trait(value->producer, OP_BROADCASTING) && value->producer->op.broadcast.anchored;
    return is_anchored ? NULL : value->producer;
}

static bool have_equal_rows(const Matcher *m, const Value *a, const Value *b)
{
    return has_shape(a) && a->meta.rank > 0 &&
           proves_equal(m->s, a->meta.dims[a->meta.rank - 1], b->meta.dims[b->meta.rank - 1]);
}

/* Passes views that keep the rows, and Casts between the operands' type and float32. */
static const Value *skip_copies(const Matcher *m, const Value *value, Scores *match)
{
    for (const Node *node = inner_producer(value, 1); node; node = inner_producer(value, 1)) {
        const Value *x = node_input(node, 0);
        bool is_cast = node->op.kind == OP_CAST;
        bool is_view = node_has_trait(node, OP_VIEW) && have_equal_rows(m, x, value);
        if (!is_view && !(is_cast && (x->meta.dtype == m->dtype || x->meta.dtype == DTYPE_F32)))
            break;
        match->has_views |= is_view && node->op.kind != OP_IDENTITY;
        value = x;
    }
    return value;
}

static bool is_plain_scalar(const Matcher *m, const Value *value, const Value *beside, double *number)
{
    return known_scalar(m->s, value, number) && has_shape(beside) && value->meta.rank <= beside->meta.rank;
}

/* p, if |node| is Where(IsNaN(p), 0, p). */
static const Value *weights_with_nan(const Matcher *m, const Node *node)
{
    if (!node || node->op.kind != OP_WHERE)
        return NULL;
    const Node *test = inner_producer(node_input(node, WHERE_CONDITION), 1);
    const Value *weights = node_input(node, WHERE_FALSE);
    double fill;
    bool is_match = test && test->op.kind == OP_IS_NAN && node_input(test, 0) == weights &&
                    is_plain_scalar(m, node_input(node, WHERE_TRUE), weights, &fill) && fill == 0;
    return is_match ? weights : NULL;
}

/* A cap is c * tanh(x / c). The factor after the Tanh is c, so with those before it there remains the scale of x. */
static bool match_product(const Matcher *m, const Value *value, Scores *match)
{
    double scale = 1;
    for (;;) {
        const Node *node = inner_producer(skip_copies(m, value, match), 1);
        if (!node || !is_moderate_factor(scale))
            return false;
        if (node->op.kind == OP_MATMUL) {
            match->product = node;
            match->params.scale = (float)scale;
            return !node->op.matmul.transpose_a && node->outputs[0]->meta.dtype == m->dtype;
        }
        double factor = 1;
        if (node->op.kind == OP_TANH && match->params.softcap == 0 && scale > 0) {
            match->params.softcap = (float)scale;
            value = node_input(node, 0);
        } else {
            value = scaled_operand(m->s, node, &factor);
        }
        scale *= factor;
    }
}

/* Whether |node| masks its operand |index|. */
static bool read_mask(const Matcher *m, const Node *node, int index, Scores *match)
{
    Mask *mask = &match->masks[match->mask_count++];
    mask->result = node->outputs[0];
    if (node->op.kind == OP_ADD) {
        mask->value = node_input(node, 1 - index);
        match->params.has_half_scores = mask->result->meta.dtype == DTYPE_F16;
        for (const Mask *later = match->masks; later < mask; later++) {
            if (later->value->meta.dtype != DTYPE_BOOL && later->value->meta.dtype != mask->value->meta.dtype)
                return false;
        }
        return has_shape(mask->value);
    }
    mask->value = node_input(node, WHERE_CONDITION);
    mask->is_inverted = index == WHERE_FALSE;
    double fill;
    const Value *other = node_input(node, WHERE_TRUE + WHERE_FALSE - index);
    if (!has_shape(mask->value) || !is_plain_scalar(m, other, node_input(node, index), &fill) ||
        (match->has_hidden_score && match->params.hidden_score != fill))
        return false;
    match->params.hidden_score = (float)fill;
    match->has_hidden_score = true;
    return true;
}

static bool match_masks(const Matcher *m, const Value *value, Scores *match)
{
    value = skip_copies(m, value, match);
    const Node *node = inner_producer(value, 1);
    if (!node || (node->op.kind != OP_ADD && node->op.kind != OP_WHERE))
        return match_product(m, value, match);
    for (int index = node->input_count - 2; index < node->input_count && match->mask_count < ATTENTION_MASKS; index++) {
        Scores attempt = *match;
        if (read_mask(m, node, index, &attempt) && match_masks(m, node_input(node, index), &attempt)) {
            *match = attempt;
            return true;
        }
    }
    return false;
}

bool match_scores(Specializer *s, const Node *mix, Scores *match)
{
    const Value *weights = node_input(mix, MATMUL_A);
    Matcher m = {s, weights->meta.dtype};
    if (mix->op.matmul.transpose_a || mix->op.matmul.transpose_b || (m.dtype != DTYPE_F32 && m.dtype != DTYPE_F16))
        return false;
    *match = (Scores){0};
    weights = skip_copies(&m, weights, match);
    const Value *with_nan = weights_with_nan(&m, inner_producer(weights, 1));
    match->params.zeroes_nan = with_nan != NULL;
    const Node *softmax = with_nan ? inner_producer(with_nan, 2) : inner_producer(weights, 1);
    if (!softmax || softmax->op.kind != OP_SOFTMAX)
        return false;
    int rank = softmax->outputs[0]->meta.rank;
    return axis_index(softmax->op.softmax.axis, rank) == rank - 1 && match_masks(&m, node_input(softmax, 0), match);
}
