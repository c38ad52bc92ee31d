#include "formats/onnx/imports.h"

int64_t onnx_ir_version_for(int64_t opset)
{
    /* Each of these came with a new IR version. */
    static const int64_t first_opsets[] = {10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
    int64_t version = FIRST_IR_WITH_PLAIN_INITIALIZERS;
    for (size_t i = 0; i < COUNT_OF(first_opsets); i++)
        version += opset >= first_opsets[i];
    return version;
}

typedef struct Domains {
    Arena *arena;
    NameMap wanted; /* the foreign domains of the nodes that stay, until they are imported */
} Domains;

static void note_domain(void *context, Node *node)
{
    Domains *domains = context;
    const NodeProto *record = node->op.kind == OP_OPAQUE ? node->source : NULL;
    if (record && !is_standard_domain(record->domain))
        name_map_set(domains->arena, &domains->wanted, record->domain, node);
}

typedef VECTOR(OpsetProto *) Imports;

static void import_wanted(Domains *domains, OpsetProto *const *offered, size_t count, Imports *imports)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = or_empty(offered[i]->domain);
        if (!name_map_get(&domains->wanted, name))
            continue;
        name_map_set(domains->arena, &domains->wanted, name, NULL);
        VECTOR_PUSH(domains->arena, imports, offered[i]);
    }
}

/* A node that came out of a function may be of a domain that only the function imported. */
void onnx_import_opsets(Arena *arena, const Model *model, ModelProto *record)
{
    Opsets opsets = model->target.opsets;
    Domains domains = {arena};
    graph_walk(model->graph, note_domain, &domains);
    Imports imports = {0};
    for (Domain domain = 0; domain < DOMAIN_COUNT; domain++) {
        if (!opsets.of[domain])
            continue;
        OpsetProto *import = new_record(arena, &onnx__operator_set_id_proto__descriptor);
        import->domain = (char *)domain_name(domain);
        import->has_version = true;
        import->version = opsets.of[domain];
        name_map_set(arena, &domains.wanted, import->domain, NULL);
        VECTOR_PUSH(arena, &imports, import);
    }
    import_wanted(&domains, record->opset_import, record->n_opset_import, &imports);
    for (size_t i = 0; i < record->n_functions; i++)
        import_wanted(&domains, record->functions[i]->opset_import, record->functions[i]->n_opset_import, &imports);
    SET_LIST(record, opset_import, imports);
    record->has_ir_version = true;
    record->ir_version = onnx_ir_version_for(opsets.of[DOMAIN_STANDARD]);
}
