/* Mappings of the arena's memfd. */
#pragma once

#include "client/lib/base/descriptors.h"
#include "proto/error.h"

#include <stddef.h>
#include <stdint.h>

/* So that huge pages can be mapped, and aligned offsets are aligned addresses. */
#define MP_MAPPING_ALIGNMENT ((size_t)2 << 20)

/* All zero is none. */
struct mp_mapping {
    struct mp_addresses *range; /* the bytes, and any margins */
    char *bytes;
};

/*
 * Maps `size` bytes from `offset`, left out of forked children and core dumps. Address and offset
 * agree modulo 2 MiB. They lie at `wish` if that is given and free, and else between inaccessible
 * margins. Returns 0 or an errno.
 */
int mp_mapping_open(struct mp_mapping *mapping, char *wish, int descriptor, uint64_t offset,
                    uint64_t size, int protection);
/* From now on, this process's writes go to copies of their pages. Returns 0 or an errno. */
int mp_mapping_make_private(const struct mp_mapping *mapping, int descriptor, uint64_t offset,
                            size_t size);
/* Keeps the addresses, with nothing behind them. */
bool mp_mapping_blank(const struct mp_mapping *mapping);
void mp_mapping_close(struct mp_mapping *mapping);
/* Fails with a message that names the limit behind an errno from above. */
bool mp_fail_mapping(struct mp_error *error, const char *what, uint64_t size, int cause);
