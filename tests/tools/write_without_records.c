/* write_without_records IN OUT [IN OUT]...: saves each ONNX model from its decoded graph alone.
 * Prints a line for each: "written", "undecoded" when it has an opaque node, or "failed: " and the error. */
#include <stdio.h>

#include "formats/format.h"
#include "graph/detach.h"
#include "infer/analysis.h"

static void note_opaque(void *found, Node *node)
{
    *(bool *)found |= node->op.kind == OP_OPAQUE || node->op.kind == OP_OPTIONAL_EMPTY;
}

static Status write_model(Arena *arena, Diag *diag, const char *from, const char *to, bool *has_opaque)
{
    Model *model = NULL;
    TRY(model_load(arena, diag, from, (LoadOptions){0}, &model));
    graph_walk(model->graph, note_opaque, has_opaque);
    model_detach(model, NULL);
    Analysis *analysis = analysis_create(arena, model, (AnalysisOptions){0});
    analysis_run(analysis);
    model->dims = analysis->dims;
    StagedModel staged;
    TRY(model_stage(arena, diag, model, to, (Progress){0}, &staged));
    return model_commit(diag, &staged);
}

int main(int count, char **arguments)
{
    for (int i = 1; i + 1 < count; i += 2) {
        Arena *arena = arena_create_root();
        Diag diag;
        bool has_opaque = false;
        if (write_model(arena, &diag, arguments[i], arguments[i + 1], &has_opaque) == STATUS_OK)
            puts("written");
        else if (has_opaque)
            puts("undecoded");
        else
            printf("failed: %s\n", diag.message);
        arena_destroy(arena);
    }
    return 0;
}
