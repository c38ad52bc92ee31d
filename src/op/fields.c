#include "op/fields.h"

// clang-format off
#define CHOICES(Type, ...) static const char *const Type##_spellings[] = {__VA_ARGS__ NULL};
#define CHOICE(enumerator, word) word,
#include "op/defs/all.def"

/* A function for each struct, so that its fields can call it Params. All lie at one place in Op. */
#define PARAMS(member, Type, ...) \
    static const OpField *member##_fields(void) \
    { \
        typedef Type Params; \
        static const OpField fields[] = {__VA_ARGS__ {NULL}}; \
        return fields; \
    }
#define FIELD_AT(name, path, type, spellings) {name, type, offsetof(Op, along) + offsetof(Params, path), spellings},
#define FIELD(CType, name, type, spellings) FIELD_AT(#name, name, type, spellings)
#define WINDOW(window) \
    FIELD_AT("kernel", window.kernel, FIELD_INTS, NULL) \
    FIELD_AT("strides", window.strides, FIELD_INTS, NULL) \
    FIELD_AT("dilations", window.dilations, FIELD_INTS, NULL) \
    FIELD_AT("pads", window.pads, FIELD_INTS, NULL) \
    FIELD_AT("auto_pad", window.auto_pad, FIELD_CHOICE, AutoPad_spellings)
#include "op/defs/all.def"

const OpField *op_fields(OpKind kind)
{
    static const OpField none[] = {{NULL}};
    switch (kind) {
#define OP(kind, name, traits, ...) case OP_##kind: __VA_ARGS__ break;
#define PARAMS(member, Type, ...) PARAMS_OF(member)
#define PARAMS_OF(member) return member##_fields();
#include "op/defs/all.def"
    case OP_COUNT:
        break;
    }
    return none;
}
// clang-format on
