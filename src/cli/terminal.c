#include "cli/terminal.h"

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

void progress_end(const ProgressLine *line)
{
    if (line->visible)
        fputs(ERASE_LINE, stderr);
    if (caught_signal) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
}
