#include "daemon/stored_plan.h"

#include "daemon/log.h"
#include "daemon/machine.h"
#include "daemon/pages.h"
#include "proto/problem_codec.h"

#include <sodium.h>
#include <stdio.h>

static uint64_t base_alignment(const struct mp_problem *problem)
{
    uint64_t largest = machine_page_size();
    for (size_t i = 0; i < problem->count; i++) {
        uint64_t alignment = problem->buffers[i].alignment;
        uint64_t power_of_two = alignment & -alignment;
        largest = power_of_two > largest ? power_of_two : largest;
    }
    return largest < HUGE_PAGE_BYTES ? largest : HUGE_PAGE_BYTES;
}

static void put_column(struct mp_writer *writer, const char *key, const struct mp_problem *problem,
                       size_t member)
{
    mp_put_text(writer, key);
    mp_put_array(writer, problem->count);
    for (size_t i = 0; i < problem->count; i++)
        mp_put_number(writer, *(const uint64_t *)((const char *)&problem->buffers[i] + member));
}

static void encode(struct stored_plan *stored, const struct mp_problem *problem,
                   const struct plan *plan)
{
    struct mp_writer *writer = &stored->encoded;
    mp_put_text(writer, "offsets");
    mp_put_numbers(writer, plan->offsets, problem->count);
    stored->for_plan = (struct excerpt){writer->size, 1};

    mp_put_text(writer, "ids");
    mp_put_names(writer, &problem->ids);
    put_column(writer, "sizes", problem, offsetof(struct mp_buffer, size));
    put_column(writer, "lowers", problem, offsetof(struct mp_buffer, lower));
    put_column(writer, "uppers", problem, offsetof(struct mp_buffer, upper));
    stored->for_attach = (struct excerpt){writer->size, 5};
}

/* The problem is encoded afresh, so that the id does not depend on how a client spelled it. */
static bool identify(struct stored_plan *stored, const struct mp_problem *problem)
{
    struct mp_writer content = {0};
    mp_put_problem(&content, problem);
    mp_put_encoded(&content, stored->encoded.bytes, stored->for_plan.size);
    unsigned char digest[DIGEST_BYTES];
    crypto_generichash(digest, sizeof digest, (unsigned char *)content.bytes, content.size, NULL,
                       0);
    sodium_bin2hex(stored->id, sizeof stored->id, digest, sizeof digest);
    bool whole = !content.failed;
    mp_writer_clear(&content);
    return whole;
}

struct stored_plan *stored_plan_new(const struct mp_problem *problem, const struct plan *plan,
                                    struct mp_error *error)
{
    struct stored_plan *stored = must_allocate(sizeof *stored);
    stored->peak = plan->peak;
    stored->buffer_count = problem->count;
    stored->alignment = base_alignment(problem);
    stored->verdict = (struct verdict){.bound = plan->bound, .optimal = plan->optimal};
    snprintf(stored->verdict.strategy, sizeof stored->verdict.strategy, "%s", plan->strategy);
    encode(stored, problem, plan);

    /* Leaves room for the keys before the excerpt. */
    enum {
        SUMMARY_BYTES = 512
    };
    if (stored->encoded.failed || !identify(stored, problem))
        mp_error_set(error, MP_NO_MEMORY, MP_NO_INDEX, "the daemon is out of memory");
    else if (stored->encoded.size + SUMMARY_BYTES > MP_MAX_MESSAGE_BYTES)
        mp_error_set(
            error, MP_TOO_LARGE, MP_NO_INDEX,
            "the plan is larger than the 128 MiB that a message may have; shorten the ids");
    else
        return stored;
    stored_plan_free(stored);
    return NULL;
}

void stored_plan_free(struct stored_plan *stored)
{
    if (stored)
        mp_writer_clear(&stored->encoded);
    free(stored);
}

void stored_plan_put_summary(struct mp_map *result, const struct stored_plan *stored,
                             const struct verdict *verdict)
{
    mp_put_text(mp_key(result, "plan"), stored->id);
    mp_put_number(mp_key(result, "peak"), stored->peak);
    mp_put_number(mp_key(result, "bound"), verdict->bound);
    mp_put_flag(mp_key(result, "optimal"), verdict->optimal);
    mp_put_text(mp_key(result, "strategy"), verdict->strategy);
}
