#include "rewrites/run/specialize.h"

#include "graph/clone.h"
#include "rewrites/run/specializer.h"

/* In order. Each starts from a current analysis of a graph without unread nodes. */
static void (*const passes[])(Specializer *s) = {
    inline_decided_branches,
    settle_casts,

    /* Quantized operators */
    pack_dequantized_weights,
    specialize_quantized,
    join_level_tables,

    /* Attention */
    fuse_attention_nodes,
    join_rotations,
    join_spelled_out,

    /* Layout */
    put_channels_last,

    /* What the changes of layout stood between */
    absorb_quantized_epilogues,

    /* Last, since a value with several readers hides patterns from the others */
    merge_repeated_work,
};

const Model *specialize_model(Arena *arena, const Model *model, bool is_on_cpu)
{
    Arena *own = arena_create(arena);
    Specializer s = {
        .model = model_clone(own, model),
        .scratch = arena_create(own),
        .is_on_cpu = is_on_cpu,
        .is_edited = true,
    };
    keep_cached_attention_whole(&s);
    inline_calls(&s);
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        specializer_analyze(&s);
        if (s.never_runs) {
            arena_destroy(own);
            return model;
        }
        passes[i](&s);
        arena_clear(s.scratch);
    }
    specializer_remove_unread(&s);
    return s.model;
}
