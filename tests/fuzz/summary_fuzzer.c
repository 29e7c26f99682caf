/* CSV files and compact lines, through to a summary, a trend and a comparison. */
#include "input/csv.h"
#include "outputs.h"
#include "text.h"

#define OTHER "core,operation,count,total_cycles,avg_cycles\n0,mailbox_send,10,500,50\n"

/* A compact line is JSON in base64. The input is the JSON, so that changes to it make sense. */
static struct digest *read_input(const uint8_t *data, size_t size)
{
    g_autofree char *text =
        size && *data == '{' ? g_base64_encode(data, size) : g_strndup((char *)data, size);

    return compact__matches(text) ? compact__read(text, NULL) : csv__read((char *)data, size, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct digest *digest = read_input(data, size), *other;

    if (!digest)
        return 0;
    other = csv__read(OTHER, strlen(OTHER), NULL);
    write_digests(digest, other);
    compare(digest, digest);
    digest__free(other);
    digest__free(digest);
    return 0;
}
