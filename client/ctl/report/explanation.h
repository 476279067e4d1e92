/* Why the peak is what it is, and what would lower it: plain data, for explain and the report. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Steps [lower, upper), in all of which the same buffers are live. With an op, it is one step. */
struct full_steps {
    uint64_t lower, upper, bytes;
    const char *op, *type; /* each may be NULL */
};

/* A buffer that has to shrink or move. */
struct culprit {
    uint32_t buffer;   /* its index in the picture */
    size_t heir_count; /* of the tensors that take over its bytes in place, and go with it */
    uint64_t bytes;    /* the most that it and they need in one of the full steps */
    const char *maker; /* the type of the op that starts it, or else its id; may be NULL */
};

/* Options that change the problem. */
struct lever {
    char options[80];    /* to append to the command line, such as "--order best --in-place" */
    const char *demand;  /* what it asks of the runtime: a phrase without a full stop */
    uint64_t peak;       /* MEMPLAN_NONE without a plan */
    const char *outcome; /* such as "fits", "no gain" or "not run"; "" if there is nothing to say */
};

enum {
    MAX_LEVERS = 8,
    MAX_REMARKS = 9
};

/* It is of one memory. */
struct explanation {
    uint64_t peak;     /* of the plan or placement that is explained */
    uint64_t capacity; /* or MEMPLAN_NONE */
    uint64_t most_live;
    bool is_of_given_offsets;
    bool has_collisions; /* then the peak is nothing to compare with */

    /* If is_over_capacity, the steps with more than the capacity; else those with the most live. */
    bool is_over_capacity;
    struct full_steps *steps; /* in order; there may be millions */
    size_t count;
    uint64_t step_count; /* the sum of their lengths */

    struct culprit *shrink; /* the largest first */
    size_t shrink_count;
    uint64_t most_live_without; /* those buffers */

    struct lever levers[MAX_LEVERS];
    size_t lever_count;

    /* Whole sentences, on why the peak is not the most live. */
    const char *remarks[MAX_REMARKS];
    size_t remark_count;
};

static inline void explanation_clear(struct explanation *explanation)
{
    free(explanation->steps);
    free(explanation->shrink);
}
#define AUTO_EXPLANATION __attribute__((cleanup(explanation_clear))) struct explanation
