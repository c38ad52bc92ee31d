#include "op/einsum.h"

#include <stdbool.h>
#include <string.h>

/* One term as written. */
typedef struct Spelling {
    int letter_count;
    int ellipsis; /* how many letters precede "...", or -1 */
    uint8_t letters[MAX_RANK];
} Spelling;

/* Stops at the first character that cannot continue the term. */
static Spelling read_term(const char **cursor)
{
    Spelling term = {.ellipsis = -1};
    for (;; ++*cursor) {
        char next = **cursor;
        bool upper = next >= 'A' && next <= 'Z';
        bool lower = next >= 'a' && next <= 'z';
        if ((upper || lower) && term.letter_count < MAX_RANK) {
            term.letters[term.letter_count++] = (uint8_t)(upper ? next - 'A' : next - 'a' + 26);
        } else if (term.ellipsis < 0 && strncmp(*cursor, "...", 3) == 0) {
            term.ellipsis = term.letter_count;
            *cursor += 2;
        } else if (next != ' ') {
            return term;
        }
    }
}

static void label_axes(const Spelling *spelling, EinsumTerm *term)
{
    int unnamed = term->rank - spelling->letter_count;
    int axis = 0;
    for (int i = 0; i <= spelling->letter_count; i++) {
        for (int left = unnamed; i == spelling->ellipsis && left > 0; left--)
            term->labels[axis++] = (uint8_t)(EINSUM_LABELS - left);
        if (i < spelling->letter_count)
            term->labels[axis++] = spelling->letters[i];
    }
}

/* |uses| counts how often the operands have each letter. */
static Status read_output(Diag *diag, const char *cursor, const int *uses, Spelling *output)
{
    if (!*cursor) {
        *output = (Spelling){.ellipsis = 0};
        for (int letter = 0; letter < EINSUM_LETTERS; letter++) {
            if (uses[letter] == 1 && output->letter_count == MAX_RANK)
                return FAIL(diag, STATUS_LIMIT, "the output has more than %d axes", MAX_RANK);
            if (uses[letter] == 1)
                output->letters[output->letter_count++] = (uint8_t)letter;
        }
        return STATUS_OK;
    }
    if (strncmp(cursor, "->", 2) != 0)
        return FAIL(diag, STATUS_REJECTED, "the equation has an unexpected \"%s\" after its operands", cursor);
    cursor += 2;
    *output = read_term(&cursor);
    if (*cursor)
        return FAIL(diag, STATUS_REJECTED, "the equation has an unexpected \"%s\" after its output", cursor);
    for (int i = 0; i < output->letter_count; i++)
        if (!uses[output->letters[i]] || memchr(output->letters, output->letters[i], (size_t)i))
            return FAIL(diag, STATUS_REJECTED, "the equation's output has a letter twice, or one that no operand has");
    return STATUS_OK;
}

Status einsum_parse(Diag *diag, const char *equation, EinsumTerm *operands, int count, EinsumTerm *output)
{
    const char *cursor = equation;
    int uses[EINSUM_LETTERS] = {0};
    int most_unnamed = 0;
    for (int i = 0; i < count; i++) {
        if (i > 0 && *cursor++ != ',')
            return FAIL(diag, STATUS_REJECTED, "the equation has no term for operand %d", i);
        Spelling spelling = read_term(&cursor);
        int unnamed = operands[i].rank - spelling.letter_count;
        if (unnamed < 0 || (unnamed > 0 && spelling.ellipsis < 0))
            return FAIL(diag, STATUS_REJECTED, "the equation names %d axes of operand %d, which has %d",
                        spelling.letter_count, i, operands[i].rank);
        label_axes(&spelling, &operands[i]);
        for (int j = 0; j < spelling.letter_count; j++)
            uses[spelling.letters[j]]++;
        most_unnamed = unnamed > most_unnamed ? unnamed : most_unnamed;
    }
    Spelling spelling;
    TRY(read_output(diag, cursor, uses, &spelling));
    output->rank = spelling.letter_count + (spelling.ellipsis < 0 ? 0 : most_unnamed);
    if (output->rank > MAX_RANK)
        return FAIL(diag, STATUS_LIMIT, "the output has more than %d axes", MAX_RANK);
    label_axes(&spelling, output);
    return STATUS_OK;
}

int einsum_find_label(const EinsumTerm *term, int label)
{
    for (int axis = 0; axis < term->rank; axis++)
        if (term->labels[axis] == label)
            return axis;
    return -1;
}
