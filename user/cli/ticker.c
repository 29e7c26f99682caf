/* Progress: one line that is rewritten, or where that would do harm, a plain line now and then. */
#include "cli/ticker.h"

#include <termios.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/console.h"
#include "cli/terminal.h"

/* The gaps between plain lines double from the one to the other. */
#define FIRST_LINE_SECONDS 10
#define LONGEST_GAP_SECONDS 600

struct ticker {
    double seconds, next_line;
    uint64_t start_ns;
    bool launched, paused;
    unsigned timer;
};

/* A program that draws on the terminal, edits a line or asks for a password turns these off. */
static bool terminal_is_busy(void)
{
    struct termios modes;

    return tcgetattr(STDERR_FILENO, &modes) == 0 &&
           (!terminal__is_ours(STDERR_FILENO) ||
            (modes.c_lflag & (ICANON | ECHO)) != (ICANON | ECHO));
}

static gboolean on_timer(gpointer data)
{
    struct ticker *ticker = data;
    double elapsed = (double)(system__now_ns() - ticker->start_ns) / NS_PER_SECOND;
    g_autoptr(GString) text = g_string_new(NULL);

    if (terminal_is_busy())
        return G_SOURCE_CONTINUE;
    g_string_printf(text, "%s, %.0f s", ticker->paused ? "paused" : "measuring", elapsed);
    if (ticker->seconds > 0)
        g_string_append_printf(text, " of %.10g s", ticker->seconds);
    if (!ticker->launched && isatty(STDERR_FILENO)) {
        console__status(text->str);
    } else if (elapsed >= ticker->next_line) {
        console__say("%s; kill -USR1 %d writes the outputs so far", text->str, getpid());
        ticker->next_line += MIN(ticker->next_line, LONGEST_GAP_SECONDS);
    }
    return G_SOURCE_CONTINUE;
}

struct ticker *ticker__new(double seconds, bool launched)
{
    struct ticker *ticker = g_new(struct ticker, 1);

    *ticker = (struct ticker){
        .seconds = seconds,
        .next_line = FIRST_LINE_SECONDS,
        .start_ns = system__now_ns(),
        .launched = launched,
    };
    ticker->timer = g_timeout_add(1000, on_timer, ticker);
    return ticker;
}

void ticker__free(struct ticker *ticker)
{
    if (!ticker)
        return;
    console__status("");
    g_source_remove(ticker->timer);
    g_free(ticker);
}

void ticker__set_paused(struct ticker *ticker, bool paused)
{
    ticker->paused = paused;
}
