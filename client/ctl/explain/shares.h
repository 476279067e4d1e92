/*
 * Who the live bytes of a picture belong to. An owner is a buffer together with the tensors that
 * take over its bytes in place, as in the rows that convert writes, and has the first one's index.
 */
#pragma once

#include "client/ctl/report/picture.h"

/* What the columns [first, end) would lose without the owner. */
struct share {
    int64_t bytes;
    uint32_t first, end;
    uint32_t partner; /* another owner that has to go too, or NO_BUFFER */
};

struct shares {
    uint32_t *owners; /* for each buffer */
    size_t *starts;   /* owner i has items[starts[i]] up to items[starts[i + 1]] */
    struct share *items;
};

/* For a picture that is measured. Needs shares_clear even after a failure. */
bool shares_find(struct shares *shares, const struct picture *picture);
void shares_clear(struct shares *shares);
#define AUTO_SHARES __attribute__((cleanup(shares_clear))) struct shares

/* The next tensor of the same owner, or NO_BUFFER. */
uint32_t heir_in_place_of(const struct picture *picture, uint32_t buffer);
