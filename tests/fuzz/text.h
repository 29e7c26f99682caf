/* For the fuzzers of text: most changes of a byte only break the syntax, so this changes values. */
#pragma once

#include "fuzzer.h"

static const char *const odd_values[] = {
    "0",
    "1",
    "2",
    "-1",
    "1000",
    "65535",
    "2147483647",
    "-2147483648",
    "4294967295",
    "9223372036854775807",
    "ffffffffffffffff",
    "0.5",
    "1e9",
    "1e19",
    "1e30",
    "-1e30",
    "1e-9",
    "1e-300",
    "null",
    "true",
    "false",
    "[]",
    "{}",
    "\"\"",
    "\"absent\"",
    "\"lower_bound\"",
    "\"\\u001b]%s\\n</script>\"",
    "\"=\\u00e9;\\\",\\ud83d\\ude00\"",
};

static inline bool is_in_value(char letter)
{
    return !strchr(",:;[]{} \t\n", letter);
}

static inline size_t find_value(const char *text, size_t size, unsigned *seed, size_t *length)
{
    size_t start = draw(seed, size), end = start;

    while (start > 0 && is_in_value(text[start - 1]))
        start--;
    while (end < size && is_in_value(text[end]))
        end++;
    *length = end - start;
    return start;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    g_autoptr(GString) text = g_string_new_len((char *)data, size);
    size_t start, length, other, other_length;

    if (!size || !draw(&seed, 4))
        return LLVMFuzzerMutate(data, size, room);
    start = find_value(text->str, size, &seed, &length);
    other = find_value(text->str, size, &seed, &other_length);
    g_string_erase(text, start, length);
    if (draw(&seed, 4))
        g_string_insert(text, start, odd_values[draw(&seed, G_N_ELEMENTS(odd_values))]);
    else
        g_string_insert_len(text, start, (char *)data + other, other_length);
    memcpy(data, text->str, MIN(text->len, room));
    return MIN(text->len, room);
}
