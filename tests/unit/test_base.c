/* Tables, arenas, text, half-precision floats and the sizes of tensors. */
#include <math.h>

#include "base/map.h"
#include "base/random.h"
#include "base/text.h"
#include "tensor/tensor.h"
#include "tests/support/testing.h"

static bool is_same(const void *item, const void *key)
{
    return item == key;
}

static void a_table_finds_its_items_among_equal_hashes(void **state)
{
    enum {
        ITEMS = 200,
        HASHES = 23
    };
    static char items[ITEMS];
    bool present[ITEMS] = {0};
    Table table = {0};
    Random random = {1};
    for (int step = 0; step < ITEMS; step++) {
        int64_t i = random_between(&random, 0, ITEMS - 1);
        if (!present[i])
            table_insert(*state, &table, hash_mix(0, (uint64_t)i % HASHES), &items[i]);
        present[i] = true;
    }
    for (uint64_t i = 0; i < ITEMS; i++)
        assert_int_equal(table_find(&table, hash_mix(0, i % HASHES), is_same, &items[i]) != NULL, present[i]);
}

typedef struct Attempt {
    Arena *arena;
    int released;
} Attempt;

static void count_release(void *attempt)
{
    ((Attempt *)attempt)->released++;
}

static Status ask_for_too_much(void *context)
{
    Attempt *attempt = context;
    Arena *child = arena_create(attempt->arena);
    arena_defer(child, count_release, attempt);
    arena_alloc(child, SIZE_MAX, 2);
    return STATUS_OK;
}

static void running_out_of_memory_is_an_error_and_resources_still_go(void **state)
{
    Diag diag;
    Attempt attempt = {arena_create(*state), 0};
    assert_int_equal(arena_guard(attempt.arena, &diag, ask_for_too_much, &attempt), STATUS_NO_MEMORY);
    assert_int_equal(attempt.released, 0);
    arena_destroy(attempt.arena);
    assert_int_equal(attempt.released, 1);
}

static void only_printable_text_reaches_a_terminal(void **state)
{
    Text text = {.arena = *state};
    text_append_escaped(&text, "a\x1b[2J\xc3\xa9\xc2\x9b\xff\xe4\xb8");
    assert_string_equal(text_string(&text), "a\\x1b[2J\xc3\xa9\\xc2\\x9b\\xff\\xe4\\xb8");
}

static void halves_round_to_nearest_even(void **state)
{
    (void)state;
    for (uint16_t bits = 0; bits < 0x7bff; bits++) {
        float low = f16_to_f32(bits);
        float middle = (low + f16_to_f32(bits + 1)) / 2;
        assert_int_equal(f32_to_f16(-low), bits | 0x8000);
        assert_int_equal(f32_to_f16(middle), bits + (bits & 1));
        assert_int_equal(f32_to_f16(nextafterf(middle, INFINITY)), bits + 1);
    }
    assert_true(f16_to_f32(0x7bff) == 65504 && f16_to_f32(1) == 0x1p-24F);
    assert_true(isinf(f16_to_f32(f32_to_f16(65520))) && isnan(bf16_to_f32(f32_to_bf16(NAN))));
    assert_true(bf16_to_f32(f32_to_bf16(257)) == 256 && bf16_to_f32(f32_to_bf16(259)) == 260);
}

static void sizes_that_overflow_are_refused_even_when_empty(void **state)
{
    (void)state;
    size_t bytes = 0;
    assert_true(tensor_checked_size(DTYPE_I4, (int64_t[]){3, 1}, 2, &bytes));
    assert_int_equal(bytes, 2);
    assert_false(tensor_checked_size(DTYPE_F32, (int64_t[]){-1}, 1, &bytes));
    assert_false(tensor_checked_size(DTYPE_F32, (int64_t[]){0, INT64_MAX / 2, 4}, 3, &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_table_finds_its_items_among_equal_hashes),
        ARENA_TEST(running_out_of_memory_is_an_error_and_resources_still_go),
        ARENA_TEST(only_printable_text_reaches_a_terminal),
        ARENA_TEST(halves_round_to_nearest_even),
        ARENA_TEST(sizes_that_overflow_are_refused_even_when_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
