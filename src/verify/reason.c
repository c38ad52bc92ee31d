#include "verify/reason.h"

#include <inttypes.h>

enum {
    MAX_NAMED_TYPES = 2
};

static void add_line(Arena *arena, VerifyResult *result, const char *line)
{
    VECTOR_PUSH(arena, &result->reason_lines, line);
    result->reason = result->reason ? arena_printf(arena, "%s; %s", result->reason, line) : line;
}

const char *advise_on_refusal(Arena *arena, const Value *stand_in)
{
    if (!stand_in)
        return "give sizes that it accepts with --test-shape, or data with --input";
    return arena_printf(arena,
                        "declare the type and shape of '%s' in the model, since the stand-in for %s had to guess",
                        stand_in->name, stand_in->producer->type);
}

static const char *name_stand_ins(Arena *arena, const Strings *types)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < types->count && i < MAX_NAMED_TYPES; i++)
        text_printf(&text, "%s%s", i ? ", " : "stand-ins replaced ", types->items[i]);
    if (types->count > MAX_NAMED_TYPES)
        text_printf(&text, " and %zu more", types->count - MAX_NAMED_TYPES);
    return text_string(&text);
}

void explain_partial(const Comparer *comparer, Coverage coverage)
{
    Arena *arena = comparer->result_arena;
    VerifyResult *result = comparer->result;
    const Node *end = comparer->accepts_prefix ? comparer->refusal.node : NULL;
    if (result->stand_ins.count)
        add_line(arena, result, name_stand_ins(arena, &result->stand_ins));
    if (end) {
        add_line(arena, result,
                 arena_printf(arena, "the models were compared only until the first failed, at %s '%s'", end->type,
                              node_label(end)));
        add_line(arena, result, advise_on_refusal(arena, comparer->refusal.stand_in));
    } else if (coverage.missed) {
        add_line(arena, result,
                 arena_printf(arena, "%" PRId64 " changed node%s never ran, such as %s '%s'", coverage.missed,
                              coverage.missed == 1 ? "" : "s", coverage.first_missed->type,
                              node_label(coverage.first_missed)));
        add_line(arena, result, "data that gets there can be given with --input");
    } else if (result->stand_ins.count) {
        add_line(arena, result, "the rest agreed; to cover those too, compare the two files in your runtime");
    }
}

void explain_unverified(Arena *arena, const VerifyOptions *options, const char *cause, const char *advice,
                        VerifyResult *result)
{
    add_line(arena, result, arena_strdup(arena, cause));
    if (advice)
        add_line(arena, result, advice);
    if (options->passes && options->passes->fired.count)
        add_line(arena, result, "--no-verify saves without running");
}
