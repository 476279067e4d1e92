/*
 * The ledger's container: batches of bytes in a file. A batch counts only once the header points
 * past it, and the header changes in one small write, so a kill at any instant leaves a whole
 * journal.
 */
#pragma once

#include "proto/writer.h"

#define JOURNAL_VERSION 1

struct journal {
    int fd;
    uint64_t start, size, check; /* of the batches that count */
};

/* These two leave errno set on failure. A batch is less than 4 GiB. */
bool journal_append(struct journal *journal, const char *batch, size_t size);
/* Replaces all batches with this one. An all-zero journal with an empty file starts this way. */
bool journal_replace(struct journal *journal, const char *batch, size_t size);
/* Makes every later journal_read fail. */
void journal_spoil(const struct journal *journal);

/* Reads and checks the journal at `journal->fd`, and joins its batches. The caller clears
 * `content`. */
bool journal_read(struct journal *journal, struct mp_writer *content, struct mp_error *error);
