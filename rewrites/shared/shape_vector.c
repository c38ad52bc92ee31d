#include "rewrites/shared/shape_vector.h"

#include "rewrites/shared/match.h"

enum {
    IMPOSSIBLE = 1000
};

/* Of two pieces that cost the same, the one listed first holds on to less. */
typedef enum Origin {
    FROM_CONSTANTS,
    FROM_SHAPE_RANGE, /* Shape<start, end>(source) */
    FROM_EQUAL_VECTOR,
    FROM_VECTOR, /* Gather(source, indices) */
    FROM_SCALAR, /* Unsqueeze(source) */
    FROM_SHAPE,  /* Gather(Shape(source), indices) */
} Origin;

/* A way to get a run of the wanted elements. */
typedef struct Piece {
    Origin origin;
    int cost; /* in nodes */
    Value *source;
    int count;
    int64_t indices[MAX_RANK]; /* the elements themselves, for constants */
} Piece;

typedef struct Search {
    Rewriter *rw;
    DType dtype;
    Reuse reuse;
} Search;

static Value *find_contents(Rewriter *rw, DType dtype, int rank, const Dim *elements, int count)
{
    Dim length = dim_constant(count);
    Meta meta = {
        .kind = TYPE_TENSOR, .dtype = dtype, .ranked = true, .rank = rank, .dims = &length, .contents = elements};
    return find_equal_contents(rw, &meta);
}

Value *find_shape_vector(Rewriter *rw, DType dtype, const Shape *elements)
{
    return find_contents(rw, dtype, 1, elements->dims, elements->rank);
}

static int upkeep(const Search *search, const Value *value)
{
    return search->reuse == REUSE_SHARED && value->producer && value->use_count <= 1;
}

/* Finds each of |wanted| among |available|, next to its predecessor if it can. Returns false if one is missing. */
static bool locate(Rewriter *rw, const Dim *wanted, const Dim *available, int available_count, Piece *piece)
{
    for (int i = 0; i < piece->count; i++) {
        int at = i > 0 ? (int)piece->indices[i - 1] + 1 : 0;
        if (at >= available_count || !dims_are_equal(rw, wanted[i], available[at]))
            for (at = 0; at < available_count && !dims_are_equal(rw, wanted[i], available[at]);)
                at++;
        if (at == available_count)
            return false;
        piece->indices[i] = at;
    }
    return true;
}

static Op shape_op(DType dtype, const Value *tensor, int64_t start, int64_t count)
{
    int64_t end = start + count == tensor->meta.rank ? INT64_MAX : start + count;
    return (Op){.kind = OP_SHAPE, .shape = {.start = start, .end = end, .dtype = dtype}};
}

static bool is_shape_range(const Search *search, Piece *piece)
{
    for (int i = 1; i < piece->count; i++)
        if (piece->indices[i] != piece->indices[0] + i)
            return false;
    Op op = shape_op(search->dtype, piece->source, piece->indices[0], piece->count);
    return can_spell(search->rw, &op, &piece->source, 1);
}

static void consider(Piece *best, const Piece *piece)
{
    if (piece->cost < best->cost || (piece->cost == best->cost && piece->origin < best->origin))
        *best = *piece;
}

static void consider_holders(const Search *search, const Dim *wanted, Dim dynamic, bool as_scalar, Piece *best)
{
    Rewriter *rw = search->rw;
    Piece piece = {.count = best->count};
    Holders tensors = find_tensors_with_dim(rw, dynamic);
    for (int i = 0; i < tensors.count; i++) {
        piece.source = tensors.items[i];
        if (!has_shape(piece.source) || !locate(rw, wanted, piece.source->meta.dims, piece.source->meta.rank, &piece))
            continue;
        piece.origin = !as_scalar && is_shape_range(search, &piece) ? FROM_SHAPE_RANGE : FROM_SHAPE;
        piece.cost = piece.origin == FROM_SHAPE ? 2 : 1;
        consider(best, &piece);
    }
    Holders vectors = find_vectors_with_element(rw, dynamic);
    for (int i = 0; i < vectors.count; i++) {
        piece.source = vectors.items[i];
        const Meta *meta = &piece.source->meta;
        piece.origin = FROM_VECTOR;
        piece.cost = 1 + upkeep(search, piece.source);
        if (meta->dtype == search->dtype && meta->contents && meta->rank == 1 &&
            locate(rw, wanted, meta->contents, (int)meta->dims[0].offset, &piece))
            consider(best, &piece);
    }
}

static Piece find_piece(const Search *search, const Dim *wanted, int count)
{
    Piece best = {.origin = FROM_CONSTANTS, .count = count};
    int constants = 0;
    for (; constants < count && dim_is_constant(wanted[constants]); constants++)
        best.indices[constants] = wanted[constants].offset;
    if (constants == count)
        return best;

    best.cost = IMPOSSIBLE;
    Value *equal = find_contents(search->rw, search->dtype, 1, wanted, count);
    if (equal)
        consider(&best, &(Piece){FROM_EQUAL_VECTOR, upkeep(search, equal), equal, count});
    Value *scalar = count == 1 ? find_contents(search->rw, search->dtype, 0, wanted, 1) : NULL;
    if (scalar)
        consider(&best, &(Piece){FROM_SCALAR, 1 + upkeep(search, scalar), scalar, count});
    if (best.cost > 0)
        consider_holders(search, wanted, wanted[constants], false, &best);
    return best;
}

static Value *draft_piece(const Search *search, const Piece *piece, int rank)
{
    Rewriter *rw = search->rw;
    Value *source = piece->source;
    Op op = {.kind = OP_UNSQUEEZE};
    switch (piece->origin) {
    case FROM_CONSTANTS:
        return draft_integers(rw, search->dtype, rank, piece->indices, piece->count);
    case FROM_EQUAL_VECTOR:
        return source;
    case FROM_SCALAR:
        return draft(rw, &op, OPERANDS(source, draft_vector(rw, &(int64_t){0}, 1)));
    case FROM_SHAPE_RANGE:
        op = shape_op(search->dtype, source, piece->indices[0], piece->count);
        return draft(rw, &op, OPERANDS(source));
    case FROM_SHAPE:
        op = shape_op(search->dtype, source, 0, source->meta.rank);
        source = draft(rw, &op, OPERANDS(source));
        break;
    case FROM_VECTOR:
        break;
    }
    Value *indices = draft_integers(rw, DTYPE_I64, rank, piece->indices, piece->count);
    return draft(rw, &(Op){.kind = OP_GATHER}, OPERANDS(source, indices));
}

Value *draft_shape_scalar(Rewriter *rw, DType dtype, Dim element, Reuse reuse)
{
    Search search = {rw, dtype, reuse};
    Piece best = {.cost = IMPOSSIBLE, .count = 1};
    consider_holders(&search, &element, element, true, &best);
    return best.cost < IMPOSSIBLE ? draft_piece(&search, &best, 0) : NULL;
}

Value *draft_shape_vector(Rewriter *rw, DType dtype, const Shape *elements, Reuse reuse)
{
    Search search = {rw, dtype, reuse};
    int count = elements->rank;
    Piece whole = find_piece(&search, elements->dims, count);
    if (whole.cost <= 1)
        return draft_piece(&search, &whole, 1);

    /* first[i] begins the cheapest cover of the elements from i on; of equal ones, that with the longest piece. */
    Piece first[MAX_RANK] = {0};
    int cost[MAX_RANK + 1];
    cost[count] = 1; /* the Concat */
    for (int begin = count - 1; begin >= 0; begin--) {
        cost[begin] = IMPOSSIBLE;
        for (int end = count - (begin == 0); end > begin; end--) {
            Piece piece = find_piece(&search, elements->dims + begin, end - begin);
            if (piece.cost + cost[end] < cost[begin]) {
                cost[begin] = piece.cost + cost[end];
                first[begin] = piece;
            }
        }
    }
    /* A vector that is kept only to be picked from also keeps all that it is made of, so it loses a tie. */
    bool keeps_more = whole.origin == FROM_VECTOR && upkeep(&search, whole.source);
    if (whole.cost + keeps_more <= cost[0])
        return whole.cost < IMPOSSIBLE ? draft_piece(&search, &whole, 1) : NULL;

    Value *parts[MAX_RANK];
    int part_count = 0;
    for (int begin = 0; begin < count; begin += first[begin].count)
        parts[part_count++] = draft_piece(&search, &first[begin], 1);
    return draft(rw, &(Op){.kind = OP_CONCAT}, parts, part_count);
}
