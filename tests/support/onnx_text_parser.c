/* The grammar that onnx_text.h describes, by recursive descent. */
#include "tests/support/onnx_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "formats/onnx/parameters.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/types.h"
#include "formats/protobuf.h"

/* Adds to a repeated field, whose capacity is the next power of two. */
#define APPEND(parser, record, field, item)                                                         \
    do {                                                                                            \
        void *appended_ = (item);                                                                   \
        (record)->field = (void *)make_room(parser, (void **)(record)->field, (record)->n_##field); \
        (record)->field[(record)->n_##field++] = appended_;                                         \
    } while (0)

typedef struct Number {
    DType dtype;
    int64_t integer;
    double real;
} Number;

typedef VECTOR(Number) Numbers;

/* After an error the rest of the text is empty, so that every loop ends. */
typedef struct Parser {
    Arena *arena;
    Diag *diag;
    const char *at;
    bool failed;
    ModelProto *model;
    bool in_function;
    int constant_count;
    Random random;
} Parser;

static void **make_room(Parser *parser, void **items, size_t count)
{
    if (count & (count - 1))
        return items;
    void **grown = ARENA_ARRAY(parser->arena, void *, 2 * count + 1);
    for (size_t i = 0; i < count; i++)
        grown[i] = items[i];
    return grown;
}

static void reject(Parser *parser, const char *wanted)
{
    if (!parser->failed)
        diag_set(parser->diag, "expected %s at \"%.40s\"", wanted, parser->at);
    parser->failed = true;
    parser->at = "";
}

static char peek(Parser *parser)
{
    while (isspace((unsigned char)*parser->at) || *parser->at == ';' || *parser->at == '#')
        parser->at += *parser->at == '#' ? strcspn(parser->at, "\n") : 1;
    return *parser->at;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || (character && strchr("_./#", character));
}

static bool looking_at(Parser *parser, const char *token)
{
    size_t length = strlen(token);
    return peek(parser) && strncmp(parser->at, token, length) == 0 &&
           !(is_name_character(token[0]) && is_name_character(parser->at[length]));
}

static bool accept(Parser *parser, const char *token)
{
    bool found = looking_at(parser, token);
    parser->at += found ? strlen(token) : 0;
    return found;
}

static void expect(Parser *parser, const char *token)
{
    if (!accept(parser, token))
        reject(parser, token);
}

/* Whether another item of a list comes before |closer|. */
static bool next_item(Parser *parser, const char *closer)
{
    accept(parser, ",");
    if (!peek(parser))
        reject(parser, closer);
    return !parser->failed && !accept(parser, closer);
}

static char *parse_name(Parser *parser)
{
    if (accept(parser, "_"))
        return "";
    bool quoted = accept(parser, "\"");
    size_t length = quoted ? strcspn(parser->at, "\"") : 0;
    while (!quoted && is_name_character(parser->at[length]))
        length++;
    char *name = arena_printf(parser->arena, "%.*s", (int)length, parser->at);
    parser->at += length;
    if (quoted)
        expect(parser, "\"");
    else if (!length)
        reject(parser, "a name");
    return name;
}

static bool at_number(Parser *parser)
{
    return isdigit((unsigned char)peek(parser)) || peek(parser) == '-' || looking_at(parser, "inf") ||
           looking_at(parser, "nan") || looking_at(parser, "true") || looking_at(parser, "false");
}

static Number parse_number(Parser *parser)
{
    if (accept(parser, "true"))
        return (Number){DTYPE_BOOL, 1, 1};
    if (accept(parser, "false"))
        return (Number){DTYPE_BOOL, 0, 0};
    char *integer_end = NULL;
    char *real_end = NULL;
    Number number = {.integer = strtoll(parser->at, &integer_end, 10), .real = strtod(parser->at, &real_end)};
    number.dtype = real_end > integer_end ? DTYPE_F32 : DTYPE_I64;
    if (real_end == parser->at)
        reject(parser, "a number");
    else
        parser->at = real_end;
    return number;
}

/* Does not consume it. */
static DType peek_dtype(Parser *parser)
{
    for (DType dtype = DTYPE_F32; dtype < DTYPE_COUNT; dtype++)
        if (looking_at(parser, dtype_name(dtype)))
            return dtype;
    return DTYPE_UNKNOWN;
}

static Declared parse_type(Parser *parser)
{
    if (accept(parser, "seq")) {
        expect(parser, "(");
        Declared item = parse_type(parser);
        expect(parser, ")");
        item.kind = TYPE_SEQUENCE;
        return item;
    }
    Declared type = {.kind = TYPE_TENSOR, .dtype = peek_dtype(parser)};
    expect(parser, type.dtype ? dtype_name(type.dtype) : "an element type");
    VECTOR(DeclaredDim) dims = {0};
    if (accept(parser, "[")) {
        type.ranked = !accept(parser, "*");
        while (next_item(parser, "]")) {
            DeclaredDim dim = {.size = at_number(parser) ? parse_number(parser).integer : -1};
            if (dim.size < 0 && !accept(parser, "?") && peek(parser) != ',' && peek(parser) != ']')
                dim.name = parse_name(parser);
            VECTOR_PUSH(parser->arena, &dims, dim);
        }
    }
    type.dims = dims.items;
    type.rank = (int)dims.count;
    return type;
}

static bool at_typed_constant(Parser *parser)
{
    DType dtype = peek_dtype(parser);
    const char *after = parser->at + (dtype ? strlen(dtype_name(dtype)) : 0);
    return dtype && (*after == '[' || *after == '{');
}

static bool at_constant(Parser *parser)
{
    return at_number(parser) || peek(parser) == '[' || at_typed_constant(parser);
}

static void set_element(const Tensor *tensor, int64_t index, Number number)
{
    if (number.dtype == DTYPE_F32)
        tensor_set_float(tensor, index, number.real);
    else
        tensor_set_int(tensor, index, number.integer);
}

static Number draw(Parser *parser, DType dtype, Number low, Number high)
{
    if (dtype_is_float(dtype))
        return (Number){DTYPE_F32, .real = low.real + (high.real - low.real) * random_unit(&parser->random)};
    return (Number){DTYPE_I64, .integer = random_between(&parser->random, low.integer, high.integer)};
}

static Tensor parse_typed_constant(Parser *parser)
{
    Declared type = parse_type(parser);
    int64_t dims[MAX_RANK] = {0};
    size_t size = 0;
    for (int i = 0; i < type.rank && i < MAX_RANK; i++)
        dims[i] = type.dims[i].size;
    if (type.rank > MAX_RANK || !dtype_is_computable(type.dtype) ||
        !tensor_checked_size(type.dtype, dims, type.rank, &size)) {
        reject(parser, "a computable type with fixed dims");
        return tensor_allocate(parser->arena, DTYPE_F32, &(int64_t){0}, 1);
    }
    Tensor tensor = tensor_allocate(parser->arena, type.dtype, dims, type.rank);
    Numbers numbers = {0};
    bool is_random = !accept(parser, "{");
    for (bool is_listed = !is_random; is_listed && next_item(parser, "}");) {
        VECTOR_PUSH(parser->arena, &numbers, parse_number(parser));
        is_random |= accept(parser, "~");
    }
    Number low = numbers.count == 2 ? numbers.items[0] : (Number){.integer = 0, .real = -1};
    Number high = numbers.count == 2 ? numbers.items[1] : (Number){.integer = 1, .real = 1};
    if (!is_random && numbers.count != 1 && (int64_t)numbers.count != tensor_count(&tensor))
        reject(parser, "one element, or as many as the dims say,");
    for (int64_t i = 0; i < tensor_count(&tensor) && !parser->failed && (is_random || numbers.count); i++)
        set_element(&tensor, i,
                    is_random ? draw(parser, type.dtype, low, high) : numbers.items[numbers.count == 1 ? 0 : i]);
    return tensor;
}

static Tensor parse_untyped_constant(Parser *parser)
{
    Numbers numbers = {0};
    bool is_list = accept(parser, "[");
    while (is_list ? next_item(parser, "]") : !numbers.count)
        VECTOR_PUSH(parser->arena, &numbers, parse_number(parser));
    DType dtype = DTYPE_I64;
    for (size_t i = 0; i < numbers.count; i++)
        dtype = numbers.items[i].dtype == DTYPE_I64 ? dtype : numbers.items[i].dtype;
    Tensor tensor = tensor_allocate(parser->arena, dtype, &(int64_t){(int64_t)numbers.count}, is_list);
    for (size_t i = 0; i < numbers.count; i++)
        set_element(&tensor, (int64_t)i, numbers.items[i]);
    return tensor;
}

static TensorProto *parse_constant(Parser *parser, const char *name)
{
    Tensor tensor = at_typed_constant(parser) ? parse_typed_constant(parser) : parse_untyped_constant(parser);
    return onnx_write_tensor(parser->arena, name, arena_copy(parser->arena, &tensor, sizeof tensor));
}

static ValueInfoProto *parse_value_info(Parser *parser)
{
    ValueInfoProto *info = new_record(parser->arena, &onnx__value_info_proto__descriptor);
    info->name = parse_name(parser);
    if (accept(parser, ":")) {
        Declared type = parse_type(parser);
        info->type = onnx_write_type(parser->arena, &type, NULL);
    }
    return info;
}

static AttributeProto *tensor_attribute(Parser *parser, const char *name, TensorProto *tensor)
{
    AttributeProto *attribute = onnx_new_attribute(parser->arena, name, ATTRIBUTE_TYPE(TENSOR));
    attribute->t = tensor;
    return attribute;
}

static void add_constant(Parser *parser, GraphProto *graph, TensorProto *tensor)
{
    if (parser->in_function) {
        NodeProto *node = new_record(parser->arena, &onnx__node_proto__descriptor);
        node->op_type = "Constant";
        APPEND(parser, node, output, tensor->name);
        APPEND(parser, node, attribute, tensor_attribute(parser, "value", tensor));
        APPEND(parser, graph, node, node);
        return;
    }
    APPEND(parser, graph, initializer, tensor);
    if (parser->model->ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS) {
        ValueInfoProto *input = new_record(parser->arena, &onnx__value_info_proto__descriptor);
        input->name = tensor->name;
        input->type = onnx_write_type(
            parser->arena, onnx_declare_tensor(parser->arena, (DType)tensor->data_type, tensor->dims, tensor->n_dims),
            NULL);
        APPEND(parser, graph, input, input);
    }
}

static void parse_signature(Parser *parser, GraphProto *graph)
{
    expect(parser, "(");
    while (next_item(parser, ")")) {
        APPEND(parser, graph, input, parse_value_info(parser));
        if (accept(parser, "="))
            APPEND(parser, graph, initializer, parse_constant(parser, graph->input[graph->n_input - 1]->name));
    }
    expect(parser, "->");
    expect(parser, "(");
    while (next_item(parser, ")"))
        APPEND(parser, graph, output, parse_value_info(parser));
}

static GraphProto *new_graph(Parser *parser)
{
    GraphProto *graph = new_record(parser->arena, &onnx__graph_proto__descriptor);
    graph->name = "graph";
    return graph;
}

static void parse_statement(Parser *parser, GraphProto *graph);

static GraphProto *parse_body(Parser *parser)
{
    GraphProto *graph = new_graph(parser);
    parse_signature(parser, graph);
    expect(parser, "{");
    while (next_item(parser, "}"))
        parse_statement(parser, graph);
    return graph;
}

static AttributeProto *parse_strings(Parser *parser, const char *name)
{
    VECTOR(ProtobufCBinaryData) strings = {0};
    while (next_item(parser, "]")) {
        char *string = parse_name(parser);
        VECTOR_PUSH(parser->arena, &strings, (ProtobufCBinaryData){strlen(string), (uint8_t *)string});
    }
    AttributeProto *attribute = onnx_new_attribute(parser->arena, name, ATTRIBUTE_TYPE(STRINGS));
    attribute->strings = strings.items;
    attribute->n_strings = strings.count;
    return attribute;
}

static AttributeProto *parse_numbers(Parser *parser, const char *name)
{
    Tensor numbers = parse_untyped_constant(parser);
    bool is_float = numbers.dtype == DTYPE_F32;
    if (parser->failed || !numbers.rank)
        return is_float ? onnx_float_attribute(parser->arena, name, (float)tensor_get_float(&numbers, 0))
                        : onnx_int_attribute(parser->arena, name, parser->failed ? 0 : tensor_get_int(&numbers, 0));
    AttributeProto *attribute =
        onnx_new_attribute(parser->arena, name, is_float ? ATTRIBUTE_TYPE(FLOATS) : ATTRIBUTE_TYPE(INTS));
    attribute->floats = numbers.data;
    attribute->ints = numbers.data;
    *(is_float ? &attribute->n_floats : &attribute->n_ints) =
        tensor_bytes(&numbers) / (is_float ? sizeof(float) : sizeof(int64_t));
    return attribute;
}

static AttributeProto *parse_attribute_value(Parser *parser, const char *name)
{
    if (accept(parser, "@")) {
        AttributeProto *attribute = onnx_new_attribute(parser->arena, name, ATTRIBUTE_TYPE(UNDEFINED));
        attribute->ref_attr_name = parse_name(parser);
        return attribute;
    }
    if (peek(parser) == '(') {
        AttributeProto *attribute = onnx_new_attribute(parser->arena, name, ATTRIBUTE_TYPE(GRAPH));
        attribute->g = parse_body(parser);
        return attribute;
    }
    if (at_typed_constant(parser))
        return tensor_attribute(parser, name, parse_constant(parser, NULL));
    if (looking_at(parser, "[\"") && accept(parser, "["))
        return parse_strings(parser, name);
    if (at_constant(parser))
        return parse_numbers(parser, name);
    DType dtype = peek_dtype(parser);
    const char *word = parse_name(parser);
    return dtype ? onnx_int_attribute(parser->arena, name, dtype) : onnx_string_attribute(parser->arena, name, word);
}

static void import_domain(Parser *parser, char *domain, int64_t version)
{
    for (size_t i = 0; i < parser->model->n_opset_import; i++)
        if (strcmp(parser->model->opset_import[i]->domain, domain) == 0)
            return;
    OpsetProto *import = new_record(parser->arena, &onnx__operator_set_id_proto__descriptor);
    import->domain = domain;
    import->has_version = true;
    import->version = version;
    APPEND(parser, parser->model, opset_import, import);
}

/* Returns the part after the last dot. */
static char *parse_qualified_name(Parser *parser, char **domain)
{
    char *name = parse_name(parser);
    char *dot = strrchr(name, '.');
    if (!dot)
        return name;
    *dot = '\0';
    *domain = name;
    import_domain(parser, name, 1);
    return dot + 1;
}

static char *parse_operand(Parser *parser, GraphProto *graph)
{
    if (!at_constant(parser))
        return parse_name(parser);
    char *name = arena_printf(parser->arena, "c#%d", parser->constant_count++);
    add_constant(parser, parser->in_function ? graph : parser->model->graph, parse_constant(parser, name));
    return name;
}

static void parse_statement(Parser *parser, GraphProto *graph)
{
    NodeProto *node = new_record(parser->arena, &onnx__node_proto__descriptor);
    do {
        ValueInfoProto *output = parse_value_info(parser);
        APPEND(parser, node, output, output->name);
        if (output->type)
            APPEND(parser, graph, value_info, output);
    } while (accept(parser, ","));
    expect(parser, "=");
    if (at_constant(parser)) {
        add_constant(parser, graph, parse_constant(parser, node->output[0]));
        return;
    }
    node->op_type = parse_qualified_name(parser, &node->domain);
    for (bool has_attributes = accept(parser, "<"); has_attributes && next_item(parser, ">");) {
        const char *name = parse_name(parser);
        APPEND(parser, node, attribute,
               accept(parser, "=") ? parse_attribute_value(parser, name) : onnx_int_attribute(parser->arena, name, 1));
    }
    expect(parser, "(");
    while (next_item(parser, ")"))
        APPEND(parser, node, input, parse_operand(parser, graph));
    APPEND(parser, graph, node, node);
}

static FunctionProto *parse_function(Parser *parser)
{
    FunctionProto *function = new_record(parser->arena, &onnx__function_proto__descriptor);
    parser->in_function = true;
    function->name = parse_qualified_name(parser, &function->domain);
    for (bool has_attributes = accept(parser, "<"); has_attributes && next_item(parser, ">");) {
        char *name = parse_name(parser);
        if (accept(parser, "="))
            APPEND(parser, function, attribute_proto, parse_attribute_value(parser, name));
        else
            APPEND(parser, function, attribute, name);
    }
    const GraphProto *body = parse_body(parser);
    function->node = body->node;
    function->n_node = body->n_node;
    for (size_t i = 0; i < body->n_input; i++)
        APPEND(parser, function, input, body->input[i]->name);
    for (size_t i = 0; i < body->n_output; i++)
        APPEND(parser, function, output, body->output[i]->name);
    return function;
}

Status onnx_text_parse(Arena *arena, Diag *diag, const char *text, ModelProto **record)
{
    ModelProto *model = new_record(arena, &onnx__model_proto__descriptor);
    Parser parser = {.arena = arena, .diag = diag, .at = text, .model = model, .random = {1}};
    expect(&parser, "onnx");
    import_domain(&parser, "", parse_number(&parser).integer);
    model->has_ir_version = true;
    model->ir_version = accept(&parser, "ir") ? parse_number(&parser).integer : 10;
    model->graph = new_graph(&parser);
    parse_signature(&parser, model->graph);
    while (peek(&parser) && !looking_at(&parser, "function"))
        parse_statement(&parser, model->graph);
    while (peek(&parser)) {
        expect(&parser, "function");
        APPEND(&parser, model, functions, parse_function(&parser));
    }
    for (size_t i = 0; i < model->n_functions; i++) {
        model->functions[i]->opset_import = model->opset_import;
        model->functions[i]->n_opset_import = model->n_opset_import;
    }
    *record = model;
    return parser.failed ? STATUS_BAD_USAGE : STATUS_OK;
}
