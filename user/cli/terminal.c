/* The terminal of the live view. ncurses itself gives it back during Ctrl-Z. */
#include "cli/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#define CONTROL_L '\f'
/* The rows that the table needs before anything optional gets one. */
#define LEAST_TABLE_ROWS 6

struct terminal {
    struct terminal_handlers handlers;
    FILE *file;
    SCREEN *curses;
    unsigned key_source, resize_source;
    int first_row, page_rows; /* of the table, below its heading */
};

bool terminal__is_ours(int fd)
{
    return tcgetpgrp(fd) == getpgrp();
}

int terminal__find(void)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (terminal__is_ours(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR)
            return fd;
    return -1;
}

static bool handle_movement(struct terminal *terminal, int key)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        terminal->first_row--;
        return true;
    case KEY_DOWN:
    case 'j':
        terminal->first_row++;
        return true;
    case KEY_PPAGE:
        terminal->first_row -= terminal->page_rows;
        return true;
    case KEY_NPAGE:
        terminal->first_row += terminal->page_rows;
        return true;
    case KEY_HOME:
        terminal->first_row = 0;
        return true;
    case KEY_END:
        terminal->first_row = G_MAXINT / 2;
        return true;
    case CONTROL_L:
        clearok(curscr, true);
        return true;
    default:
        return key == KEY_RESIZE;
    }
}

static gboolean on_input(G_GNUC_UNUSED int fd, GIOCondition condition, gpointer data)
{
    struct terminal *terminal = data;
    const struct terminal_handlers handlers = terminal->handlers;

    if (condition & (G_IO_HUP | G_IO_ERR | G_IO_NVAL)) {
        terminal->key_source = 0;
        handlers.on_loss(handlers.context);
        return G_SOURCE_REMOVE;
    }
    for (int key = getch(); key != ERR; key = getch()) {
        if (!handle_movement(terminal, key))
            handlers.on_key(handlers.context, key);
        handlers.on_change(handlers.context);
    }
    return G_SOURCE_CONTINUE;
}

static gboolean on_resize(gpointer data)
{
    const struct terminal *terminal = data;

    terminal->handlers.on_change(terminal->handlers.context);
    return G_SOURCE_CONTINUE;
}

/* Ctrl-\ would end aeprof with no chance to restore the terminal. */
static void disable_quit_key(int fd)
{
    struct termios modes;

    if (tcgetattr(fd, &modes) != 0)
        return;
    modes.c_cc[VQUIT] = _POSIX_VDISABLE;
    tcsetattr(fd, TCSANOW, &modes);
    def_prog_mode();
}

struct terminal *terminal__new(int fd, const struct terminal_handlers *handlers, GError **error)
{
    struct terminal *terminal = g_new0(struct terminal, 1);

    setlocale(LC_CTYPE, "");
    terminal->handlers = *handlers;
    /* This comes first, so that ncurses leaves the signal to us. */
    terminal->resize_source = g_unix_signal_add(SIGWINCH, on_resize, terminal);
    terminal->file = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "r+");
    terminal->curses = terminal->file ? newterm(NULL, terminal->file, terminal->file) : NULL;
    if (!terminal->curses || !tigetstr("cup")) {
        error__set(error, ENOTTY, "cannot draw on a terminal of type '%s'; set TERM, say to xterm",
                   g_getenv("TERM") ? g_getenv("TERM") : "");
        terminal__free(terminal);
        return NULL;
    }
    cbreak();
    noecho();
    disable_quit_key(fd);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    /* The default of a second after Escape would hold up the reading of samples. */
    set_escdelay(25);
    curs_set(0);
    terminal->key_source = g_unix_fd_add(fileno(terminal->file), G_IO_IN, on_input, terminal);
    return terminal;
}

void terminal__free(struct terminal *terminal)
{
    if (!terminal)
        return;
    g_clear_handle_id(&terminal->key_source, g_source_remove);
    g_clear_handle_id(&terminal->resize_source, g_source_remove);
    if (terminal->curses) {
        endwin();
        /* The handler of ncurses would take the terminal again after Ctrl-Z. */
        if (signal(SIGTSTP, SIG_DFL) == SIG_IGN)
            signal(SIGTSTP, SIG_IGN);
        delscreen(terminal->curses);
    }
    if (terminal->file)
        fclose(terminal->file);
    g_free(terminal);
}

/* A letter that the locale lacks becomes a question mark. */
static wchar_t letter_at(const char *text)
{
    wchar_t letter = g_utf8_get_char(text);

    return wcwidth(letter) < 0 ? L'?' : letter;
}

/* Where to cut the text. A number goes whole, because a part of it would be another number. */
static const char *end_within(const char *text, int columns)
{
    const char *word = text;

    for (; *text; text = g_utf8_next_char(text)) {
        if (*text == ' ')
            word = text + 1;
        columns -= wcwidth(letter_at(text));
        if (columns < 0)
            return word < text && strchr("~>0123456789", *word) ? word : text;
    }
    return text;
}

/* Fills the row from `column` to its end. */
static void put(int row, int column, const char *text, attr_t attributes)
{
    const char *end = end_within(text, COLS - column);

    if (move(row, column) == ERR)
        return;
    attrset(attributes);
    hline(' ' | attributes, COLS - column);
    for (; text < end; text = g_utf8_next_char(text))
        addnwstr((wchar_t[]){letter_at(text)}, 1);
}

static void put_right(int row, const char *text, attr_t attributes)
{
    put(row, MAX(COLS - (int)strlen(text), 0), text, attributes);
}

/* The heading stays while the rest scrolls. */
static void put_pane(int top, int height, const GPtrArray *lines, int first)
{
    for (int row = 0; row < height; row++) {
        guint index = row ? first + row : 0;

        if (index < lines->len)
            put(top + row, 0, lines->pdata[index], row ? A_NORMAL : A_REVERSE);
    }
}

static void put_table(struct terminal *terminal, int top, int height, const GPtrArray *lines)
{
    int rows = (int)lines->len - 1, last;
    g_autofree char *position = NULL;

    terminal->page_rows = MAX(height - 1, 1);
    terminal->first_row = CLAMP(terminal->first_row, 0, MAX(rows - terminal->page_rows, 0));
    put_pane(top, height, lines, terminal->first_row);
    if (height < 2 || rows <= terminal->page_rows)
        return;
    last = terminal->first_row + terminal->page_rows;
    position = g_strdup_printf(" %d-%d/%d", terminal->first_row + 1, last, rows);
    if (strlen(lines->pdata[0]) + strlen(position) <= (size_t)COLS)
        put_right(top, position, A_REVERSE);
}

static void put_screen(struct terminal *terminal, int top, int bottom, const struct screen *screen)
{
    int spare, function_rows;

    for (guint i = 0; i < screen->facts->len && bottom - top > LEAST_TABLE_ROWS; i++)
        put(top++, 0, screen->facts->pdata[i], A_NORMAL);
    spare = bottom - top - (int)screen->table->len - 1;
    function_rows = bottom - top >= LEAST_TABLE_ROWS + 3 ? (bottom - top) / 3 : 0;
    /* In steps, so that the pane does not jump whenever a row of the table comes or goes. */
    if (function_rows && spare >= 2 * function_rows)
        function_rows *= 2;
    put_table(terminal, top, bottom - top - function_rows, screen->table);
    put_pane(bottom - function_rows, function_rows, screen->functions, 0);
}

static void follow_size(const struct terminal *terminal)
{
    struct winsize size;

    if (ioctl(fileno(terminal->file), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        clearok(curscr, true);
    }
}

void terminal__draw(struct terminal *terminal, const struct terminal_page *page)
{
    int bottom;

    follow_size(terminal);
    bottom = LINES;
    erase();
    put(0, 0, page->title, A_BOLD);
    put_right(0, page->state, A_BOLD);
    if (bottom > 1)
        put(--bottom, 0, page->keys, A_REVERSE);
    if (bottom > LEAST_TABLE_ROWS || (bottom > 1 && *page->message))
        put(--bottom, 0, page->message, A_BOLD);
    if (page->screen)
        put_screen(terminal, 1, bottom, page->screen);
    refresh();
}
