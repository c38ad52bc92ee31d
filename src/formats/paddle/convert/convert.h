/* Taking a Paddle model out of its format. The model must have been analyzed. */
#ifndef REFOLD_FORMATS_PADDLE_CONVERT_CONVERT_H
#define REFOLD_FORMATS_PADDLE_CONVERT_CONVERT_H

#include "formats/paddle/source.h"

/* The program of |model| in Paddle's other format, in the model's arena. Adds to |refused|, once each, the types of the
 * records that it has to leave out. */
Status translate_program(Diag *diag, const Model *model, PaddleProgram *program, Strings *refused);

/* Adds the types of the nodes that were not decoded. */
void list_opaque_types(const Model *model, Strings *types);

/* For the graph of a translated program. Its lists of values are left to the writer, which knows the ways to spell
 * them. */
void forget_value_lists(Graph *graph);

/* Leaves a graph that means the same without anything that only Paddle's files and its predictor need. */
void release_graph(Model *model);

#endif
