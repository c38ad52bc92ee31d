/* Goes through a program, and applies the remedy wherever a known fault would strike. */
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/faults/faults.h"
#include "formats/paddle/faults/predictor_forecast.h"

/* The scope of a guard. Paddle keeps it for people to read. */
static const char guard_scope[] = "/refold_guard/";

bool is_guard(const OpRecord *record)
{
    return !strcmp(attribute_text(record, "struct_name op_namescope", ""), guard_scope);
}

static bool is_pir(const Site *site)
{
    return site->forecast->program->format == FORMAT_PIR;
}

static Variable *new_guard_result(const Site *site, Declared type)
{
    Forecast *forecast = site->forecast;
    const char *name;
    do
        name = arena_printf(forecast->arena, "refold.guard_%d", forecast->name_count++);
    while (name_map_get(forecast->taken, name));
    Variable *variable = variable_create(forecast->arena, forecast->program, site->block, name);
    variable->id = ++forecast->program->last_id;
    variable->type = type;
    variable->retyped = true;
    return variable;
}

static void mark_as_guard(const Site *site, OpRecord *record)
{
    attribute_set_text(site->forecast->arena, record, is_pir(site) ? "struct_name" : "op_namescope", guard_scope);
}

/* It goes before the site's operator, which is not in the block yet. |x| may be NULL. */
static OpRecord *add_guard(const Site *site, const char *type, const char *slot, Variable *x, Variable *result)
{
    Arena *arena = site->forecast->arena;
    OpRecord *record = ARENA_NEW(arena, OpRecord);
    record->type = type;
    if (x)
        slot_set(arena, &record->inputs, slot, x);
    slot_set(arena, &record->outputs, "Out", result);
    mark_as_guard(site, record);
    VECTOR_PUSH(arena, &site->block->records, record);
    facts_of(site->forecast, result)->writer = record;
    return record;
}

static Variable *add_copy(const Site *site, Variable *x, Declared type)
{
    Variable *copy = new_guard_result(site, type);
    add_guard(site, "assign", "X", x, copy);
    return copy;
}

/* A guard has read the operand, and made |result| of it. */
static void read_in_place_of_operand(const Site *site, Variable *result)
{
    facts_of(site->forecast, *site->operand)->reads_done++;
    facts_of(site->forecast, result)->reads = 1;
    *site->operand = result;
}

/* With a dynamic last dim, the predictor neither runs the copy in place nor its reader. */
static Declared with_dynamic_dim(Arena *arena, const Declared *type)
{
    int64_t dims[MAX_RANK];
    int rank = type->rank ? type->rank : 1;
    for (int i = 0; i < rank; i++)
        dims[i] = i < rank - 1 ? type->dims[i].size : -1;
    return declare_tensor(arena, type->dtype, dims, rank);
}

static void copy_operand(const Site *site)
{
    Forecast *forecast = site->forecast;
    Facts *facts = facts_of(forecast, *site->operand);
    /* The predictor would merge two copies of one output again. */
    bool is_fetch = !strcmp(site->record->type, "fetch");
    Variable *x = is_fetch ? facts->last_output : *site->operand;
    bool keeps_type = !is_pir(site) || name_in(site->record->type, "2.yield matmul");
    Declared type = keeps_type ? x->type : with_dynamic_dim(forecast->arena, &x->type);
    Variable *copy = add_copy(site, x, type);
    if (is_fetch)
        facts->last_output = copy;
    read_in_place_of_operand(site, copy);
}

/* PIR's fusions know a view's setting only as a full_int_array. False when |view| has none. */
static bool disguise_setting(const Site *site, const OpRecord *view)
{
    Arena *arena = site->forecast->arena;
    if (!is_pir(site) || !view || !name_in(view->type, "reshape squeeze unsqueeze"))
        return false;
    OpRecord *setting = facts_of(site->forecast, variable_at(&view->inputs, 1))->writer;
    if (!setting || strcmp(setting->type, "full_int_array") != 0)
        return false;
    IntList values = attribute_ints(setting, "value");
    setting->type = "assign_value";
    setting->attributes.count = 0;
    attribute_set_int(arena, setting, "shape", ATTRIBUTE_INTS, values.count);
    attribute_set_ints(arena, setting, "values", ATTRIBUTE_LONGS, values);
    attribute_set_int(arena, setting, "dtype", ATTRIBUTE_DTYPE, dtype_code(DTYPE_I64));
    attribute_set_int(arena, setting, "place", ATTRIBUTE_PLACE, PLACE_HOST);
    return true;
}

/* Where no view can be disguised, the operand gets a second reader, which computes next to nothing. */
static void separate(const Site *site)
{
    Variable *x = *site->operand;
    const OpRecord *before = facts_of(site->forecast, x)->writer;
    if (before && !strcmp(before->type, "transpose") && !strcmp(site->record->type, "matmul"))
        before = facts_of(site->forecast, main_operand(site->forecast, before))->writer;
    if (disguise_setting(site, site->record) || disguise_setting(site, before))
        return;
    Declared type = declare_tensor(site->forecast->arena, DTYPE_I32, &(int64_t){x->type.rank}, 1);
    add_guard(site, "shape", "Input", x, new_guard_result(site, type));
    facts_of(site->forecast, x)->reads++;
    facts_of(site->forecast, x)->reads_done++;
}

/* The operand stays where it is, since the caller is going through the slots. */
static void respell_as_assign(const Site *site)
{
    OpRecord *record = site->record;
    Variable *result = slot_single(&record->outputs, "Out");
    Slot x = record->inputs.items[site->slot];
    *record = (OpRecord){.type = "assign"};
    VECTOR_PUSH(site->forecast->arena, &record->inputs, x);
    slot_set(site->forecast->arena, &record->outputs, "Out", result);
}

static void reassign(const Site *site)
{
    Variable *x = *site->operand;
    add_guard(site, "assign", "X", add_copy(site, x, x->type), x);
}

static void add_leading_axes(const Site *site)
{
    Arena *arena = site->forecast->arena;
    Variable *x = *site->operand;
    int rank = attribute_ints(site->record, "shape").count;
    int added = rank - x->type.rank;
    int64_t axes[PADDLE_MAX_RANK];
    int64_t sizes[PADDLE_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        axes[i] = i;
        sizes[i] = i < added ? 1 : x->type.dims[i - added].size;
    }
    Variable *result = new_guard_result(site, declare_tensor(arena, x->type.dtype, sizes, rank));
    OpRecord *guard = add_guard(site, "unsqueeze2", "X", x, result);
    attribute_set_ints(arena, guard, "axes", ATTRIBUTE_INTS, (IntList){axes, added});
    slot_set(arena, &guard->outputs, "XShape", new_guard_result(site, xshape_type(arena, &x->type)));
    read_in_place_of_operand(site, result);
}

/* A product with ones changes no element. */
static void broadcast_operand(const Site *site)
{
    Arena *arena = site->forecast->arena;
    Variable *other = slot_single(&site->record->inputs, "Y");
    const Variable *result = slot_single(&site->record->outputs, "Out");
    OpRecord *fill = add_guard(site, "fill_any_like", "X", other, new_guard_result(site, other->type));
    attribute_set_float(arena, fill, "value", ATTRIBUTE_FLOAT, 1);
    attribute_set_int(arena, fill, "dtype", ATTRIBUTE_DTYPE, dtype_code(other->type.dtype));

    Variable *stretched = new_guard_result(site, result->type);
    OpRecord *product = add_guard(site, "elementwise_mul", "X", *site->operand, stretched);
    slot_set(arena, &product->inputs, "Y", variable_at(&fill->outputs, 0));
    int64_t axis = attribute_int(site->record, "axis", -1);
    attribute_set_int(arena, product, "axis", ATTRIBUTE_INT, axis);
    if (axis >= 0 && (*site->operand)->type.rank < other->type.rank) /* the ranks are equal from here on */
        attribute_set_int(arena, site->record, "axis", ATTRIBUTE_INT, -1);
    read_in_place_of_operand(site, stretched);
}

static void list_filled_value(const Site *site)
{
    Arena *arena = site->forecast->arena;
    OpRecord *record = facts_of(site->forecast, *site->operand)->writer;
    const char *exact = attribute_text(record, "str_value", "");
    double value = (float)(exact[0] ? strtod(exact, NULL) : attribute_float(record, "value", 0));
    *record = (OpRecord){.type = "assign_value", .outputs = record->outputs};
    attribute_set_ints(arena, record, "shape", ATTRIBUTE_INTS, (IntList){0});
    attribute_set_int(arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(DTYPE_F32));
    attribute_set_float(arena, record, "fp32_values", ATTRIBUTE_FLOATS, value);
    if (site->forecast->program->version >= FIRST_VERSION_WITH_SCALARS)
        attribute_set_float(arena, record, "values", ATTRIBUTE_DOUBLES, value);
}

static void open_ends(const Site *site)
{
    Arena *arena = site->forecast->arena;
    IntList given = attribute_ints(site->record, "ends");
    int64_t *ends = ARENA_ARRAY(arena, int64_t, given.count);
    for (int i = 0; i < given.count; i++)
        ends[i] = ends_last_index_at_zero(site->record, i) ? INT32_MAX : given.items[i];
    attribute_set_ints(arena, site->record, "ends", ATTRIBUTE_INTS, (IntList){ends, given.count});
}

static Variable *add_empty_target(const Site *site)
{
    Arena *arena = site->forecast->arena;
    Variable *target = new_guard_result(site, declare_tensor(arena, DTYPE_I64, &(int64_t){0}, 1));
    OpRecord *guard = add_guard(site, "full_int_array", NULL, NULL, target);
    attribute_set_ints(arena, guard, "value", ATTRIBUTE_LONGS, (IntList){0});
    attribute_set_int(arena, guard, "dtype", ATTRIBUTE_DTYPE, dtype_code(DTYPE_I64));
    attribute_set_int(arena, guard, "place", ATTRIBUTE_PLACE, PLACE_HOST);
    facts_of(site->forecast, target)->reads = 1;
    return target;
}

/* The operator becomes a guard, so that it gets no second reshape, and the reshape takes its place. */
static void reshape_result_to_scalar(const Site *site)
{
    Arena *arena = site->forecast->arena;
    OpRecord *record = site->record;
    Variable *result = variable_at(&record->outputs, 0);
    Variable *between = new_guard_result(site, result->type);
    OpRecord *moved = record_copy(arena, record);
    moved->outputs.items[0].variables.items[0] = between;
    mark_as_guard(site, moved);
    note_record(site->forecast, site->block, moved);
    VECTOR_PUSH(arena, &site->block->records, moved);
    facts_of(site->forecast, between)->reads = 1;

    *record = (OpRecord){.type = is_pir(site) ? "reshape" : "reshape2"};
    mark_as_guard(site, record);
    slot_set(arena, &record->inputs, "X", between);
    slot_set(arena, &record->outputs, "Out", result);
    if (is_pir(site)) {
        slot_set(arena, &record->inputs, "shape", add_empty_target(site));
    } else {
        attribute_set_ints(arena, record, "shape", ATTRIBUTE_INTS, (IntList){0});
        slot_set(arena, &record->outputs, "XShape", new_guard_result(site, xshape_type(arena, &result->type)));
    }
}

static bool concerns(const Fault *fault, const Site *site)
{
    unsigned format = is_pir(site) ? IN_PIR : IN_PROGRAM_DESC;
    return (fault->formats & format) && (!fault->types || name_in(site->record->type, fault->types));
}

static void apply_remedies(const Site *site)
{
    static void (*const remedies[])(const Site *) = {[REMEDY_COPY] = copy_operand,
                                                     [REMEDY_SEPARATE] = separate,
                                                     [REMEDY_AS_ASSIGN] = respell_as_assign,
                                                     [REMEDY_REASSIGN] = reassign,
                                                     [REMEDY_ADD_AXES] = add_leading_axes,
                                                     [REMEDY_BROADCAST] = broadcast_operand,
                                                     [REMEDY_LIST_VALUE] = list_filled_value,
                                                     [REMEDY_TO_SCALAR] = reshape_result_to_scalar,
                                                     [REMEDY_OPEN_END] = open_ends};
    for (const Fault *fault = known_faults; fault->name; fault++)
        if (concerns(fault, site) && fault->strikes(site))
            remedies[fault->remedy](site);
    Facts *facts = facts_of(site->forecast, *site->operand);
    if (!strcmp(site->record->type, "fetch") && !facts->last_output)
        facts->last_output = *site->operand;
}

static void guard_operands(Site site)
{
    for (; site.slot < site.record->inputs.count; site.slot++) {
        Variables variables = site.record->inputs.items[site.slot].variables;
        for (size_t i = 0; i < variables.count; i++) {
            site.operand = &variables.items[i];
            if (*site.operand && dtype_is_computable((*site.operand)->type.dtype) &&
                (*site.operand)->type.kind == TYPE_TENSOR)
                apply_remedies(&site);
        }
    }
}

static void guard_block(Forecast *forecast, Block *block, const OpRecord *owner)
{
    OpRecord **records = block->records.items;
    size_t count = block->records.count;
    memset(&block->records, 0, sizeof block->records);
    for (size_t i = 0; i < count; i++) {
        OpRecord *record = records[i];
        guard_operands((Site){forecast, block, owner, record, .is_last = i + 1 == count});
        for (size_t j = 0; j < record->blocks.count; j++) {
            if (is_lowered(record->blocks.items[j], block)) {
                note_arguments(forecast, record);
                guard_block(forecast, record->blocks.items[j], record);
            }
        }
        note_record(forecast, block, record);
        VECTOR_PUSH(forecast->arena, &block->records, record);
    }
}

void avoid_faults(Arena *arena, PaddleProgram *program, const NameMap *taken)
{
    Forecast forecast = {arena, program, taken};
    count_reads(&forecast, program->main);
    guard_block(&forecast, program->main, NULL);
}
