/* MatMul and Einsum, as products of stacks of matrices whose leading axes broadcast. */
#include "op/einsum.h"
#include "rewrites/fit/rank/lowering.h"

static void add_group(Groups *groups)
{
    groups->starts[groups->count + 1] = groups->starts[groups->count] + 1;
    groups->count++;
}

static bool is_one_matrix(const Held *x)
{
    for (int i = 0; i < x->sizes.rank - 2; i++)
        if (!dim_is(x->sizes.of[i].dim, 1))
            return false;
    return true;
}

/* |a| and |b| are in order, and of one rank that is at least 2. */
static Held emit_product(Lowering *l, Op op, Held a, Held b)
{
    bool has_flags = op.kind == OP_MATMUL;
    bool swaps_a = has_flags && op.matmul.transpose_a;
    int batch_rank = a.sizes.rank - 2;
    Size columns = b.sizes.of[batch_rank + !(has_flags && op.matmul.transpose_b)];
    Broadcast broadcast = {(Held[]){a, b}, 2};
    Groups groups;
    Value *right = NULL;
    if (is_one_matrix(&b) && !swaps_a) {
        sizes_append(&broadcast.result, &a.sizes, 0, batch_rank + 1);
        groups = group_axes(&broadcast.result, (int64_t[MAX_RANK]){0}, l->max_rank - 1);
        right = emit_view(l, b.carrier, &(Sizes){2, {b.sizes.of[batch_rank], b.sizes.of[batch_rank + 1]}});
    } else {
        groups = align_broadcast(l, &broadcast, batch_rank, l->max_rank - 2);
        sizes_push(&broadcast.result, a.sizes.of[batch_rank + swaps_a]);
        add_group(&groups);
    }
    sizes_push(&broadcast.result, columns);
    add_group(&groups);
    Value *operands[] = {emit_grouped(l, &broadcast.operands[0], &groups),
                         right ? right : emit_trimmed(l, &broadcast.operands[1], &groups, 2)};
    Node *node = op.kind == l->root->op.kind ? emit_like_root(l, op, operands, 2) : emit_node(l, op, operands, 2, 1);
    Held layout = held_as(NULL, &broadcast.result);
    return hold_result(l, node->outputs[0], &layout, &groups);
}

/* MatMul, and MatMulInteger with zero points that do not differ from row to row. */
void lower_matmul(Lowering *l)
{
    const Node *root = l->root;
    Op op = root->op;
    Held a = ordered_operand(l, MATMUL_A);
    Held b = ordered_operand(l, MATMUL_B);
    int rank = a.sizes.rank > b.sizes.rank ? a.sizes.rank : b.sizes.rank;
    bool a_is_vector = a.sizes.rank == 1;
    bool b_is_vector = b.sizes.rank == 1;
    if (op.kind == OP_MATMUL) {
        op.matmul.transpose_a &= !a_is_vector;
        op.matmul.transpose_b &= !b_is_vector;
    }
    const Value *a_zero = node_input(root, INTEGER_A_ZERO);
    const Value *b_zero = node_input(root, INTEGER_B_ZERO);
    l->failed |= (a_zero && meta_constant_count(&a_zero->meta) != 1) || (b_zero && b_zero->meta.rank > 1);
    Held result = emit_product(l, op, held_extended(&a, rank - a.sizes.rank, rank),
                               held_extended(&b, rank - b.sizes.rank - b_is_vector, rank));
    if (a_is_vector || b_is_vector)
        result = held_without_axis(&result, b_is_vector ? rank - 1 : rank - 2);
    deliver(l, 0, &result);
}

/* What an axis of an Einsum of two operands is in their product. */
typedef enum Part {
    PART_BATCH,
    PART_ROWS,
    PART_COLUMNS,
    PART_SUMMED,
} Part;

/* The labels of each part, in the order of the first operand that has them. False for a diagonal, and for a sum within
 * one operand. */
static bool sort_labels(const EinsumTerm *terms, const EinsumTerm *output, EinsumTerm *parts)
{
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < terms[side].rank; i++) {
            uint8_t label = terms[side].labels[i];
            bool is_shared = einsum_find_label(&terms[!side], label) >= 0;
            bool is_kept = einsum_find_label(output, label) >= 0;
            if (einsum_find_label(&terms[side], label) != i || (!is_shared && !is_kept))
                return false;
            EinsumTerm *part = &parts[side == 0 ? PART_ROWS : PART_COLUMNS];
            if (is_shared)
                part = &parts[is_kept ? PART_BATCH : PART_SUMMED];
            if (!is_shared || side == 0)
                part->labels[part->rank++] = label;
        }
    }
    return true;
}

/* Operand |side| as a stack of matrices. |kept| gets the sizes of its own axes, and |summed| those of the others. */
static Held einsum_matrices(Lowering *l, int side, const EinsumTerm *term, const EinsumTerm *parts, Sizes *kept,
                            Sizes *summed)
{
    static const Part layouts[2][3] = {{PART_BATCH, PART_ROWS, PART_SUMMED}, {PART_BATCH, PART_SUMMED, PART_COLUMNS}};
    Held x = held_operand(l, side);
    AxisOrder order = {0};
    Sizes matrices = {0};
    for (int k = 0; k < 3; k++) {
        Part part = layouts[side][k];
        Sizes *sizes = part == PART_BATCH ? &matrices : part == PART_SUMMED ? summed : kept;
        for (int i = 0; i < parts[part].rank; i++) {
            order.axes[order.rank] = einsum_find_label(term, parts[part].labels[i]);
            sizes_push(sizes, x.sizes.of[order.axes[order.rank++]]);
        }
        if (part != PART_BATCH)
            sizes_push(&matrices, size_product(l, sizes, 0, sizes->rank));
    }
    Held transposed = held_transposed(&x, &order);
    return held_as(held_in_order(l, &transposed).carrier, &matrices);
}

void lower_einsum(Lowering *l)
{
    const Node *root = l->root;
    EinsumTerm terms[2] = {0};
    EinsumTerm parts[PART_SUMMED + 1] = {0};
    EinsumTerm output;
    for (int i = 0; i < 2 && i < root->input_count; i++)
        terms[i].rank = node_input(root, i)->meta.rank;
    if (root->input_count != 2 || einsum_parse(&(Diag){0}, root->op.einsum.equation, terms, 2, &output) != STATUS_OK ||
        !sort_labels(terms, &output, parts) || parts[PART_BATCH].rank + 2 > MAX_RANK) {
        l->failed = true;
        return;
    }
    Sizes kept[2] = {0};
    Sizes summed[2] = {0};
    Held a = einsum_matrices(l, 0, &terms[0], parts, &kept[0], &summed[0]);
    Held b = einsum_matrices(l, 1, &terms[1], parts, &kept[1], &summed[1]);
    for (int i = 0; i < summed[0].rank; i++)
        l->failed |= !same_dim(l, summed[0].of[i].dim, summed[1].of[i].dim);

    Held product = emit_product(l, PLAIN(OP_MATMUL), a, b);
    product.sizes.rank -= 2;
    sizes_append(&product.sizes, &kept[0], 0, kept[0].rank);
    sizes_append(&product.sizes, &kept[1], 0, kept[1].rank);
    product = held_as(product.carrier, &product.sizes);
    AxisOrder order = {output.rank};
    for (int part = PART_BATCH, axis = 0; part <= PART_COLUMNS; part++)
        for (int i = 0; i < parts[part].rank; i++)
            order.axes[einsum_find_label(&output, parts[part].labels[i])] = axis++;
    Held result = held_transposed(&product, &order);
    deliver(l, 0, &result);
}
