/* The command line: one table of options gives both the parser and the help. */
#pragma once

#include "client/ctl/formats/input.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum option_id {
    OPTION_NAME,
    OPTION_ARENA,
    OPTION_SIZE,
    OPTION_STEPS,
    OPTION_OUTPUT,
    OPTION_PREFIX,
    OPTION_STRATEGY,
    OPTION_CAPACITY,
    OPTION_POOL,
    OPTION_TIME_LIMIT,
    OPTION_THREADS,
    OPTION_ALIGN,
    OPTION_ORDER,
    OPTION_EXTERNAL,
    OPTION_PERSISTENT,
    OPTION_IN_PLACE,
    OPTION_OVERLAP,
    OPTION_DIM,
    OPTION_FUSE_QDQ,
    OPTION_SIGNATURE,
    OPTION_DEVICE,
    OPTION_IGNORE_OFFSETS,
    OPTION_WAIT,
    OPTION_KEEP,
    OPTION_INTERVAL,
    OPTION_FRAMES,
    OPTION_JSON,
    OPTION_SOCKET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
};

/* Sets of options are bit masks. */
#define WITH(option) ((uint64_t)1 << OPTION_##option)
#define COMMON_OPTIONS (WITH(SOCKET) | WITH(HELP) | WITH(VERSION))
#define IMPORT_OPTIONS \
    (WITH(IN_PLACE) | WITH(OVERLAP) | WITH(DIM) | WITH(FUSE_QDQ) | WITH(SIGNATURE) | WITH(DEVICE))
#define READING_OPTIONS                                                                     \
    (WITH(ALIGN) | WITH(ORDER) | WITH(EXTERNAL) | WITH(PERSISTENT) | WITH(IGNORE_OFFSETS) | \
     IMPORT_OPTIONS)
#define PLANNING_OPTIONS \
    (WITH(STRATEGY) | WITH(CAPACITY) | WITH(TIME_LIMIT) | WITH(THREADS) | READING_OPTIONS)

enum {
    MAX_OPERANDS = 3
};

struct arguments {
    const char *command;
    const char *operands[MAX_OPERANDS + 1]; /* one more, to name the first that is too many */
    size_t operand_count;
    char **program; /* for a command that runs one: its words, up to a NULL */
    uint64_t given;
    const char *text[OPTION_COUNT]; /* NULL unless given */
    uint64_t number[OPTION_COUNT];  /* 0 unless given; a time is in milliseconds */
    const char *dims[MAX_DIMS];     /* every --dim */
    size_t dim_count;
    bool has_max_dim;
    size_t max_dim; /* then, the place of NAME=max among them */
    struct pool_list pools;
    struct kind_list kinds;
};

bool arguments_parse(struct arguments *arguments, int argc, char **argv,
                     bool (*runs_program)(const char *command));
/* The long name of the first option in a set that is not empty. */
const char *first_option_name(uint64_t set);
/* The options of a set as they were given, each after a space. NULL, with a message, on failure. */
char *repeat_options(const struct arguments *arguments, uint64_t set);
void print_options(uint64_t set);
/* Prints " --name NAME" and so on, for a usage line. */
void print_option_usage(uint64_t set);
