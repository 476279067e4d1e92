/* What the tests of turns, drafts, requests and guard mode share. */
#pragma once

#include "tests/support/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Longer than a test may take. */
#define PATIENCE_MS 600000

static inline void free_options(memplan_options **options)
{
    memplan_options_free(*options);
}
#define AUTO_OPTIONS __attribute__((cleanup(free_options))) memplan_options *

static inline void free_plan(memplan_plan **plan)
{
    memplan_plan_free(*plan);
}
#define AUTO_PLAN __attribute__((cleanup(free_plan))) memplan_plan *

/* With one slot, unless the group is NULL. */
static inline memplan_options *patient(const char *group)
{
    memplan_options *options = memplan_options_new();
    memplan_options_set_wait(options, PATIENCE_MS);
    memplan_options_set_group(options, group, 1);
    return options;
}

static inline memplan_region *get_or_create_one(memplan_connection *connection, uint64_t size,
                                                const char *name)
{
    AUTO_PLAN plan = solve_one(connection, size);
    AUTO_OPTIONS options = patient(NULL);
    return memplan_get_or_create(connection, plan, name, options, NULL);
}

/* Its first byte is `mark`. */
static inline memplan_region *publish_one(memplan_connection *connection, uint64_t size,
                                          const char *name, char mark)
{
    memplan_region *region = get_or_create_one(connection, size, name);
    REQUIRE(region && !memplan_region_is_published(region));
    *(char *)memplan_region_data(region) = mark;
    REQUIRE(memplan_publish(region, NULL));
    return region;
}

/* These have the kernel make the access, which fails where the process's own would fault. */
static inline bool can_read(const void *byte)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    bool readable = write(ends[1], byte, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

static inline bool can_write(void *byte)
{
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    REQUIRE(zeros >= 0);
    bool writable = read(zeros, byte, 1) == 1;
    close(zeros);
    return writable;
}

/* Ends a child with 128 + SIGSEGV if the write faults, and leaves no core file. */
static inline void write_and_exit(volatile char *byte)
{
    prctl(PR_SET_DUMPABLE, 0);
    *byte = 1;
    _exit(0);
}

static inline void stay_until_killed(void)
{
    for (;;)
        pause();
}
