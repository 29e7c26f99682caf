/* Unpacks MiniDebugInfo: a small ELF file with the symbols that .dynsym lacks, packed with xz. */
#include <lzma.h>

#include "binary/internal.h"

#define MAX_UNPACKED (256 << 20)
#define MAX_DECODER_MEMORY (128 << 20)

struct binary *binary__open_mini_debug(const struct binary *binary)
{
    GElf_Shdr header;
    Elf_Data *packed = elf_rawdata(binary__section(binary, ".gnu_debugdata", &header), NULL);
    g_autoptr(GByteArray) image = NULL;
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status;

    if (!packed || binary__changed(binary))
        return NULL;
    image = g_byte_array_new();
    status = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (status == LZMA_OK && image->len < MAX_UNPACKED) {
        uint8_t chunk[65536];

        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = lzma_code(&stream, LZMA_FINISH);
        g_byte_array_append(image, chunk, sizeof(chunk) - stream.avail_out);
    }
    lzma_end(&stream);
    if (status == LZMA_STREAM_END)
        return binary__from_memory(image->data, image->len, binary->path, NULL);
    binary__note(binary, "The MiniDebugInfo in %s was not used: it is damaged or over 256 MiB.",
                 binary->path);
    return NULL;
}
