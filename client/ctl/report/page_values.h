/* The members of the page's JSON, each with its key and a comma after it. data.js reads them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* A list of numbers is one string, between these two. */
void start_numbers(FILE *stream, const char *key);
void write_number(FILE *stream, uint64_t number);
void end_numbers(FILE *stream);

/* As a string, since a JavaScript number would round it. MEMPLAN_NONE is null. */
void write_bytes(FILE *stream, const char *key, uint64_t bytes);
void write_text(FILE *stream, const char *key, const char *text);
/* The array alone, with no key or comma. */
void write_array(FILE *stream, const char *const *texts, size_t count);

/*
 * Texts that repeat or are NULL, each `stride` bytes after the one before. False, with a message,
 * if out of memory.
 */
bool write_words(FILE *stream, const char *key, const char *const *first, size_t stride,
                 size_t count);
