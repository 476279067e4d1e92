#include "client/ctl/report/page_values.h"

#include "client/ctl/base/message.h"
#include "client/ctl/report/escape.h"

#include <inttypes.h>
#include <memplan.h>
#include <stdlib.h>
#include <string.h>

void start_numbers(FILE *stream, const char *key)
{
    fprintf(stream, "\"%s\":\"", key);
}

/* Five bits a character, the highest first. The last is from the first half of the alphabet. */
void write_number(FILE *stream, uint64_t number)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    int shift = 0;
    while (number >> shift >= 32)
        shift += 5;
    for (; shift >= 0; shift -= 5)
        putc_unlocked(alphabet[(number >> shift & 31) + (shift > 0 ? 32 : 0)], stream);
}

void end_numbers(FILE *stream)
{
    fputs("\",\n", stream);
}

void write_bytes(FILE *stream, const char *key, uint64_t bytes)
{
    if (bytes == MEMPLAN_NONE)
        fprintf(stream, "\"%s\":null,", key);
    else
        fprintf(stream, "\"%s\":\"%" PRIu64 "\",", key, bytes);
}

void write_text(FILE *stream, const char *key, const char *text)
{
    fprintf(stream, "\"%s\":", key);
    write_script_string(stream, text);
    fputs(",", stream);
}

void write_array(FILE *stream, const char *const *texts, size_t count)
{
    fputs("[", stream);
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? "," : "", stream);
        write_script_string(stream, texts[i]);
    }
    fputs("]", stream);
}

static const char *word_at(const char *const *first, size_t stride, size_t index)
{
    return *(const char *const *)((const char *)first + index * stride);
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Each word stands once, and the list numbers them from 1. With no words, it is empty. */
bool write_words(FILE *stream, const char *key, const char *const *first, size_t stride,
                 size_t count)
{
    const char **words = calloc(count + 1, sizeof *words);
    if (!words)
        return fail_allocation();
    size_t given = 0, distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (word_at(first, stride, i))
            words[given++] = word_at(first, stride, i);
    qsort(words, given, sizeof *words, compare_words);
    for (size_t i = 0; i < given; i++)
        if (distinct == 0 || strcmp(words[i], words[distinct - 1]) != 0)
            words[distinct++] = words[i];

    fprintf(stream, "\"%s\":{", key);
    start_numbers(stream, "list");
    for (size_t i = 0; distinct > 0 && i < count; i++) {
        const char *word = word_at(first, stride, i);
        const char **found =
            word ? bsearch(&word, words, distinct, sizeof word, compare_words) : NULL;
        write_number(stream, found ? (uint64_t)(found - words) + 1 : 0);
    }
    end_numbers(stream);
    fputs("\"words\":", stream);
    write_array(stream, words, distinct);
    fputs("},\n", stream);
    free(words);
    return true;
}
