/* ONNX models written as text, for tests. They become real ONNX bytes and go through the real loader.
 *
 *   onnx 17 (x: f32[N,3,4], flag: bool[], k: i64[1] = [2]) -> (y, z: f32[N,?])
 *   w = f32[4,4]                                   # an initializer
 *   u, _, v = Split<axis=1>(x)                     # _ is an absent output or operand
 *   t: f32[N,1,4] = MatMul(u, w)                   # with value_info
 *   y = Reshape<allowzero=1>(t, [0,4])
 *   z = If<then_branch=() -> (a) { a = local.Twice<slope=0.5>(y) },
 *          else_branch=() -> (b) { b = com.example.Mystery(y) }>(flag)
 *   function local.Twice<slope>(p) -> (q) { r = LeakyRelu<alpha=@slope>(p)  q = Mul(r, 2.0) }
 *
 * Header     onnx OPSET [ir VERSION] (inputs) -> (outputs). "= constant" gives an input a default.
 * Types      f32[2,N,?]; f32[] is a scalar; f32[*] has no rank; seq(f32[3]). They are optional everywhere.
 * Constants  3 and [0,12] are int64; 0.5, inf and [1.0,2] are f32; true and [true,false] are bool.
 *            i32[2]{1,2} is typed; f32[2,3]{0} is filled; f16{1} is a scalar.
 *            f32[2,3] is seeded random in [-1,1), or 0 to 1 for integers; f32[4]{0.5~1.5} is random in that range.
 *            As an operand, a constant is an initializer of the main graph named c#0, c#1..., or in a function a
 *            Constant node. Write Constant<value=f32[1]{2}>() to get such a node elsewhere.
 * Attributes 1, 0.5 (a float needs its point), [1,2], [0.5], "text" or a bare word, ["a","b"], an element type such
 *            as to=f32, a typed constant, a body (inputs) -> (outputs) { statements }, or @name in a function.
 *            A name alone means 1.
 * Functions  come last. <name> declares an attribute, and <name=value> gives it a default.
 *
 * Foreign domains are imported at version 1. Line ends and ";" are spaces, and "#" after a space starts a comment.
 * A name that holds other characters than letters, digits and _./# goes in double quotes. */
#ifndef REFOLD_TESTS_SUPPORT_ONNX_TEXT_H
#define REFOLD_TESTS_SUPPORT_ONNX_TEXT_H

#include "formats/format.h"
#include "formats/onnx/records.h"

/* The records may be edited before they are packed. All results live in |arena|. */
Status onnx_text_parse(Arena *arena, Diag *diag, const char *text, ModelProto **record);
Status onnx_text_bytes(Arena *arena, Diag *diag, const char *text, const void **bytes, size_t *size);
Status onnx_text_load(Arena *arena, Diag *diag, const char *text, Model **model);

/* These fail the running cmocka test on an error. */
Model *model_from_text(Arena *arena, const char *text);
void onnx_text_write_file(Arena *arena, const char *text, const char *path);
/* Searches bodies too. */
Value *value_named(const Model *model, const char *name);

#endif
