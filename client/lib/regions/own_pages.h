/* The caller's own pages: what kind they are, and how others take their place. */
#pragma once

#include "proto/error.h"

/* Whole pages. */
struct mp_pages {
    char *start;
    size_t size;
};

/* Fails, naming the kind, unless all are private, anonymous, writable and not locked. */
bool mp_pages_check_ordinary(struct mp_pages pages, struct mp_error *error);
/*
 * If the file has the same bytes at `offset`, a copy-on-write mapping of them takes the pages'
 * place. Here and below, a thread that reads sees no gap, and a failure changes nothing.
 */
bool mp_pages_replace_if_equal(struct mp_pages pages, int file, uint64_t offset, bool *equal,
                               struct mp_error *error);
/* Ordinary pages take their place, with the same bytes or else with zeros. */
bool mp_pages_make_ordinary(struct mp_pages pages, bool keep_bytes, struct mp_error *error);
