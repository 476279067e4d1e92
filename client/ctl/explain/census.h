/* The owners (see shares.h) that are live in a column, for one column after another. */
#pragma once

#include "client/ctl/explain/shares.h"

struct census {
    const struct picture *picture;
    struct shares shares;
    uint32_t *by_size, *ranks; /* the owners, largest first; and each one's place there */
    uint32_t *pieces_live;     /* for each owner */
    uint32_t *tree;            /* a Fenwick tree that counts the live ones by rank */
    uint64_t *starts, *ends;   /* sorted: a piece's column in the high half, its owner in the low */
    size_t started, ended;
    size_t count; /* of live owners */
};

/* Needs census_clear even after a failure. */
bool census_init(struct census *census, const struct picture *picture);
void census_clear(struct census *census);
#define AUTO_CENSUS __attribute__((cleanup(census_clear))) struct census

/* It cannot go back, except by a rewind to before the first column. */
void census_move_to(struct census *census, uint32_t column);
void census_rewind(struct census *census);
/* The largest is 0, and the smallest count - 1. */
uint32_t census_owner(const struct census *census, size_t place);
