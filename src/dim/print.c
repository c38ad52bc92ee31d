/* Dims as text. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "dim/store.h"

static void print_sum(Text *text, Dim dim);

static bool reads_as_number(const char *name)
{
    return name[strspn(name, "-0123456789")] == '\0';
}

/* A name that could be mistaken for arithmetic goes in braces, with its own closing braces doubled. */
static void print_name(Text *text, const char *name)
{
    if (!reads_as_number(name) && !strpbrk(name, "+-*/(), {}")) {
        text_append(text, name);
        return;
    }
    text_append(text, "{");
    for (const char *at = name; *at; at++)
        text_append_bytes(text, *at == '}' ? "}}" : at, *at == '}' ? 2 : 1);
    text_append(text, "}");
}

static void print_division_operand(Text *text, Dim dim)
{
    const Atom *atom = poly_lone_atom(dim);
    bool bare = dim_is_constant(dim) ? dim.offset >= 0 : atom && atom->kind != ATOM_DIV && dim.offset == 0;
    text_append(text, bare ? "" : "(");
    print_sum(text, dim);
    text_append(text, bare ? "" : ")");
}

static void print_atom(Text *text, const Atom *atom, bool in_product)
{
    static const char *const functions[] = {[ATOM_MIN] = "min", [ATOM_MAX] = "max", [ATOM_BROADCAST] = "broadcast"};
    if (atom->kind == ATOM_SYMBOL) {
        print_name(text, atom->name);
    } else if (atom->kind == ATOM_DIV) {
        text_append(text, in_product ? "(" : "");
        print_division_operand(text, atom->a);
        text_append(text, "//");
        print_division_operand(text, atom->b);
        text_append(text, in_product ? ")" : "");
    } else {
        text_printf(text, "%s(", functions[atom->kind]);
        print_sum(text, atom->a);
        text_append(text, ",");
        print_sum(text, atom->b);
        text_append(text, ")");
    }
}

static void print_term(Text *text, Term term, bool first)
{
    bool negative = term.coefficient < 0;
    bool scaled = llabs(term.coefficient) != 1;
    if (negative || !first)
        text_append(text, negative ? "-" : "+");
    if (scaled)
        text_printf(text, "%lld*", llabs(term.coefficient));
    for (int i = 0; i < term.monomial->degree; i++) {
        text_append(text, i ? "*" : "");
        print_atom(text, term.monomial->atoms[i], scaled || term.monomial->degree > 1 || (negative && first));
    }
}

/* What is added comes before what is subtracted. */
static void print_sum(Text *text, Dim dim)
{
    int count = dim.terms ? dim.terms->count : 0;
    int printed = 0;
    for (int i = 0; i < count; i++)
        if (dim.terms->terms[i].coefficient > 0)
            print_term(text, dim.terms->terms[i], printed++ == 0);
    bool offset_leads = printed == 0 && (dim.offset > 0 || count == 0);
    if (offset_leads)
        text_printf(text, "%" PRId64, dim.offset);
    for (int i = 0; i < count; i++)
        if (dim.terms->terms[i].coefficient < 0)
            print_term(text, dim.terms->terms[i], printed++ == 0 && !offset_leads);
    if (dim.offset && !offset_leads)
        text_printf(text, "%+" PRId64, dim.offset);
}

void dim_print(Text *text, const DimStore *store, Dim dim)
{
    const Atom *atom = poly_lone_atom(dim);
    if (atom && atom->kind == ATOM_SYMBOL && dim.offset == 0 && !reads_as_number(atom->name)) {
        text_append(text, atom->name);
        return;
    }
    size_t start = text->length;
    print_sum(text, dim);
    /* A symbol may be named "past+seq" without being that sum. */
    while (dim.terms && name_map_get(&store->names, text_string(text) + start))
        text_append(text, "+0");
}
