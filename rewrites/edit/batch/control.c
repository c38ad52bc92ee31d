/* The batch at the inputs and outputs of graphs, and through If and Loop. All samples must take the same path. */
#include "rewrites/edit/batch/mapping.h"
#include "rewrites/shared/rewiring.h"

void map_input(Mapping *m, Value *input, Place place)
{
    Value *old = graph_add_literal(input->graph, NULL);
    old->kind = VALUE_INPUT;
    old->name = input->name;
    old->meta = input->meta;
    old->overwritten = input->overwritten;
    redirect_readers(input, old);
    Shape shape = old_shape(m, old);
    Shape grown = new_shape(m, &shape, place);
    const Batched *batched = batched_at(m, with_shape(m, input, &grown), &shape, place, NULL);
    mapped_value(m, input)->varies = false;
    mapped_value(m, old)->batched = batched;
    offer_sizes(m, input);
}

static bool fits_place(Mapping *m, const Value *value, Place place)
{
    Shape shape = old_shape(m, value);
    if (!has_shape(value) || place.axis >= shape.rank || shape.rank >= MAX_RANK)
        return false;
    Place same;
    return place.axis == STACKED || place_at_axis(m, &shape, elements_before(m, &shape, place), place.axis, &same);
}

/* The node that only gives |output| its name, as a format may want one to; or NULL. */
static Node *carrier_of(const Graph *graph, const Value *output)
{
    Node *node = output->producer;
    return node && node->graph == graph && node->op.kind == OP_IDENTITY && node->source ? node : NULL;
}

bool map_output(Mapping *m, Graph *graph, int index, Place place)
{
    Value *old = graph_output(graph, index);
    Node *carrier = carrier_of(graph, old);
    Shape shape = old_shape(m, old);
    m->node = graph->result;
    Value *value = fits_place(m, old, place)
                       ? value_with_batch(m, carrier ? node_input(carrier, 0) : old, &shape, place)
                       : refuse_batch(m, NO_PLACE_IN_RESULT);
    if (value && carrier) {
        Node *successor = put_successor(m, carrier, carrier->op, &value, 1, true);
        value = successor ? successor->outputs[0] : NULL;
        if (successor)
            take_over_node(successor, carrier);
    } else if (graph->owner || old->kind != VALUE_INPUT) { /* an input that the model gives back has that name itself */
        value = put_node(m, PLAIN(OP_IDENTITY), OPERANDS(value));
    }
    if (!value) {
        m->refused = graph->owner || !old->producer ? graph->owner : old->producer;
        return false;
    }
    if (old->kind == VALUE_RESULT && old->graph == graph)
        take_over_value(m, value, old);
    node_set_input(graph->result, index, value);
    return true;
}

/* A place that means the same for every shape that |value| may have, and that needs no copy if there is one. */
static Place lasting_place(Mapping *m, const Value *value)
{
    const Batched *batched = batched_of(m, value);
    Shape shape = old_shape(m, value);
    Place place;
    if (batched && find_place(m, &shape, batched->before, &place) && dim_is_constant(place.outer) &&
        (is_shrinking(m) || is_one(m, place.outer)))
        return place;
    for (int axis = 0; axis < shape.rank; axis++)
        if (same_dim(m, shape.dims[axis], m->from))
            return (Place){axis, DIM_ONE};
    return (Place){is_shrinking(m) || shape.rank ? 0 : STACKED, DIM_ONE};
}

/* Gives |node| a new output, which holds the old one with the batch at |place|. */
static bool renew_output(Mapping *m, Node *node, int index, Place place)
{
    Value *old = node->outputs[index];
    m->node = node;
    if (!old || old->use_count == 0)
        return true;
    if (!fits_place(m, old, place) || old->overwritten)
        return refuse_batch(m, NO_PLACE_IN_RESULT);
    Value *value = node_add_output(node, index, fitting_new_name(m->fitting));
    value->meta.dtype = old->meta.dtype;
    inherit_name(m, value, old);
    Shape shape = old_shape(m, old);
    Shape grown = new_shape(m, &shape, place);
    const Batched *batched = batched_at(m, with_shape(m, value, &grown), &shape, place, NULL);
    mapped_value(m, old)->batched = batched;
    return true;
}

static void offer_outputs(Mapping *m, Node *node)
{
    m->node = node->next;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !value_varies(m, node->outputs[i]))
            offer_sizes(m, node->outputs[i]);
}

/* Opens the body's scope and learns its facts again. The second pass applies those that came late. */
static void enter_body(Mapping *m, Graph *body, const Value *condition, int64_t truth)
{
    dim_scope_enter(m->dims);
    if (condition && condition->meta.contents && meta_constant_count(&condition->meta) == 1)
        dim_assume_equal(m->dims, condition->meta.contents[0], dim_constant(truth));
    for (int pass = 0; pass < 2; pass++)
        FOR_EACH_NODE (node, body)
            analysis_infer_node(m->analysis, node);
}

/* The branch that is mapped first chooses the places. */
static bool map_branch(Mapping *m, Node *node, int branch, Place *places, bool chooses)
{
    Graph *body = node->bodies[branch];
    enter_body(m, body, node_input(node, IF_CONDITION), branch == 0);
    bool mapped_all = map_nodes(m, body);
    for (int i = 0; mapped_all && i < node->output_count; i++) {
        if (!value_varies(m, node->outputs[i]) && !value_varies(m, graph_output(body, i)))
            continue;
        if (chooses)
            places[i] = lasting_place(m, graph_output(body, i));
        mapped_all = map_output(m, body, i, places[i]);
    }
    dim_scope_leave(m->dims);
    return mapped_all;
}

bool map_if(Mapping *m, Node *node)
{
    if (value_varies(m, node_input(node, IF_CONDITION)))
        return refuse_batch(m, "its branch depends on each sample's data");
    if (node->body_count != 2 || graph_output_count(node->bodies[0]) < node->output_count ||
        graph_output_count(node->bodies[1]) < node->output_count)
        return refuse_batch(m, "its branches do not give its outputs");
    Place *places = ARENA_ARRAY(m->arena, Place, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        places[i].outer = DIM_ONE;
    /* A branch whose result has the batch knows best where that belongs. */
    int first = node->output_count > 0 && !value_varies(m, graph_output(node->bodies[0], 0)) ? 1 : 0;
    if (!map_branch(m, node, first, places, true) || !map_branch(m, node, 1 - first, places, false))
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (value_varies(m, node->outputs[i]) && !renew_output(m, node, i, places[i]))
            return false;
    offer_outputs(m, node);
    return true;
}

/* Sets the place of each carried value that varies, and NO_AXIS for all other outputs. */
static bool map_initial_values(Mapping *m, Node *node, Place *places)
{
    for (int i = 0; i < node->output_count; i++) {
        places[i].axis = NO_AXIS;
        if (i >= loop_carried_count(node) || !value_varies(m, node->bodies[0]->inputs.items[LOOP_CARRIED + i]))
            continue;
        Value *initial = node_input(node, LOOP_CARRIED + i);
        if (initial->meta.kind == TYPE_SEQUENCE)
            return refuse_batch(m, "the batch cannot be followed through a sequence that it carries");
        Shape shape = old_shape(m, initial);
        places[i] = lasting_place(m, initial);
        if (!fits_place(m, initial, places[i]) ||
            !fits_place(m, node->bodies[0]->inputs.items[LOOP_CARRIED + i], places[i]))
            return refuse_batch(m, "the batch has no single place in a value that it carries");
        initial = value_with_batch(m, initial, &shape, places[i]);
        if (!initial)
            return false;
        node_set_input(node, LOOP_CARRIED + i, initial);
    }
    return true;
}

static bool map_loop_body(Mapping *m, Node *node, Place *places)
{
    Graph *body = node->bodies[0];
    m->node = body->first;
    for (int i = 0; i < loop_carried_count(node); i++) {
        Value *carried = body->inputs.items[LOOP_CARRIED + i];
        if (places[i].axis == NO_AXIS)
            offer_sizes(m, carried);
        else
            map_input(m, carried, places[i]);
    }
    if (!map_nodes(m, body))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        if (i >= loop_carried_count(node) && value_varies(m, graph_output(body, i + 1)))
            places[i] = lasting_place(m, graph_output(body, i + 1));
        if (places[i].axis != NO_AXIS && !map_output(m, body, i + 1, places[i]))
            return false;
    }
    return true;
}

bool map_loop(Mapping *m, Node *node)
{
    Graph *body = node->bodies[0];
    if (!is_plain_loop(node))
        return refuse_batch(m, "its body does not give its outputs");
    if (value_varies(m, node_input(node, LOOP_TRIPS)) || value_varies(m, node_input(node, LOOP_CONDITION)) ||
        value_varies(m, graph_output(body, 0)))
        return refuse_batch(m, "its number of trips depends on each sample's data");
    Place *places = ARENA_ARRAY(m->arena, Place, node->output_count);
    if (!map_initial_values(m, node, places))
        return false;
    enter_body(m, body, NULL, 0);
    bool mapped_body = map_loop_body(m, node, places);
    dim_scope_leave(m->dims);
    for (int i = 0; mapped_body && i < node->output_count; i++) {
        Place place = places[i];
        if (place.axis == NO_AXIS)
            continue;
        bool is_collected = i >= loop_carried_count(node);
        if (is_collected && place.axis == STACKED) {
            m->node = node;
            return refuse_batch(m, "it collects a scalar from each sample");
        }
        if (is_collected)
            place.axis++; /* behind the axis of the trips */
        mapped_body = renew_output(m, node, i, place);
    }
    offer_outputs(m, node);
    return mapped_body;
}
