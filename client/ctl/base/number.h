/* Numbers to and from text. All are whole, from 0 to 2^63 - 1. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum number_status {
    NUMBER_EXACT,
    NUMBER_PERHAPS_ROUNDED, /* such as 1.05E+06: the value is set, but digits may be lost */
    NUMBER_MALFORMED,
    NUMBER_NEGATIVE,
    NUMBER_FRACTIONAL,
    NUMBER_AMBIGUOUS,
    NUMBER_OVERFLOW,
};

/* Reads the digits at *text and moves past them. False if there are none or they overflow. */
bool scan_digits(const char **text, uint64_t *value);
/* A number as a spreadsheet or a script may write it: 1024, 1024.0, 1024,00 or 1.024e3. */
enum number_status parse_number(const char *text, uint64_t *value);
/* The rest of a sentence about such a number, as in "is negative". */
const char *number_fault(enum number_status status);
/* Digits and an optional K, M or G. */
bool parse_bytes(const char *text, uint64_t *bytes);

uint64_t greatest_common_divisor(uint64_t a, uint64_t b);
/* The least, of two numbers of which one is above 0. False if it overflows. */
bool common_multiple(uint64_t a, uint64_t b, uint64_t *multiple);

struct digits {
    char text[24];
    size_t length;
};

/* Several times faster than printf, which would be most of the time spent writing a plan. */
void format_digits(struct digits *digits, uint64_t value);

struct formatted {
    char text[64];
};

/* "1,378" */
struct formatted format_count(uint64_t count);
/* "229.9 MiB" */
struct formatted format_size(uint64_t bytes);
/* "241,098,152 bytes (229.9 MiB)" */
struct formatted format_bytes(uint64_t bytes);
