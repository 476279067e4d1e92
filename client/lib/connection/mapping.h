/* Mappings of the arena's memfd. */
#pragma once

#include "client/lib/base/descriptors.h"

#include <stddef.h>
#include <stdint.h>

/* All zero is none. */
struct mp_mapping {
    struct mp_addresses *range; /* the bytes, between inaccessible margins */
    char *bytes;
};

/*
 * Maps `size` bytes from `offset`, left out of forked children and core dumps. Address and offset
 * agree modulo 2 MiB. Returns 0 or an errno.
 */
int mp_mapping_open(struct mp_mapping *mapping, int descriptor, uint64_t offset, uint64_t size,
                    int protection);
/* From now on, this process's writes go to copies of their pages. Returns 0 or an errno. */
int mp_mapping_make_private(const struct mp_mapping *mapping, int descriptor, uint64_t offset,
                            size_t size);
/* Keeps the addresses, with nothing behind them. */
void mp_mapping_blank(const struct mp_mapping *mapping);
void mp_mapping_close(struct mp_mapping *mapping);
