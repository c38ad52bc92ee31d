/* protobuf-c, made safe for strangers' files and cheap for large ones. */
#ifndef REFOLD_FORMATS_PROTOBUF_H
#define REFOLD_FORMATS_PROTOBUF_H

#include <protobuf-c/protobuf-c.h>

#include "base/staging.h"

/* What protobuf readers accept in one message. */
#define PROTOBUF_MAX_BYTES ((size_t)INT32_MAX)

/* Parses |bytes| into a message that lives in |arena|. An error gives the cause and the offset.
 *
 * Fields of type bytes, and packed float and double fields, are not copied: they point into |bytes|, so they are
 * read-only and perhaps unaligned. Strings that hold a NUL, single messages that occur twice and very deep nesting are
 * refused, since protobuf-c would mishandle them. */
Status protobuf_unpack(Arena *arena, Diag *diag, const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                       ProtobufCMessage **message);

/* Both give STATUS_LIMIT for a message above PROTOBUF_MAX_BYTES. A failed write shows when |file| is closed. */
Status protobuf_pack(Arena *arena, Diag *diag, const ProtobufCMessage *message, const void **bytes, size_t *size);
Status protobuf_write(Diag *diag, const ProtobufCMessage *message, StagedFile *file);

/* Returns the values of a field, whether it is single or repeated. An absent single one is there, but zeroed. */
void *protobuf_field_items(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, size_t *count);

/* For a repeated field. */
void protobuf_set_items(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, void *items, size_t count);

/* Calls |visit| for |root| and each message within it, outer ones first. */
void protobuf_walk(ProtobufCMessage *root, void (*visit)(void *context, ProtobufCMessage *message), void *context);

/* Offers |root| and each message within it to |replace|, which returns it or another to take its place. Nothing is
 * changed: the result shares all but the messages that lead to a replaced one. */
ProtobufCMessage *protobuf_replace(Arena *arena, const ProtobufCMessage *root,
                                   ProtobufCMessage *(*replace)(void *context, ProtobufCMessage *message),
                                   void *context);

#endif
