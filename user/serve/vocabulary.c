/* A set that stops growing. */
#include "serve/vocabulary.h"

#include <glib.h>

#define MAX_WORD_BYTES 200

struct vocabulary {
    unsigned limit;
    GHashTable *words;
};

struct vocabulary *vocabulary__new(unsigned limit)
{
    struct vocabulary *vocabulary = g_new(struct vocabulary, 1);

    *vocabulary =
        (struct vocabulary){limit, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return vocabulary;
}

void vocabulary__free(struct vocabulary *vocabulary)
{
    if (!vocabulary)
        return;
    g_hash_table_unref(vocabulary->words);
    g_free(vocabulary);
}

const char *vocabulary__word(struct vocabulary *vocabulary, const char *name)
{
    /* The hash keeps apart long names that begin alike, as those of C++ do. */
    g_autofree char *word =
        strlen(name) > MAX_WORD_BYTES
            ? g_strdup_printf("%.*s~%08x", MAX_WORD_BYTES, name, g_str_hash(name))
            : g_strdup(name);
    const char *known = g_hash_table_lookup(vocabulary->words, word);

    if (known)
        return known;
    if (g_hash_table_size(vocabulary->words) >= vocabulary->limit)
        return VOCABULARY_OTHER;
    g_hash_table_add(vocabulary->words, word);
    return g_steal_pointer(&word);
}
