/* The tables in docs/operators.md come from the code. Run this test with REFOLD_UPDATE_DOCS=1 to write them anew. */
#include <string.h>

#include "formats/onnx/operators.h"
#include "kernels/cpu/cpu.h"
#include "kernels/opencl/opencl.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

static const char PAGE_PATH[] = SOURCE_DIR "/docs/operators.md";

/* Those that only rewrites/run/ makes. */
static const bool is_run_only[OP_COUNT] = {
    [OP_CHANNELS_LAST_CONV] = true,
    [OP_CHANNELS_LAST_CONV_TRANSPOSE] = true,
    [OP_CHANNELS_LAST_MAX_POOL] = true,
    [OP_CHANNELS_LAST_AVERAGE_POOL] = true,
    [OP_CHANNELS_LAST_GLOBAL_AVERAGE_POOL] = true,
    [OP_CHANNELS_LAST_GROUP_NORM] = true,
    [OP_FUSED_ATTENTION] = true,
    [OP_CACHED_ATTENTION] = true,
    [OP_ROTATE_HALVES] = true,
    [OP_QUANTIZED_MATMUL] = true,
    [OP_QUANTIZED_CONV] = true,
    [OP_QUANTIZED_ADD] = true,
    [OP_QUANTIZED_MUL] = true,
    [OP_QUANTIZED_GLOBAL_POOL] = true,
    [OP_LOOKUP] = true,
    [OP_STORED_NBITS] = true,
};

static const char *support(OpKind kind, bool has_kernel)
{
    if (op_has_trait(kind, OP_VIEW | OP_CONTROL | OP_SEQUENCE | OP_MEASURES))
        return "executor";
    return has_kernel ? "yes" : "no";
}

static void print_onnx_names(Text *page, OpKind kind)
{
    const char *last = NULL;
    for (size_t i = 0; i < onnx_operator_count; i++) {
        const OnnxOperator *row = &onnx_operators[i];
        if (row->kind == kind && (!last || strcmp(last, row->name) != 0)) {
            text_printf(page, "%s %s", last ? "," : "", row->name);
            last = row->name;
        }
    }
}

static void print_operators(Text *page, bool run_only)
{
    text_append(page, run_only ? "| Operator | CPU | OpenCL |\n|---|---|---|\n"
                               : "| Operator | ONNX operators | CPU | OpenCL |\n|---|---|---|---|\n");
    for (OpKind kind = OP_CONSTANT + 1; kind < OP_COUNT; kind++) {
        if (is_run_only[kind] != run_only)
            continue;
        text_printf(page, "| %s", op_name(kind));
        if (!run_only) {
            text_append(page, " |");
            print_onnx_names(page, kind);
        }
        text_printf(page, " | %s | %s |\n", support(kind, cpu_has_kernel(kind)),
                    support(kind, opencl_has_kernel(kind)));
    }
}

static void print_runtime_operators(Text *page)
{
    text_append(page, "| Operator | Domain | Decoded to |\n|---|---|---|\n");
    for (const OnnxOperator *row = runtime_operators; row < runtime_operators + runtime_operator_count; row++)
        text_printf(page, "| %s | %s | %s |\n", row->name, row->domain ? domain_name(row->domain) : "the default one",
                    op_name(row->kind));
}

/* Copies |text| up to its first table. Returns what follows that table. */
static const char *copy_prose(Text *page, const char *text)
{
    const char *table = strstr(text, "\n|");
    assert_non_null(table);
    text_append_bytes(page, text, (size_t)(table + 1 - text));
    const char *blank_line = strstr(table, "\n\n");
    return blank_line ? blank_line + 1 : "";
}

static void the_page_is_current(void **state)
{
    if (!opencl_has_kernel(OP_ADD))
        skip_because("this build has no OpenCL");
    Text page = {.arena = *state};
    const char *rest = copy_prose(&page, (const char *)read_test_file(*state, PAGE_PATH).bytes);
    print_operators(&page, false);
    rest = copy_prose(&page, rest);
    print_runtime_operators(&page);
    rest = copy_prose(&page, rest);
    print_operators(&page, true);
    text_append(&page, rest);
    assert_file_is_current(*state, PAGE_PATH, text_string(&page));
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(the_page_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
