#include "cli/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 20 /* for the work to notice a signal and clean up, after which SIGALRM ends it */
};

static const double QUIET_SECONDS = 0.3, REDRAW_SECONDS = 0.1;
static const char ERASE_LINE[] = "\r\033[K";
static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

static volatile sig_atomic_t caught_signal;

static bool is_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

bool wants_color(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    return is_terminal(stream) && !(no_color && *no_color);
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void catch_signal(int number)
{
    if (!caught_signal)
        alarm(GRACE_SECONDS);
    caught_signal = number;
}

static int show_progress(void *user, const char *stage, int64_t done, int64_t total)
{
    ProgressLine *line = user;
    if (line->enabled && now_seconds() >= line->next_seconds) {
        line->visible = true;
        line->next_seconds = now_seconds() + REDRAW_SECONDS;
        if (total > 0)
            fprintf(stderr, "%s%s: %.0f%%", ERASE_LINE, stage, 100 * (double)done / (double)total);
        else
            fprintf(stderr, "%s%s...", ERASE_LINE, stage);
    }
    return caught_signal;
}

void progress_begin(ProgressLine *line, refold_context *context)
{
    *line = (ProgressLine){.enabled = is_terminal(stderr), .next_seconds = now_seconds() + QUIET_SECONDS};
    refold_set_progress(context, show_progress, line);
    for (size_t i = 0; i < sizeof ending_signals / sizeof *ending_signals; i++) {
        struct sigaction action;
        sigaction(ending_signals[i], NULL, &action);
        if (action.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(ending_signals[i], &(struct sigaction){.sa_handler = catch_signal, .sa_flags = SA_RESTART}, NULL);
    }
    /* A write past the limit on file size then fails like any other. */
    signal(SIGXFSZ, SIG_IGN);
}

void progress_end(const ProgressLine *line, bool has_saved)
{
    if (has_saved) {
        signal(SIGPIPE, SIG_IGN);
        signal(SIGALRM, SIG_IGN);
    }
    if (line->visible)
        fputs(ERASE_LINE, stderr);
    if (caught_signal && !has_saved) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
}

/* Writing to such a stream still fails. */
void reserve_standard_streams(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

/* The length of the character at |bytes| if it is valid and no control character, else 0. */
static size_t printable_length(const unsigned char *bytes)
{
    static const struct {
        unsigned char first_low, first_high, second_low, second_high, length;
    } forms[] = {
        {0xc2, 0xc2, 0xa0, 0xbf, 2}, {0xc3, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3},
        {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3},
        {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if (bytes[0] < forms[i].first_low || bytes[0] > forms[i].first_high || bytes[1] < forms[i].second_low ||
            bytes[1] > forms[i].second_high)
            continue;
        for (size_t k = 2; k < forms[i].length; k++)
            if ((bytes[k] & 0xc0) != 0x80)
                return 0;
        return forms[i].length;
    }
    return bytes[0] >= ' ' && bytes[0] < 0x7f;
}

void escape_text(char *result, const char *text)
{
    while (*text) {
        size_t length = printable_length((const unsigned char *)text);
        if (length)
            result = mempcpy(result, text, length);
        else
            result += sprintf(result, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    *result = '\0';
}
