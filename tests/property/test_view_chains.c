/* Random chains of views over dynamic dims: the result computes the same on each backend, and is one view whenever a
 * search by trial finds a constant Reshape that will do. */
#include <inttypes.h>

#include "base/random.h"
#include "graph/census.h"
#include "kernels/opencl/opencl.h"
#include "rewrites/fold/rules.h"
#include "tests/support/onnx_text.h"
#include "tests/support/rewriting.h"
#include "tests/support/testing.h"

enum {
    CPU_CHAINS = 400,
    DEVICE_CHAINS = 60,
    LONGEST_CHAIN = 7,
    HIGHEST_RANK = 5,
    /* Chains are built for one set of sizes. The dynamic ones are primes that no fixed dim holds. */
    BATCH = 7,
    LENGTH = 11,
};

typedef struct Dims {
    int rank;
    int64_t sizes[MAX_RANK];
} Dims;

typedef struct Chain {
    Random random;
    const char *header;
    const char *views; /* statements that lead from v0 to v<length> */
    Dims first, last;
    int length;
} Chain;

static int draw(Chain *chain, int low, int high)
{
    return (int)random_between(&chain->random, low, high);
}

static bool is_dynamic(int64_t size)
{
    return size % BATCH == 0 || size % LENGTH == 0;
}

static int64_t span(const Dims *dims, int begin, int end)
{
    int64_t product = 1;
    for (int i = begin; i < end; i++)
        product *= dims->sizes[i];
    return product;
}

/* Spells |to| with 0 and -1; false when that takes two -1. With |negative| >= 0 that entry is the -1. */
static bool print_target(Text *text, const Dims *from, const Dims *to, int negative)
{
    int negatives = 0;
    text_append(text, "[");
    for (int i = 0; i < to->rank; i++) {
        int64_t entry = to->sizes[i];
        if (i == negative || (is_dynamic(entry) && (i >= from->rank || from->sizes[i] != entry)))
            entry = -1;
        else if (is_dynamic(entry))
            entry = 0;
        negatives += entry == -1;
        text_printf(text, "%s%" PRId64, i ? "," : "", entry);
    }
    text_append(text, "]");
    return negatives <= 1;
}

/* Any shape with as many elements can come up: each prime factor lands on a random axis. */
static Dims draw_shape(Chain *chain, int64_t count)
{
    Dims dims = {.rank = draw(chain, 1, HIGHEST_RANK)};
    for (int i = 0; i < dims.rank; i++)
        dims.sizes[i] = 1;
    for (int64_t prime = 2; count > 1; prime++)
        for (; count % prime == 0; count /= prime)
            dims.sizes[draw(chain, 0, dims.rank - 1)] *= prime;
    return dims;
}

enum {
    UNSQUEEZE,
    SQUEEZE,
    FLATTEN,
    IDENTITY,
    RESHAPE,
};

/* False if the view that was drawn does not apply. */
static bool draw_view(Chain *chain, Text *call, Dims *to)
{
    const Dims *from = &chain->last;
    int axis = draw(chain, 0, from->rank);
    bool from_end = draw(chain, 0, 1);
    *to = *from;
    switch (draw(chain, UNSQUEEZE, RESHAPE + 1)) { /* a Reshape is twice as likely */
    case UNSQUEEZE:
        memmove(&to->sizes[axis + 1], &to->sizes[axis], (size_t)(to->rank++ - axis) * sizeof(int64_t));
        to->sizes[axis] = 1;
        text_printf(call, "Unsqueeze(v%d, [%d])", chain->length, from_end ? axis - to->rank : axis);
        return to->rank <= HIGHEST_RANK;
    case SQUEEZE:
        if (axis == from->rank || from->sizes[axis] != 1)
            return false;
        memmove(&to->sizes[axis], &to->sizes[axis + 1], (size_t)(--to->rank - axis) * sizeof(int64_t));
        text_printf(call, "Squeeze(v%d, [%d])", chain->length, from_end ? axis - from->rank : axis);
        return true;
    case FLATTEN:
        *to = (Dims){2, {span(from, 0, axis), span(from, axis, from->rank)}};
        text_printf(call, "Flatten<axis=%d>(v%d)", axis, chain->length);
        return true;
    case IDENTITY:
        text_printf(call, "Identity(v%d)", chain->length);
        return from_end;
    default:
        *to = draw_shape(chain, span(from, 0, from->rank));
        text_printf(call, "Reshape(v%d, ", chain->length);
        bool is_valid = print_target(call, from, to, draw(chain, -2 * to->rank, to->rank - 1));
        text_append(call, ")");
        return is_valid;
    }
}

static Chain draw_chain(Arena *arena, uint64_t seed)
{
    static const char *const types[] = {"f32", "f32", "f16", "i8", "bool", "i64", "f64", "u8"};
    static const int64_t fixed_sizes[] = {1, 1, 2, 3, 5, 6};
    Chain chain = {.random = {seed}, .views = ""};
    Text header = {.arena = arena};
    text_printf(&header, "onnx 17 (v0: %s[", types[draw(&chain, 0, COUNT_OF(types) - 1)]);
    chain.first.rank = draw(&chain, 2, 4);
    int length_axis = draw(&chain, 1, 2 * chain.first.rank);
    for (int i = 0; i < chain.first.rank; i++) {
        int64_t size = i == length_axis ? LENGTH : fixed_sizes[draw(&chain, 0, COUNT_OF(fixed_sizes) - 1)];
        chain.first.sizes[i] = i == 0 ? BATCH : size;
        text_printf(&header, is_dynamic(chain.first.sizes[i]) ? "%sn%" PRId64 : "%s%" PRId64, i ? "," : "",
                    chain.first.sizes[i]);
    }
    text_append(&header, "]) -> (y)\n");
    chain.header = text_string(&header);
    chain.last = chain.first;
    for (int length = draw(&chain, 2, LONGEST_CHAIN); chain.length < length;) {
        Text call = {.arena = arena};
        Dims to;
        if (!draw_view(&chain, &call, &to))
            continue;
        chain.length++;
        chain.views = arena_printf(arena, "%sv%d = %s\n", chain.views, chain.length, text_string(&call));
        chain.last = to;
    }
    return chain;
}

/* The Transpose makes a kernel read the elements through the last shape. */
static Model *model_of(Arena *arena, const Chain *chain, const char *views)
{
    return model_from_text(arena, arena_printf(arena, "%s%s t = Transpose(v%d) y = Concat<axis=0>(t, t)", chain->header,
                                               views, chain->length));
}

static const int64_t all_sizes[] = {2, 0, 1, 3};

static Model *folded(Arena *arena, Model *model)
{
    PassOptions options = {.rules = rules_all(), .strict = true, .growth_budget = -1};
    PassResult result;
    return rewrite_and_reload(arena, model, &options, &result);
}

/* NULL if |other| computes what the chain does. */
static const char *compare_with_chain(Arena *arena, const Chain *chain, const Model *other, Backend *device)
{
    Agreement agreement = {.device = device, .sizes = all_sizes, .size_count = COUNT_OF(all_sizes)};
    return find_disagreement(arena, model_of(arena, chain, chain->views), other, &agreement);
}

static bool one_reshape_will_do(Arena *arena, const Chain *chain)
{
    Text view = {.arena = arena};
    text_printf(&view, "v%d = Reshape(v0, ", chain->length);
    bool is_valid = print_target(&view, &chain->first, &chain->last, -1);
    text_append(&view, ")");
    return is_valid && !compare_with_chain(arena, chain, model_of(arena, chain, text_string(&view)), NULL);
}

static void assert_folds_soundly(Arena *arena, const Chain *chain, Backend *device)
{
    const char *fault = compare_with_chain(arena, chain, folded(arena, model_of(arena, chain, chain->views)), device);
    if (fault)
        fail_msg("%s\n%s%s", fault, chain->header, chain->views);
}

static void assert_folds_to_one_view(Arena *arena, const Chain *chain)
{
    const char *alone = arena_printf(arena, "%s%s y = Identity(v%d)", chain->header, chain->views, chain->length);
    Census census = census_take(arena, folded(arena, model_from_text(arena, alone)));
    if (census.nodes > 1)
        fail_msg("%" PRId64 " nodes remain of\n%s%s", census.nodes, chain->header, chain->views);
}

static void chains_fold_on_the_cpu(void **state)
{
    int expressible = 0;
    for (uint64_t seed = 0; seed < CPU_CHAINS; seed++) {
        Arena *arena = arena_create(*state);
        Chain chain = draw_chain(arena, seed);
        assert_folds_soundly(arena, &chain, NULL);
        if (one_reshape_will_do(arena, &chain)) {
            assert_folds_to_one_view(arena, &chain);
            expressible++;
        }
        arena_destroy(arena);
    }
    print_message("%d of %d chains can be one constant Reshape, and all of those ended as one view or none\n",
                  expressible, CPU_CHAINS);
    assert_true(expressible > CPU_CHAINS / 2);
}

static void chains_fold_on_opencl(void **state)
{
    Diag diag;
    Backend *device = NULL;
    if (opencl_devices(*state).count == 0)
        skip_because("there is no OpenCL device");
    assert_ok(&diag, opencl_open(*state, &diag, 0, &device));
    for (uint64_t seed = 0; seed < DEVICE_CHAINS; seed++) {
        Arena *arena = arena_create(*state);
        Chain chain = draw_chain(arena, seed);
        assert_folds_soundly(arena, &chain, device);
        arena_destroy(arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(chains_fold_on_the_cpu), ARENA_TEST(chains_fold_on_opencl)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
