/* Turns C++ and Rust symbols into the names that people read. */
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "binary/internal.h"

/* Back references let a short symbol expand exponentially. One that passes this stays mangled. */
#define MAX_DEMANGLED 16384

typedef int demangler(const char *name, int options, demangle_callbackref emit, void *context);

struct output {
    GString *text;
    jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *context)
{
    struct output *output = context;

    if (output->text->len + length > MAX_DEMANGLED)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, piece, length);
}

static bool attempt(demangler *demangle, const char *name, GString *text)
{
    struct output output = {.text = g_string_truncate(text, 0)};

    if (setjmp(output.too_long))
        return false;
    return demangle(name, DMGL_NO_OPTS, append, &output) && text->len;
}

static char *demangle(const char *name)
{
    const char *suffix = strchrnul(name, '@');
    g_autofree char *bare = g_strndup(name, suffix - name);
    g_autoptr(GString) text = g_string_new(NULL);

    /* Rust first, since its older symbols are valid C++ too. */
    if (attempt(rust_demangle_callback, bare, text) ||
        attempt(cplus_demangle_v3_callback, bare, text))
        return g_strconcat(text->str, suffix, NULL);
    return g_strdup(name);
}

const char *binary__demangle(struct binary *binary, const char *name)
{
    char *readable;

    if (!name || name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') ||
        strnlen(name, MAX_DEMANGLED) == MAX_DEMANGLED)
        return name;
    if (!binary->demangled)
        binary->demangled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    readable = g_hash_table_lookup(binary->demangled, name);
    if (!readable) {
        readable = demangle(name);
        g_hash_table_insert(binary->demangled, g_strdup(name), readable);
    }
    return readable;
}
