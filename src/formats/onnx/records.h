/* The messages of an ONNX file, which the graph keeps as its source records. */
#ifndef REFOLD_FORMATS_ONNX_RECORDS_H
#define REFOLD_FORMATS_ONNX_RECORDS_H

#include <string.h>

#include "base/file.h"
#include "base/map.h"
#include "graph/target.h"
#include "schema/onnx.pb-c.h"

typedef Onnx__AttributeProto AttributeProto;
typedef Onnx__FunctionProto FunctionProto;
typedef Onnx__GraphProto GraphProto;
typedef Onnx__ModelProto ModelProto;
typedef Onnx__NodeProto NodeProto;
typedef Onnx__OperatorSetIdProto OpsetProto;
typedef Onnx__SparseTensorProto SparseTensorProto;
typedef Onnx__StringStringEntryProto EntryProto;
typedef Onnx__TensorProto TensorProto;
typedef Onnx__TensorShapeProto ShapeProto;
typedef Onnx__TensorShapeProto__Dimension DimProto;
typedef Onnx__TypeProto TypeProto;
typedef Onnx__ValueInfoProto ValueInfoProto;

typedef Onnx__AttributeProto__AttributeType AttributeType;
#define ATTRIBUTE_TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

enum {
    NEWEST_OPSET = 29,
    FIRST_IR_WITH_PLAIN_INITIALIZERS = 4, /* before it each is listed as an input too, but cannot be fed */
};

/* Model.source. The other parts of the graph have these:
 *   a graph               its GraphProto, or the FunctionProto for the body of a call
 *   a node                its NodeProto
 *   an input or a result  its ValueInfoProto, if any
 *   a constant            its TensorProto or SparseTensorProto
 *   a literal             its AttributeProto, or the NodeProto for a default */
typedef struct OnnxSource {
    Arena *records; /* holds |record| */
    const ModelProto *record;
    Opsets opsets;
    NameMap functions; /* see functions.h */
    MappedFiles files;
    bool has_external_data;
} OnnxSource;

/* Sets a repeated field of |record| from a vector. */
#define SET_LIST(record, field, vector) ((record)->field = (vector).items, (record)->n_##field = (vector).count)

/* protobuf-c gives NULL for a string that is absent. */
static inline const char *or_empty(const char *string)
{
    return string ? string : "";
}

static inline bool is_standard_domain(const char *domain)
{
    return !domain || !domain[0] || strcmp(domain, "ai.onnx") == 0;
}

static inline const char *domain_name(Domain domain)
{
    static const char *const names[DOMAIN_COUNT] = {[DOMAIN_STANDARD] = "", [DOMAIN_MICROSOFT] = "com.microsoft"};
    return names[domain];
}

static inline bool is_domain(const char *name, Domain domain)
{
    return is_standard_domain(name) ? domain == DOMAIN_STANDARD : strcmp(name, domain_name(domain)) == 0;
}

static inline bool bytes_spell(ProtobufCBinaryData bytes, const char *string)
{
    return bytes.len == strlen(string) && (!bytes.len || memcmp(bytes.data, string, bytes.len) == 0);
}

/* A message with no field set. */
static inline void *new_record(Arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *record = arena_alloc(arena, 1, type->sizeof_message);
    protobuf_c_message_init(type, record);
    return record;
}

/* Shares the fields of |record|. */
static inline void *copy_record(Arena *arena, const void *record)
{
    return arena_copy(arena, record, ((const ProtobufCMessage *)record)->descriptor->sizeof_message);
}

static inline void *copy_or_new_record(Arena *arena, const void *former, const ProtobufCMessageDescriptor *type)
{
    return former ? copy_record(arena, former) : new_record(arena, type);
}

#endif
