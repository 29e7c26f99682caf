/* The first line as an Authorization header and as an address, and the rest as a token file. */
#include "fuzzer.h"
#include "serve/address.h"
#include "serve/tokens.h"

/* No socket is opened. */
static void read_address(const char *text)
{
    union address address, again;
    g_autofree char *printed = NULL;

    if (!address__parse(&address, text, NULL))
        return;
    printed = address__text(&address);
    g_assert_true(address__parse(&again, printed, NULL));
    g_assert_cmpmem(&address.v6, sizeof(address.v6), &again.v6, sizeof(again.v6));
}

/* What lets a request in must stand in the file, and be neither blank nor a comment. */
static void authorize(const char *header, GString *content)
{
    g_autofree char *offered = tokens__offered(header);
    FILE *file = rewrite(scratch_path());
    struct tokens *tokens;

    fwrite(content->str, 1, content->len, file);
    fclose(file);
    tokens = tokens__new(scratch_path(), NULL);
    if (tokens && offered && tokens__accept(tokens, offered)) {
        g_string_replace(content, "\ufeff", "", 0);
        g_assert_nonnull(strstr(content->str, offered));
        g_assert_true(*offered && *offered != '#' && !strpbrk(offered, "\r\n"));
    }
    tokens__free(tokens);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, size);
    g_autofree char *line = g_strndup(text->str, strcspn(text->str, "\n"));

    read_address(line);
    authorize(line, g_string_erase(text, 0, MIN(strlen(line) + 1, size)));
    return 0;
}
