#include "graph/print.h"

#include <inttypes.h>

#include "base/map.h"

enum {
    MAX_SHOWN_ELEMENTS = MAX_RANK,
    INDENT = 2,
    SIGNIFICANT_DIGITS = 6,
    EXACT_F32_DIGITS = 9,
    EXACT_F64_DIGITS = 17,
};

typedef struct Printer {
    Text *text;
    PrintOptions options;
    /* For the canonical form, by value id: 0 before a value first appears, and KEEPS_NAME for the interface. */
    uint32_t *numbers;
    uint32_t last_number;
} Printer;

#define KEEPS_NAME UINT32_MAX

static void print_element(const Printer *printer, const Tensor *tensor, int64_t index)
{
    if (dtype_is_float(tensor->dtype)) {
        int exact = tensor->dtype == DTYPE_F64 ? EXACT_F64_DIGITS : EXACT_F32_DIGITS;
        int digits = printer->options.canonical ? exact : SIGNIFICANT_DIGITS;
        text_printf(printer->text, "%.*g", digits, tensor_get_float(tensor, index));
    } else if (dtype_is_unsigned(tensor->dtype)) {
        text_printf(printer->text, "%" PRIu64, (uint64_t)tensor_get_int(tensor, index));
    } else {
        text_printf(printer->text, "%" PRId64, tensor_get_int(tensor, index));
    }
}

static void print_elements(const Printer *printer, const Tensor *tensor, const char *open, const char *close)
{
    text_append(printer->text, open);
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        text_append(printer->text, i ? "," : "");
        print_element(printer, tensor, i);
    }
    text_append(printer->text, close);
}

/* Axes, indices and shapes are bare, as "0" and "[0,12]". All else has its type, as "f32[2]{0.5,1}". */
static void print_small_constant(const Printer *printer, const Tensor *tensor)
{
    if (tensor->dtype == DTYPE_I64 && tensor->rank <= 1) {
        print_elements(printer, tensor, tensor->rank ? "[" : "", tensor->rank ? "]" : "");
        return;
    }
    tensor_print_type(printer->text, tensor);
    print_elements(printer, tensor, "{", "}");
}

static void print_name(Printer *printer, const Value *value)
{
    uint32_t *number = printer->numbers ? &printer->numbers[value->id] : NULL;
    if (!number || *number == KEEPS_NAME) {
        text_append_escaped(printer->text, value->name ? value->name : "literal");
        return;
    }
    if (!*number)
        *number = ++printer->last_number;
    text_printf(printer->text, "%%%" PRIu32, *number);
}

static void print_large_constant(Printer *printer, const Value *value)
{
    const Tensor *tensor = value->constant;
    if (printer->options.canonical) {
        tensor_print_type(printer->text, tensor);
        text_printf(printer->text, "#%016" PRIx64, hash_bytes(0, tensor->data, tensor_bytes(tensor)));
        return;
    }
    print_name(printer, value);
    if (printer->options.dims) {
        text_append(printer->text, ": ");
        tensor_print_type(printer->text, tensor);
    }
}

static void print_operand(Printer *printer, const Value *value)
{
    if (!value)
        text_append(printer->text, "_");
    else if (!value->constant)
        print_name(printer, value);
    else if (dtype_is_computable(value->constant->dtype) && tensor_count(value->constant) <= MAX_SHOWN_ELEMENTS)
        print_small_constant(printer, value->constant);
    else
        print_large_constant(printer, value);
}

static void print_operands(Printer *printer, const Node *node)
{
    int count = node->input_count;
    while (count && !node_input(node, count - 1))
        count--;
    for (int i = 0; i < count; i++) {
        text_append(printer->text, i ? ", " : "");
        print_operand(printer, node_input(node, i));
    }
}

/* The names of dims come from the model, so the meta is escaped too. */
static void print_meta(const Printer *printer, const Meta *meta)
{
    Text spelled = {.arena = arena_create(printer->text->arena)};
    meta_print(&spelled, printer->options.dims, meta);
    text_append(printer->text, ": ");
    text_append_escaped(printer->text, text_string(&spelled));
    arena_destroy(spelled.arena);
}

static void print_definitions(Printer *printer, Value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        text_append(printer->text, i ? ", " : "");
        if (!values[i]) {
            text_append(printer->text, "_");
            continue;
        }
        print_name(printer, values[i]);
        if (printer->options.dims)
            print_meta(printer, &values[i]->meta);
    }
}

static void print_operator(const Printer *printer, const Node *node)
{
    bool has_canonical_name = node->op.kind != OP_OPAQUE && node->op.kind != OP_CALL;
    Text spelled = {.arena = arena_create(printer->text->arena)};
    text_append(&spelled, printer->options.canonical && has_canonical_name ? op_name(node->op.kind) : node->type);
    if (printer->options.defaults)
        op_print_params(&spelled, &node->op, (Op[]){printer->options.defaults(node->op.kind)});
    else
        op_print_params(&spelled, &node->op, NULL);
    text_append_escaped(printer->text, text_string(&spelled));
    arena_destroy(spelled.arena);
}

static void print_node(Printer *printer, const Node *node)
{
    print_definitions(printer, node->outputs, (size_t)node->output_count);
    text_append(printer->text, node->output_count ? " = " : "");
    print_operator(printer, node);
    text_append(printer->text, "(");
    print_operands(printer, node);
    text_append(printer->text, ")");
}

static void print_indent(const Printer *printer, int depth)
{
    text_printf(printer->text, "%*s", depth * INDENT, "");
}

static void print_graph(Printer *printer, const Graph *graph, int depth)
{
    FOR_EACH_NODE (node, graph) {
        const Value *output = node_output(node, 0);
        if (node->op.kind == OP_CONSTANT && output && output->constant)
            continue;
        print_indent(printer, depth);
        print_node(printer, node);
        text_append(printer->text, "\n");
        for (int i = 0; i < node->body_count; i++) {
            const Graph *body = node->bodies[i];
            print_indent(printer, depth + 1);
            text_append(printer->text, "body(");
            print_definitions(printer, body->inputs.items, body->inputs.count);
            text_append(printer->text, "):\n");
            print_graph(printer, body, depth + 2);
        }
    }
    print_indent(printer, depth);
    text_append(printer->text, "return ");
    print_operands(printer, graph->result);
    text_append(printer->text, "\n");
}

void graph_print(Text *text, const Graph *graph, PrintOptions options)
{
    Arena *scratch = arena_create(text->arena);
    Printer printer = {.text = text, .options = options};
    if (options.canonical) {
        printer.numbers = ARENA_ARRAY(scratch, uint32_t, graph->model->value_count);
        for (size_t i = 0; i < graph->inputs.count; i++)
            printer.numbers[graph->inputs.items[i]->id] = KEEPS_NAME;
        for (int i = 0; i < graph_output_count(graph); i++)
            printer.numbers[graph_output(graph, i)->id] = KEEPS_NAME;
    }
    print_graph(&printer, graph, 0);
    arena_destroy(scratch);
}
