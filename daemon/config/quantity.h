/* Numbers as flags and the configuration write them. Each returns what it expected, or NULL. */
#pragma once

#include <stdint.h>

typedef const char *quantity_parser(const char *text, uint64_t *value);

/* The first takes K, M, G and T, as powers of 1024. The last gives milliseconds. */
quantity_parser parse_bytes, parse_budget, parse_count, parse_seconds;
