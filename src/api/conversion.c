#include "api/conversion.h"

#include <string.h>

#include "api/model.h"
#include "api/requests.h"
#include "formats/format.h"
#include "infer/analysis.h"

enum {
    USUAL_OPSET = 17 /* the first with LayerNormalization, and one that most runtimes take */
};

static Status analyze_and_convert(const Call *call, const Format *format, Model **model)
{
    AnalysisOptions options = {.strict = call->options->strict, .learn_facts = true};
    Analysis *analysis = analysis_create(arena_create((*model)->arena), *model, options);
    analysis_run(analysis);
    (*model)->dims = analysis->dims;
    return model_convert(call->diag, format, model);
}

Status conversion_begin(const Call *call, Model **model, int *opset)
{
    const Format *format = format_to_write(*model, call->path);
    if (format == (*model)->target.format)
        return STATUS_OK;
    if (format->newest_opset) {
        *opset = *opset ? *opset : USUAL_OPSET;
        return analyze_and_convert(call, format, model);
    }
    if (call->options->dynamic_batch)
        return FAIL(call->diag, STATUS_BAD_USAGE,
                    "--dynamic-batch cannot go with a change between Paddle's formats; do one and then the other");
    /* What is translated is the program as it is stored, so the interface is edited afterwards. */
    TRY(handle_read(call, call->model, model));
    call->model->is_spent = true;
    TRY(analyze_and_convert(call, format, model));
    return requests_change_interface(call, *model);
}

void conversion_finish(const Call *call, const Model *model)
{
    call->report->passes.converted |= strcmp(call->report->first.format, model->target.format->name) != 0;
    const Values *inputs = &model->graph->inputs;
    for (size_t i = 0; i < inputs->count && model->target.format != model->read_as.format; i++) {
        const Declared *declared = inputs->items[i]->declared;
        for (int axis = 0; axis < declared->rank; axis++) {
            if (!declared->dims[axis].hint)
                continue;
            VECTOR_PUSH(call->results, &call->report->passes.fitting_notes,
                        arena_printf(call->results,
                                     "Paddle does not enforce the sizes that '%s' declares, so they stay dynamic; "
                                     "--input-shape fixes them",
                                     inputs->items[i]->name));
            return;
        }
    }
}
