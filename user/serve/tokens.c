/* Reads tokens from a file and from a request, and compares them. */
#include "serve/tokens.h"

#include <errno.h>

#include "base/files.h"

#define MAX_FILE_BYTES (64 << 10)

struct tokens {
    char *path;
    bool regular;
    GPtrArray *known;
};

static bool load(struct tokens *tokens, GError **error)
{
    g_autoptr(GString) text = files__read(tokens->path, MAX_FILE_BYTES, error);
    g_auto(GStrv) lines = NULL;

    if (!text)
        return false;
    /* A comment may be in any 8-bit encoding. */
    if (memchr(text->str, '\0', text->len))
        return fail(error, EINVAL, "it is UTF-16 or not text; save it as ASCII or UTF-8");
    g_string_replace(text, "\ufeff", "", 0); /* the byte order mark */
    lines = g_strsplit_set(text->str, "\r\n", -1);
    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line) && **line != '#')
            g_ptr_array_add(tokens->known, g_strdup(*line));
    return tokens->known->len ||
           fail(error, EINVAL, "it has only blank lines and # comments; put a token on a line");
}

static bool name_the_file(const struct tokens *tokens, GError **error)
{
    g_prefix_error(error, "cannot use the token file %s: ", tokens->path);
    return false;
}

struct tokens *tokens__new(const char *path, GError **error)
{
    struct tokens *tokens = g_new(struct tokens, 1);

    *tokens = (struct tokens){g_strdup(path), g_file_test(path, G_FILE_TEST_IS_REGULAR),
                              g_ptr_array_new_with_free_func(g_free)};
    if (!load(tokens, error) && !name_the_file(tokens, error))
        g_clear_pointer(&tokens, tokens__free);
    return tokens;
}

void tokens__free(struct tokens *tokens)
{
    if (!tokens)
        return;
    g_ptr_array_unref(tokens->known);
    g_free(tokens->path);
    g_free(tokens);
}

bool tokens__refresh(struct tokens *tokens, GError **error)
{
    if (!tokens->regular)
        return true;
    g_ptr_array_set_size(tokens->known, 0);
    /* Opening a pipe that took its place would stop the profiling. */
    if (!g_file_test(tokens->path, G_FILE_TEST_IS_REGULAR))
        error__set(error, ENOENT, "it is gone; put it back");
    else if (load(tokens, error))
        return true;
    return name_the_file(tokens, error);
}

/* HTTP lets a scheme have any case, which libmicrohttpd's reader does not. */
char *tokens__offered(const char *authorization)
{
    g_auto(GStrv) words = g_strsplit(authorization, " ", 2);
    g_autofree char *decoded = NULL, *pair = NULL;
    gsize size;

    if (g_strv_length(words) < 2)
        return NULL;
    if (!g_ascii_strcasecmp(words[0], "Bearer"))
        return g_strdup(g_strstrip(words[1]));
    if (g_ascii_strcasecmp(words[0], "Basic"))
        return NULL;
    decoded = (char *)g_base64_decode(words[1], &size);
    pair = g_strndup(decoded, size);
    return strlen(pair) == size && strchr(pair, ':') ? g_strdup(strchr(pair, ':') + 1) : NULL;
}

/* The time that it takes does not tell how much of a guess was right. */
static bool same_bytes(const char *left, const char *right, size_t size)
{
    volatile unsigned char difference = 0;

    for (size_t i = 0; i < size; i++)
        difference |= left[i] ^ right[i];
    return !difference;
}

bool tokens__accept(const struct tokens *tokens, const char *offered)
{
    size_t size = strlen(offered);
    bool accepted = false;

    for (unsigned i = 0; i < tokens->known->len; i++)
        if (strlen(tokens->known->pdata[i]) == size)
            accepted |= same_bytes(tokens->known->pdata[i], offered, size);
    return accepted;
}
