#include "inputs/draw_elements.h"

#include <math.h>

enum {
    FEW_ELEMENTS = 4,
    UNKNOWN_LIMIT = 2,     /* stands for a limit that does not follow from the sizes */
    LANDMARK_ODDS = 4,     /* one element in so many takes a value that it is compared with */
    LARGEST_FACTOR = 4096, /* that a Reshape target is searched for */
};

static const struct {
    double low, high;
} float_ranges[FLOAT_RANGES] = {
    [FLOATS_UNIT] = {-1, 1},        [FLOATS_LARGE] = {-32, 32},      [FLOATS_POSITIVE] = {0.05, 1},
    [FLOATS_SMALL] = {-0.03, 0.03}, [FLOATS_NEGATIVE] = {-1, -0.05},
};

static void draw_floats_between(Random *random, const Tensor *tensor, double low, double high)
{
    double width = high - low;
    int64_t count = tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        double value = low + width * random_unit(random);
        if (tensor->dtype == DTYPE_F32)
            ((float *)tensor->data)[i] = (float)value;
        else
            tensor_set_float(tensor, i, value);
    }
}

static void draw_floats(Random *random, const Tensor *tensor, FloatRange range)
{
    draw_floats_between(random, tensor, float_ranges[range].low, float_ranges[range].high);
}

static void draw_integers(Random *random, const Tensor *tensor, int64_t low, int64_t high)
{
    int64_t count = tensor_count(tensor);
    if (!dtype_is_float(tensor->dtype)) {
        low = low < dtype_lowest(tensor->dtype) ? dtype_lowest(tensor->dtype) : low;
        high = high > dtype_highest(tensor->dtype) ? dtype_highest(tensor->dtype) : high;
    }
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(tensor, i, random_between(random, low, high > low ? high : low));
}

void draw_plain(Random *random, const Tensor *tensor)
{
    if (dtype_is_float(tensor->dtype)) {
        draw_floats(random, tensor, FLOATS_UNIT);
    } else if (dtype_is_computable(tensor->dtype)) {
        draw_integers(random, tensor, 0, 1);
    } else {
        size_t bytes = tensor_bytes(tensor);
        for (size_t i = 0; i < bytes; i++)
            ((uint8_t *)tensor->data)[i] = (uint8_t)random_next(random);
    }
}

/* Mostly ones, and a 1 at the start of each row: a row that is all masked tells little. The first row has a 0. */
static void draw_mask(Random *random, const Tensor *tensor)
{
    int64_t row = tensor->rank ? tensor->dims[tensor->rank - 1] : 1;
    int64_t count = tensor_count(tensor);
    for (int64_t i = 0; i < count; i++)
        tensor_set_int(tensor, i, (row > 1 && i % row == 0) || random_next(random) % 4 != 0);
    if (count > 1 && row > 1)
        tensor_set_int(tensor, random_between(random, 1, row - 1), 0);
}

static int64_t least_limit(const Drawer *drawer, const Role *role)
{
    int64_t least = role->limit_count ? INT64_MAX : UNKNOWN_LIMIT;
    for (int i = 0; i < role->limit_count; i++) {
        int64_t limit = space_evaluate(drawer->space, role->limits[i], UNKNOWN_LIMIT);
        least = limit < least ? limit : least;
    }
    return least > 1 ? least : 1;
}

static void draw_positions(Random *random, const Tensor *tensor, int64_t limit)
{
    int64_t position = random_between(random, 0, limit - 1);
    int64_t count = tensor_count(tensor);
    for (int64_t i = 0; i < count; i++, position = position ? position - 1 : limit - 1)
        tensor_set_int(tensor, i, position);
}

static void draw_parts(Random *random, const Tensor *tensor, int64_t total)
{
    int64_t count = tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        int64_t part = i + 1 < count ? random_between(random, total > 0, (total + 1) / 2) : total;
        tensor_set_int(tensor, i, part);
        total -= part;
    }
}

static int64_t subject_dim(const Drawer *drawer, const Role *role, int64_t axis)
{
    bool exists = role->subject.ranked && axis >= 0 && axis < role->subject.rank;
    return exists ? space_evaluate(drawer->space, role->subject.dims[axis], 1) : 1;
}

static void draw_axes(Drawer *drawer, const Role *role, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    int64_t rank = (role->subject.ranked ? role->subject.rank : 2) + (role->kind == ROLE_NEW_AXES ? count : 0);
    int64_t open[MAX_RANK];
    int64_t open_count = 0;
    for (int64_t axis = 0; axis < rank && axis < MAX_RANK; axis++)
        if (role->kind != ROLE_UNIT_AXES || subject_dim(drawer, role, axis) == 1)
            open[open_count++] = axis;
    bool from_the_end = drawer->style.from_the_end && role->subject.ranked;
    for (int64_t i = 0; i < count; i++) {
        int64_t axis = 0;
        if (open_count) {
            int64_t pick = random_between(&drawer->random, 0, open_count - 1);
            axis = open[pick] - (from_the_end ? rank : 0);
            open[pick] = open[--open_count];
        }
        tensor_set_int(tensor, i, axis);
    }
}

static void draw_expansion(Drawer *drawer, const Role *role, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        int64_t dim = subject_dim(drawer, role, role->subject.rank - count + i);
        int64_t choice = random_between(&drawer->random, 1, 3);
        tensor_set_int(tensor, i, dim == 1 || choice == 1 ? choice : dim);
    }
}

/* Deals the prime factors of the subject's dims out among the entries. */
static void draw_target(Drawer *drawer, const Role *role, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    draw_integers(&drawer->random, tensor, 1, 1);
    for (int axis = 0; count && axis < role->subject.rank; axis++) {
        int64_t rest = subject_dim(drawer, role, axis);
        for (int64_t factor = 2; rest > 1; factor = factor < LARGEST_FACTOR ? factor + 1 : rest) {
            for (; rest % factor == 0; rest /= factor) {
                int64_t entry = random_between(&drawer->random, 0, count - 1);
                tensor_set_int(tensor, entry, (int64_t)((uint64_t)tensor_get_int(tensor, entry) * (uint64_t)factor));
            }
        }
    }
    if (count && (drawer->style.from_the_end || !role->subject.ranked))
        tensor_set_int(tensor, random_between(&drawer->random, 0, count - 1), -1);
}

static void draw_data(Drawer *drawer, const Tensor *tensor)
{
    double reach = 2 * fabs(drawer->style.threshold);
    bool is_float = dtype_is_float(tensor->dtype);
    if (is_float && reach > 0 && reach < dtype_largest_finite(tensor->dtype))
        draw_floats_between(&drawer->random, tensor, -reach, reach);
    else if (is_float)
        draw_floats(&drawer->random, tensor, drawer->style.floats);
    else if (reach > 0)
        draw_integers(&drawer->random, tensor, drawer->style.threshold < 0 ? -(int64_t)reach : 0, (int64_t)reach);
    else if (dtype_size(tensor->dtype) == 1)
        draw_integers(&drawer->random, tensor, INT8_MIN, UINT8_MAX);
    else
        draw_integers(&drawer->random, tensor, drawer->style.from_the_end ? -9 : 0, 9);
}

static void draw_for_role(Drawer *drawer, const Role *role, const Tensor *tensor)
{
    Random *random = &drawer->random;
    int64_t limit = least_limit(drawer, role);
    bool may_wrap = drawer->style.from_the_end && tensor_count(tensor) <= FEW_ELEMENTS;
    switch (role->kind) {
    case ROLE_DATA:
        draw_data(drawer, tensor);
        break;
    case ROLE_MASK:
        draw_mask(random, tensor);
        break;
    case ROLE_COUNT:
        draw_integers(random, tensor, drawer->style.counts ? drawer->style.counts : 1,
                      drawer->style.counts ? drawer->style.counts : 3);
        break;
    case ROLE_INDEX:
        draw_integers(random, tensor, may_wrap ? -limit : 0, may_wrap ? -1 : limit - 1);
        break;
    case ROLE_POSITIONS:
        draw_positions(random, tensor, limit);
        break;
    case ROLE_LENGTH:
        draw_integers(random, tensor, 1, limit);
        break;
    case ROLE_PARTS:
        draw_parts(random, tensor, limit);
        break;
    case ROLE_AXES:
    case ROLE_UNIT_AXES:
    case ROLE_NEW_AXES:
        draw_axes(drawer, role, tensor);
        break;
    case ROLE_EXPANSION:
        draw_expansion(drawer, role, tensor);
        break;
    case ROLE_TARGET:
        draw_target(drawer, role, tensor);
        break;
    }
}

/* Puts some elements on, or next to, the constants that they are compared with. */
static void scatter_landmarks(Drawer *drawer, const Role *role, const Tensor *tensor)
{
    if (!role->landmark_count || role->kind == ROLE_MASK || role->kind > ROLE_INDEX)
        return;
    int64_t count = tensor_count(tensor);
    double limit = (double)least_limit(drawer, role);
    for (int64_t i = 0; i < count; i++) {
        if (random_next(&drawer->random) % LANDMARK_ODDS != 0 && (count > 1 || drawer->style.seed % 2))
            continue;
        double landmark = role->landmarks[random_between(&drawer->random, 0, role->landmark_count - 1)];
        if (role->kind == ROLE_DATA && random_next(&drawer->random) % 2)
            landmark += random_next(&drawer->random) % 2 ? 1 : -1;
        if (role->kind != ROLE_INDEX || (landmark >= 0 && landmark < limit))
            tensor_set_float(tensor, i, landmark);
    }
}

/* The first element takes the style's threshold for certain, as a small input might miss it otherwise. */
static void scatter_threshold(Drawer *drawer, const Role *role, const Tensor *tensor)
{
    double threshold = drawer->style.threshold;
    bool is_index = role->kind == ROLE_INDEX && threshold > 0 && threshold < (double)least_limit(drawer, role);
    if (threshold == 0 || tensor->dtype == DTYPE_BOOL || (role->kind != ROLE_DATA && !is_index) ||
        (dtype_is_float(tensor->dtype) && fabs(threshold) > dtype_largest_finite(tensor->dtype)))
        return;
    int64_t count = tensor_count(tensor);
    for (int64_t i = 0; i < count; i += LANDMARK_ODDS)
        tensor_set_float(tensor, i, threshold);
}

/* Gives each token its number of elements, in one run each, and takes it from the others. */
static void place_occurrences(Drawer *drawer, const Occurrences *occurrences, const Tensor *tensor)
{
    int64_t count = tensor_count(tensor);
    int64_t position = count ? random_between(&drawer->random, 0, count - 1) : 0;
    for (size_t i = 0; i < occurrences->count; i++) {
        int64_t token = occurrences->items[i].token;
        for (int64_t element = 0; element < count; element++)
            if (tensor_get_int(tensor, element) == token)
                tensor_set_int(tensor, element, token == 0);
    }
    for (size_t i = 0; i < occurrences->count; i++) {
        const Occurrence *occurrence = &occurrences->items[i];
        int64_t copies = space_evaluate(drawer->space, occurrence->copies, 1);
        int64_t wanted = copies > 0 ? space_evaluate(drawer->space, occurrence->total, 0) / copies : 0;
        for (int64_t placed = 0; placed < wanted && placed < count; placed++, position = (position + 1) % count)
            tensor_set_int(tensor, position, occurrence->token);
    }
}

void draw_elements(Drawer *drawer, const InputSlot *slot, const Tensor *tensor)
{
    const Role *role = &slot->role;
    IntegerRange integers = drawer->style.integers;
    bool is_integral = dtype_is_integer(tensor->dtype) || role->kind != ROLE_DATA;
    if (!dtype_is_computable(tensor->dtype)) {
        draw_plain(&drawer->random, tensor);
    } else if (integers != INTEGERS_VARIED && is_integral && role->kind < ROLE_PARTS) {
        draw_integers(&drawer->random, tensor, integers == INTEGERS_ONES, integers != INTEGERS_ZEROS);
    } else {
        draw_for_role(drawer, tensor->dtype == DTYPE_BOOL ? &(Role){ROLE_MASK} : role, tensor);
        scatter_landmarks(drawer, role, tensor);
        scatter_threshold(drawer, role, tensor);
    }
    if (slot->occurrences.count)
        place_occurrences(drawer, &slot->occurrences, tensor);
    int64_t count = slot->meta.contents ? tensor_count(tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        if (space_unknown_of(drawer->space, slot->meta.contents[i]) >= 0)
            tensor_set_int(tensor, i, space_evaluate(drawer->space, slot->meta.contents[i], 0));
}
