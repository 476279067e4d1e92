/* Output files that are written whole or not at all. */
#pragma once

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

enum output_kind {
    OUTPUT_STDOUT,
    OUTPUT_DIRECT,   /* a device, a pipe or an inherited descriptor, which cannot be replaced */
    OUTPUT_REPLACED, /* by renaming a temporary file */
};

struct output {
    const char *path;
    enum output_kind kind;
    FILE *stream;

    char target[PATH_MAX]; /* the path, with links followed */
    char temporary[PATH_MAX + sizeof "/.memplanctl-XXXXXX"];
    mode_t mode;
    uid_t owner;
    gid_t group;
    sigset_t old_signals;
};

/* Touches nothing. Call it before long work, so that a mistyped path is found early. */
bool output_prepare(struct output *output, const char *path);
bool output_open(struct output *output);
/* Keeps what was written if it is `complete` and all of it could be stored. */
bool output_close(struct output *output, bool complete);

/* Says so if the output would replace the file that is read, which is "-" for stdin. */
bool output_spares(const struct output *output, const char *input_path);
