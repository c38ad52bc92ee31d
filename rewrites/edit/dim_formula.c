#include "rewrites/edit/dim_formula.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_FORMULA = 256 /* which also bounds the recursion */
};

#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_." DIGITS

/* What cannot be read has the value NaN. */
typedef struct Parser {
    const char *rest;
    const NameMap *sizes;
    bool uses_a_name;
} Parser;

static bool accept(Parser *parser, const char *token)
{
    parser->rest += strspn(parser->rest, " ");
    bool is_next = strncmp(parser->rest, token, strlen(token)) == 0;
    parser->rest += is_next ? strlen(token) : 0;
    return is_next;
}

static double parse_sum(Parser *parser);

static double parse_call(Parser *parser, const char *function)
{
    bool is_max = strcmp(function, "max") == 0 || strcmp(function, "Max") == 0;
    bool is_min = strcmp(function, "min") == 0 || strcmp(function, "Min") == 0;
    double value = parse_sum(parser);
    while ((is_max || is_min) && accept(parser, ",")) {
        double other = parse_sum(parser);
        bool wins = is_max ? other > value : other < value;
        if (wins || isnan(other))
            value = other;
    }
    if (!accept(parser, ")"))
        return NAN;
    if (strcmp(function, "floor") == 0)
        return floor(value);
    if (strcmp(function, "ceiling") == 0)
        return ceil(value);
    return is_max || is_min || !function[0] ? value : NAN;
}

static double parse_factor(Parser *parser)
{
    if (accept(parser, "-"))
        return -parse_factor(parser);
    char word[LONGEST_FORMULA + 1];
    int length = (int)strspn(parser->rest, NAME_LETTERS);
    snprintf(word, sizeof word, "%.*s", length, parser->rest);
    parser->rest += length;
    if (accept(parser, "("))
        return parse_call(parser, word);
    if (length > 0 && !word[strspn(word, DIGITS)]) {
        double number = 0;
        for (int i = 0; i < length; i++)
            number = 10 * number + (word[i] - '0');
        return number;
    }
    const int64_t *size = name_map_get(parser->sizes, word);
    parser->uses_a_name = true;
    return size ? (double)*size : NAN;
}

static double parse_product(Parser *parser)
{
    double value = parse_factor(parser);
    while (!isnan(value)) {
        if (accept(parser, "*"))
            value *= parse_factor(parser);
        else if (accept(parser, "//"))
            value = floor(value / parse_factor(parser));
        else if (accept(parser, "/"))
            value /= parse_factor(parser);
        else
            break;
    }
    return value;
}

static double parse_sum(Parser *parser)
{
    double value = parse_product(parser);
    while (!isnan(value)) {
        if (accept(parser, "+"))
            value += parse_product(parser);
        else if (accept(parser, "-"))
            value -= parse_product(parser);
        else
            break;
    }
    return value;
}

bool dim_formula_evaluate(const char *formula, const NameMap *sizes, int64_t *size)
{
    if (strlen(formula) > LONGEST_FORMULA)
        return false;
    Parser parser = {formula, sizes};
    double value = parse_sum(&parser);
    if (*parser.rest || !parser.uses_a_name || !(value >= 0 && value <= INT32_MAX) || value != floor(value))
        return false;
    *size = (int64_t)value;
    return true;
}
