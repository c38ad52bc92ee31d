#include "exec/fuse.h"

#include "kernels/cpu/fast/fast.h"

enum {
    MAX_HEAD_OPERANDS = 8,
    MAX_READERS = 8, /* of a value that might stay inside a kernel */
};

/* A step that stands for several, with what has to hold for it at other sizes. */
typedef struct Joint {
    Step step;
    Value *const *results; /* of the head and of each member, which all have one shape */
    uint64_t checked_in;   /* the last round that found it valid */
} Joint;

struct Fusions {
    Arena *arena;
    Backend *device;
    Tensor *const *shapes;
    bool *is_scheduled;    /* by node */
    Step **free_steps;     /* by node: the prepared steps that no group has taken */
    Joint **joints;        /* by node: the one that took it, or NULL */
    bool skipped_an_empty; /* step, which may have something to fuse at other sizes */
    uint64_t round;
};

/* A head and the steps that might follow it into its kernel. Value i is the head's result or that of member i - 1. */
typedef struct Group {
    Step *head, *members[MAX_FUSED_STEPS], *transposes[2];
    Value *values[MAX_FUSED_STEPS + 1], *extras[MAX_FUSED_EXTRAS];
    FusedStep steps[MAX_FUSED_STEPS];
    int extras_needed[MAX_FUSED_STEPS + 1]; /* by the first so many members */
    int count;
} Group;

static const Tensor *shape_of(const Fusions *fusions, const Value *value)
{
    return fusions->shapes[value->id];
}

/* Where |node| is among the first |count| members, or -1. */
static int find_member(const Group *group, int count, const Node *node)
{
    while (count-- > 0 && group->members[count]->node != node)
        continue;
    return count;
}

/* A node that the plan has left out, such as a Shape, does not. */
static bool reads_elements(const Fusions *fusions, const Use *use)
{
    return fusions->is_scheduled[use->node->id] || use->node->op.kind == OP_RESULT ||
           use->node->graph != use->value->graph;
}

static bool has_one_reader(const Fusions *fusions, const Value *value)
{
    if (value->use_count > MAX_READERS)
        return false;
    int readers = 0;
    FOR_EACH_USE (use, value)
        readers += reads_elements(fusions, use);
    return readers == 1;
}

/* The first node outside the group that reads one of its values; NULL if there is none, or none worth finding. */
static const Node *next_reader(const Fusions *fusions, const Group *group)
{
    const Node *first = NULL;
    for (int i = 0; i <= group->count; i++) {
        if (group->values[i]->use_count > MAX_READERS)
            return NULL;
        FOR_EACH_USE (use, group->values[i]) {
            if (use->node->graph != group->head->node->graph)
                return NULL;
            if (!reads_elements(fusions, use))
                continue;
            if (find_member(group, group->count, use->node) < 0 && (!first || use->node->order < first->order))
                first = use->node;
        }
    }
    return first;
}

static bool can_join(const Fusions *fusions, const Group *group, const Step *step)
{
    if (step->output_count != 1 || !step->outputs[0] || step->input_count > MAX_STEP_OPERANDS)
        return false;
    bool maps = op_has_trait(step->op->kind, OP_ELEMENTWISE) ||
                (op_has_trait(step->op->kind, OP_BROADCASTING) && !step->op->broadcast.anchored);
    return maps && tensor_same_shape(shape_of(fusions, step->outputs[0]), shape_of(fusions, group->values[0])) &&
           group->extras_needed[group->count] + step->input_count - 1 <= MAX_FUSED_EXTRAS;
}

static FusedOperand resolve_operand(Group *group, Value *value, int *extra_count)
{
    if (!value)
        return (FusedOperand){FUSED_ABSENT};
    for (int i = 0; i <= group->count; i++) {
        if (group->values[i] == value)
            return (FusedOperand){FUSED_RESULT, i};
    }
    group->extras[*extra_count] = value;
    return (FusedOperand){FUSED_EXTRA, (*extra_count)++};
}

static void gather_members(const Fusions *fusions, Group *group)
{
    while (group->count < MAX_FUSED_STEPS) {
        const Node *reader = next_reader(fusions, group);
        Step *step = reader ? fusions->free_steps[reader->id] : NULL;
        if (!step || !can_join(fusions, group, step))
            return;
        FusedStep *fused = &group->steps[group->count];
        *fused = (FusedStep){.op = step->op, .dtype = shape_of(fusions, step->outputs[0])->dtype};
        int extra_count = group->extras_needed[group->count];
        for (int i = 0; i < step->input_count; i++)
            fused->operands[i] = resolve_operand(group, step->inputs[i], &extra_count);
        group->members[group->count++] = step;
        group->values[group->count] = step->outputs[0];
        group->extras_needed[group->count] = extra_count;
    }
}

static bool gather_transposes(const Fusions *fusions, Group *group)
{
    for (int i = MATMUL_A; i <= MATMUL_B && group->head->op->kind == OP_MATMUL; i++) {
        const Value *factor = group->head->inputs[i];
        const Node *producer = factor->producer;
        if (producer && producer->op.kind == OP_TRANSPOSE && has_one_reader(fusions, factor))
            group->transposes[i] = fusions->free_steps[producer->id];
    }
    return group->transposes[0] || group->transposes[1];
}

/* Whether the head and the first |count| members give a float32 result, and no other that anything else reads. */
static bool is_closed(const Fusions *fusions, const Group *group, int count)
{
    for (int i = 0; i < count; i++) {
        FOR_EACH_USE (use, group->values[i]) {
            if (reads_elements(fusions, use) && find_member(group, count, use->node) < 0)
                return false;
        }
    }
    return shape_of(fusions, group->values[count])->dtype == DTYPE_F32;
}

static IntList permutation_of(const Fusions *fusions, const Step *transpose)
{
    if (transpose->op->transpose.perm.count)
        return transpose->op->transpose.perm;
    int rank = shape_of(fusions, transpose->inputs[0])->rank;
    int64_t *reversed = ARENA_ARRAY(fusions->arena, int64_t, rank);
    for (int axis = 0; axis < rank; axis++)
        reversed[axis] = rank - 1 - axis;
    return (IntList){reversed, rank};
}

static bool backend_agrees(const Fusions *fusions, const Step *step, Fusion fusion)
{
    Tensor inputs[MAX_HEAD_OPERANDS + MAX_FUSED_EXTRAS] = {0}, output = *shape_of(fusions, step->outputs[0]);
    for (int i = 0; i < step->input_count; i++) {
        if (step->inputs[i])
            inputs[i] = *shape_of(fusions, step->inputs[i]);
    }
    KernelCall call = {.op = step->op, .inputs = inputs, .outputs = &output, .output_count = 1, .fusion = &fusion};
    call.input_count = step->input_count - fusion.extra_count;
    fusion.extras = inputs + call.input_count;
    Backend *device = fusions->device;
    return device ? device->fuses && device->fuses(device, &call) : fast_accepts(&call);
}

static void take_step(Fusions *fusions, Step *step, Joint *joint)
{
    fusions->free_steps[step->node->id] = NULL;
    fusions->joints[step->node->id] = joint;
    step->node = NULL;
}

/* The joined step takes the place of its last member, where all that it reads exists. */
static bool try_fusion(Fusions *fusions, const Group *group, int count, bool with_transposes)
{
    Fusion fusion = {.steps = group->steps, .step_count = count, .extra_count = group->extras_needed[count]};
    Step *last = count ? group->members[count - 1] : group->head;
    Step joined = *group->head;
    Value *inputs[MAX_HEAD_OPERANDS + MAX_FUSED_EXTRAS];
    for (int i = 0; i < joined.input_count; i++) {
        const Step *transpose = with_transposes && i < 2 ? group->transposes[i] : NULL;
        inputs[i] = transpose ? transpose->inputs[0] : joined.inputs[i];
        if (transpose)
            fusion.permutations[i] = permutation_of(fusions, transpose);
    }
    for (int i = 0; i < fusion.extra_count; i++)
        inputs[joined.input_count++] = group->extras[i];
    joined.inputs = inputs;
    joined.outputs = last->outputs;
    if (!backend_agrees(fusions, &joined, fusion))
        return false;

    Arena *arena = fusions->arena;
    fusion.steps = arena_copy(arena, group->steps, (size_t)count * sizeof(FusedStep));
    Prepared prepared = {.shapes = last->prepared->shapes, .fusion = arena_copy(arena, &fusion, sizeof fusion)};
    joined.prepared = arena_copy(arena, &prepared, sizeof prepared);
    joined.inputs = arena_copy(arena, inputs, (size_t)joined.input_count * sizeof(Value *));
    Joint *joint = ARENA_NEW(arena, Joint);
    *joint = (Joint){joined, arena_copy(arena, group->values, (size_t)(count + 1) * sizeof(Value *))};
    take_step(fusions, group->head, joint);
    for (int i = 0; i < count; i++)
        take_step(fusions, group->members[i], joint);
    for (int i = 0; i < 2 && with_transposes; i++) {
        if (group->transposes[i])
            take_step(fusions, group->transposes[i], joint);
    }
    *last = joined;
    return true;
}

static bool can_lead(const Fusions *fusions, const Step *step)
{
    if (step->output_count != 1 || !step->outputs[0] || step->input_count > MAX_HEAD_OPERANDS)
        return false;
    const Tensor *output = shape_of(fusions, step->outputs[0]);
    return output->dtype == DTYPE_F32 &&
           op_has_trait(step->op->kind, OP_ELEMENTWISE | OP_BROADCASTING | OP_LEADS_FUSION);
}

static void fuse_into(Fusions *fusions, Step *head)
{
    if (tensor_count(shape_of(fusions, head->outputs[0])) == 0) {
        fusions->skipped_an_empty = true;
        return;
    }
    Group group = {.head = head, .values = {head->outputs[0]}};
    gather_members(fusions, &group);
    bool has_transposes = gather_transposes(fusions, &group);
    for (int count = group.count; count >= 0; count--) {
        if (!is_closed(fusions, &group, count))
            continue;
        if (has_transposes && try_fusion(fusions, &group, count, true))
            return;
        if (count > 0 && try_fusion(fusions, &group, count, false))
            return;
    }
}

Fusions *fuse_steps(Arena *arena, Backend *device, Tensor *const *shapes, Schedule *schedule)
{
    uint32_t node_count = schedule->graph->model->node_count;
    Fusions *fusions = ARENA_NEW(arena, Fusions);
    *fusions = (Fusions){
        .arena = arena,
        .device = device,
        .shapes = shapes,
        .is_scheduled = ARENA_ARRAY(arena, bool, node_count),
        .free_steps = ARENA_ARRAY(arena, Step *, node_count),
        .joints = ARENA_ARRAY(arena, Joint *, node_count),
    };
    Step *steps = schedule->steps;
    for (size_t i = 0; i < schedule->count; i++) {
        fusions->is_scheduled[steps[i].node->id] = true;
        if (steps[i].prepared)
            fusions->free_steps[steps[i].node->id] = &steps[i];
    }
    for (size_t i = 0; i < schedule->count; i++) {
        if (steps[i].node && fusions->free_steps[steps[i].node->id] && can_lead(fusions, &steps[i]))
            fuse_into(fusions, &steps[i]);
    }
    size_t kept = 0;
    for (size_t i = 0; i < schedule->count; i++) {
        if (steps[i].node)
            steps[kept++] = steps[i];
    }
    schedule->count = kept;
    return fusions;
}

static bool joint_holds(const Fusions *fusions, const Joint *joint)
{
    const Fusion *fusion = joint->step.prepared->fusion;
    const Tensor *result = shape_of(fusions, joint->results[0]);
    for (int i = 1; i <= fusion->step_count; i++)
        if (!tensor_same_shape(shape_of(fusions, joint->results[i]), result))
            return false;
    for (int i = MATMUL_A; i <= MATMUL_B; i++) {
        IntList permutation = fusion->permutations[i];
        if (permutation.count && permutation.count != shape_of(fusions, joint->step.inputs[i])->rank)
            return false;
    }
    return tensor_count(result) == 0 || backend_agrees(fusions, &joint->step, *fusion);
}

bool fusions_hold(Fusions *fusions, const Step *const *resized, size_t count)
{
    fusions->round++;
    for (size_t i = 0; i < count; i++) {
        Joint *joint = fusions->joints[resized[i]->node->id];
        if (!joint || joint->checked_in == fusions->round)
            continue;
        if (!joint_holds(fusions, joint))
            return false;
        joint->checked_in = fusions->round;
    }
    return count == 0 || !fusions->skipped_an_empty;
}
