/* Putting drafts and existing values in the place of others. */
#include "passes/state.h"

static bool is_output_use(const Use *use)
{
    return use->node == use->value->graph->result;
}

/* Whether |value| can itself become the graph output that |old| is, and take its declared shape. */
static bool can_become_output(Rewriter *rw, const Value *value, const Value *old)
{
    const Node *node = value->producer;
    if (!node || node->graph != old->graph || node->implicit || value->constant || count_output_uses(value) > 0)
        return false;
    bool has_other_readers = value->use_count > (value->uses && value->uses->node == old->producer);
    return !has_other_readers || declaration_is_confirmed(rw, old);
}

/* The kind of node that gives |value| the name of a graph output. A weight that others read is not stored twice. */
static OpKind carrier_kind(const Rewriter *rw, Value *value)
{
    bool is_own = value->constant && (budgeted_bytes(value) == 0 || (value->created && value->use_count == 0));
    return is_own && can_spell(rw, &(Op){.kind = OP_CONSTANT}, &value, 1) ? OP_CONSTANT : OP_IDENTITY;
}

static Value *draft_carrier(Rewriter *rw, Value *value)
{
    Op op = {.kind = carrier_kind(rw, value)};
    Node *node = draft_node(rw, &op, &value, 1, 1, NULL);
    if (!node)
        return NULL;
    if (op.kind == OP_CONSTANT) {
        set_operand(rw, node, 0, NULL);
        node->input_count = 0;
        node->outputs[0]->constant = value->constant;
        node->outputs[0]->meta = value->meta;
    }
    return node->outputs[0];
}

static bool is_carried_already(const Rewriter *rw, const Value *old, Value *value)
{
    const Node *node = old->producer;
    if (!node)
        return true; /* a stored constant that is an output carries its own name */
    if (node->op.kind == OP_CONSTANT)
        return true;
    return node->op.kind == OP_IDENTITY && node_input(node, 0) == value && carrier_kind(rw, value) == OP_IDENTITY;
}

static void mark_changed(Rewriter *rw, Node *node)
{
    if (node->op.kind != OP_RESULT)
        node->rule = rw->rule->name;
    revisit(rw, node);
}

/* |old| may stay, unread, as an output of a node whose other outputs are still read. */
static void take_name(Rewriter *rw, Value *value, Value *old)
{
    value->name = old->name;
    if (value->producer) { /* the record of a node's result cannot stand for a stored constant */
        value->declared = old->declared;
        value->source = old->source;
    }
    ValueNotes old_notes = *value_notes(rw, old);
    value_notes(rw, value)->borrows_name = old_notes.borrows_name;
    value_notes(rw, value)->moved = old_notes.moved;
    value_notes(rw, old)->borrows_name = true;
    old->source = NULL;
}

/* One old value, the value that its readers get, and the one that its graph's outputs get (NULL to leave them). */
typedef struct Substitution {
    Value *old, *value, *output;
} Substitution;

static void substitute(Rewriter *rw, Substitution change)
{
    Value *old = change.old;
    if (old->meta.kind == TYPE_TENSOR && old->meta.ranked)
        unify_dims(rw, &change.value->meta, old->meta.dims, old->meta.rank);
    rounding_inherit_mark(rw, old, change.value);
    if (change.output) {
        take_name(rw, change.output, old);
        mark_changed(rw, change.output->producer);
    } else if (value_notes(rw, change.value)->borrows_name && old->producer && count_output_uses(old) == 0 &&
               change.value->use_count == 0 && change.value->graph == old->graph) {
        take_name(rw, change.value, old);
    }
    for (Use *use = old->uses, *next; use; use = next) {
        next = use->next;
        Value *value = is_output_use(use) ? change.output : change.value;
        if (!value)
            continue;
        set_operand(rw, use->node, use_index(use), value);
        mark_changed(rw, use->node);
    }
}

static void pass_on_name(Rewriter *rw, const Node *ancestor, Node *node)
{
    if (!ancestor || ancestor->graph || node->name[0] || node_notes(rw, ancestor)->gave_name)
        return;
    node->name = ancestor->name;
    node->origin = ancestor->source ? ancestor->source : ancestor->origin;
    node_notes(rw, ancestor)->gave_name = true;
    node_notes(rw, node)->moved = node_notes(rw, ancestor)->moved;
}

/* The root's name goes to its successor, or else to the last draft that has none. */
static void adopt_drafts(Rewriter *rw)
{
    for (size_t i = 0; i < rw->drafts.count; i++)
        pass_on_name(rw, rw->drafts.items[i].ancestor, rw->drafts.items[i].node);
    for (size_t i = rw->drafts.count; i-- > 0;) {
        pass_on_name(rw, rw->root, rw->drafts.items[i].node);
        revisit(rw, rw->drafts.items[i].node);
    }
}

static Outcome abandon(Rewriter *rw)
{
    discard_drafts(rw, NULL, 0);
    return OUTCOME_DECLINED;
}

static bool is_affordable(Rewriter *rw, Value *const *old_values, Value *const *new_values, int count, Demand demand)
{
    int64_t cost = 0;
    int64_t growth = rw->growth;
    for (size_t i = 0; i < rw->drafts.count; i++)
        cost += node_cost(rw->drafts.items[i].node);
    for (int i = 0; i < count; i++)
        if (old_values[i] && new_values[i]->use_count == 0)
            growth += budgeted_bytes(new_values[i]);
    if (demand == DEMAND_NOTHING && growth <= rw->growth_budget)
        return true;
    Saving saving = measure_saving(rw, old_values, count, new_values, count);
    if (growth - saving.bytes > rw->growth_budget) {
        decline(rw, "the new constants would pass the growth budget");
        return false;
    }
    return demand == DEMAND_NOTHING || cost < saving.cost;
}

static bool is_among(const Value *value, const Substitution *changes, int count)
{
    for (int i = 0; i < count; i++)
        if (changes[i].output == value)
            return true;
    return false;
}

/* Decides what the graph's outputs will read. False when the format has no node to carry a name. */
static bool plan_output(Rewriter *rw, Substitution *changes, int index)
{
    Substitution *change = &changes[index];
    if (count_output_uses(change->old) == 0)
        return true;
    if (can_become_output(rw, change->value, change->old) && !is_among(change->value, changes, index)) {
        change->output = change->value;
        return true;
    }
    if (is_carried_already(rw, change->old, change->value))
        return true;
    change->output = draft_carrier(rw, change->value);
    if (change->output && change->output->constant)
        change->value = change->output;
    return change->output != NULL;
}

Outcome replace_values(Rewriter *rw, Value *const *old_values, Value *const *new_values, int count, Demand demand)
{
    Substitution *changes = ARENA_ARRAY(rw->scratch, Substitution, count);
    Value **olds = ARENA_ARRAY(rw->scratch, Value *, count);
    Value **news = ARENA_ARRAY(rw->scratch, Value *, count);
    int live = 0;
    for (int i = 0; i < count; i++) {
        if (!old_values[i] || old_values[i]->use_count == 0)
            continue;
        if (!new_values[i] || new_values[i] == old_values[i] || new_values[i]->overwritten)
            return abandon(rw);
        olds[live] = old_values[i];
        news[live++] = new_values[i];
    }
    discard_drafts(rw, news, live);

    bool changes_anything = false;
    for (int i = 0; i < live; i++) {
        changes[i] = (Substitution){olds[i], news[i], NULL};
        if (!plan_output(rw, changes, i))
            return abandon(rw);
        news[i] = changes[i].value;
        changes_anything |= changes[i].output || count_output_uses(olds[i]) < olds[i]->use_count;
    }
    if (!changes_anything && live > 0)
        decline(rw, "it carries the name of an output");
    if (!changes_anything || !is_affordable(rw, olds, news, live, demand))
        return abandon(rw);

    for (int i = 0; i < live; i++)
        substitute(rw, changes[i]);
    for (int i = 0; i < live; i++)
        remove_if_dead(rw, olds[i]->producer);
    adopt_drafts(rw);
    return OUTCOME_FIRED;
}

Outcome replace(Rewriter *rw, Value *value)
{
    return replace_values(rw, rw->root->outputs, &value, 1, DEMAND_NOTHING);
}

Outcome replace_if_cheaper(Rewriter *rw, Value *value)
{
    return replace_values(rw, rw->root->outputs, &value, 1, DEMAND_CHEAPER);
}

Outcome replace_operand(Rewriter *rw, int index, Value *value)
{
    Value *old = node_input(rw->root, index);
    if (!value || value == old || value->overwritten)
        return abandon(rw);
    discard_drafts(rw, &value, 1);
    VECTOR_PUSH(rw->arena, &rw->removed, link_of(rw->root));
    set_operand(rw, rw->root, index, value);
    rounding_inherit_mark(rw, old, value);
    mark_changed(rw, rw->root);
    if (old->use_count == 1)
        revisit(rw, old->uses->node);
    remove_if_dead(rw, old->producer);
    adopt_drafts(rw);
    return OUTCOME_FIRED;
}
