/* Seeded random problems, and plain, slow answers to hold the planner against. */
#pragma once

#include "proto/problem.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum feature {
    WITH_ALIGNMENT = 1,
    WITH_PINS = 2, /* aligned, and clear of each other */
    WITH_GAPS = 4,
    WITH_EMPTY = 8,
    FEATURE_SETS = 16,
};

uint64_t random_below(uint64_t *state, uint64_t limit);

/* The buffer must be the last one added. */
void add_random_gaps(struct mp_problem *problem, size_t index, uint64_t *state);
void add_random_pins(struct mp_problem *problem, uint64_t *state, uint64_t size_limit);

/* A checked problem of up to `most` buffers. The seed's low bits choose its features. */
struct mp_problem random_problem(uint64_t seed, size_t most);

/* A checked problem of these buffers, named "a", "b" and so on. */
struct mp_problem listed_problem(const struct mp_buffer *buffers, size_t count);
#define PROBLEM_OF(...)                               \
    listed_problem((struct mp_buffer[]){__VA_ARGS__}, \
                   sizeof((struct mp_buffer[]){__VA_ARGS__}) / sizeof(struct mp_buffer))

bool reference_is_live(const struct mp_problem *problem, size_t index, uint64_t step);
bool reference_collide(const struct mp_problem *problem, const uint64_t *offsets, size_t a,
                       size_t b);
bool reference_is_valid(const struct mp_problem *problem, const uint64_t *offsets);
uint64_t reference_peak(const struct mp_problem *problem, const uint64_t *offsets);

/* Offsets by "basic" or one of the seven first-fit strategies. */
void reference_plan(const struct mp_problem *problem, const char *strategy, uint64_t *offsets);

/* The least peak of any plan. It tries every order, so keep to a handful of buffers. */
uint64_t reference_optimum(const struct mp_problem *problem);

#define assert_for_seed(seed, condition)                        \
    do {                                                        \
        if (!(condition))                                       \
            fail_msg("seed %" PRIu64 ": %s", seed, #condition); \
    } while (0)

#define assert_contains(text, part)                       \
    do {                                                  \
        if (!strstr(text, part))                          \
            fail_msg("\"%s\" is not in: %s", part, text); \
    } while (0)
