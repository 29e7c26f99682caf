/* gzip members, through zlib. */
#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
/* Higher levels take several times as long on columns of numbers, for a few percent. */
#define LEVEL 4
#define BUFFER_BYTES 65536

struct gzip_reader {
    FILE *in;
    z_stream stream;
    Bytef input[BUFFER_BYTES], output[BUFFER_BYTES];
};

void gzip__write(const void *data, size_t size, FILE *out)
{
    z_stream stream = {.next_in = data};
    Bytef buffer[BUFFER_BYTES];
    int status;

    if (deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        g_error("out of memory");
    do {
        stream.avail_in = MIN(size - stream.total_in, UINT_MAX);
        stream.next_out = buffer;
        stream.avail_out = sizeof buffer;
        status = deflate(&stream, stream.total_in + stream.avail_in < size ? Z_NO_FLUSH : Z_FINISH);
        fwrite(buffer, 1, sizeof buffer - stream.avail_out, out);
    } while (status == Z_OK);
    deflateEnd(&stream);
}

struct gzip_reader *gzip_reader__new(FILE *in)
{
    struct gzip_reader *reader = g_new0(struct gzip_reader, 1);

    reader->in = in;
    if (inflateInit2(&reader->stream, GZIP_WINDOW))
        g_error("out of memory");
    return reader;
}

void gzip_reader__free(struct gzip_reader *reader)
{
    if (!reader)
        return;
    inflateEnd(&reader->stream);
    g_free(reader);
}

enum gzip_result gzip_reader__next(struct gzip_reader *reader, GString *text, size_t limit)
{
    z_stream *stream = &reader->stream;
    int status = Z_OK;

    g_string_truncate(text, 0);
    inflateReset(stream);
    while (status == Z_OK && text->len <= limit) {
        if (!stream->avail_in) {
            stream->next_in = reader->input;
            stream->avail_in = fread(reader->input, 1, BUFFER_BYTES, reader->in);
        }
        stream->next_out = reader->output;
        stream->avail_out = BUFFER_BYTES;
        status = inflate(stream, Z_NO_FLUSH);
        g_string_append_len(text, (char *)reader->output, BUFFER_BYTES - stream->avail_out);
    }
    if (text->len > limit)
        return GZIP_TOO_LARGE;
    if (status == Z_STREAM_END)
        return GZIP_WHOLE;
    return status == Z_BUF_ERROR ? GZIP_CUT_OFF : GZIP_CORRUPT;
}
