#include "daemon/plans/plan_encoder.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/plans/graph_reply.h"
#include "proto/array.h"
#include "proto/numbers.h"
#include "proto/problem_codec.h"

#include <sodium.h>
#include <stdio.h>

enum {
    SUMMARY_BYTES = 512,             /* room for the keys before an excerpt */
    ITEMS_WORTH_A_REHEARSAL = 400000 /* fewer are planned too soon to gain by it */
};

static void honour_alignment(struct stored_plan *stored, uint64_t alignment)
{
    uint64_t power_of_two = alignment & -alignment;
    if (power_of_two > stored->alignment)
        stored->alignment = smaller(power_of_two, HUGE_PAGE_BYTES);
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

static struct stored_plan *begin(const struct plan *plan, size_t buffer_count)
{
    struct stored_plan *stored = must_allocate(sizeof *stored);
    stored->peak = plan->peak;
    stored->buffer_count = buffer_count;
    stored->alignment = machine_page_size();
    stored->verdict = (struct verdict){.bound = plan->bound, .optimal = plan->optimal};
    snprintf(stored->verdict.strategy, sizeof stored->verdict.strategy, "%s", plan->strategy);
    return stored;
}

static bool check_size(const struct mp_writer *encoded, struct mp_error *error)
{
    return encoded->size + SUMMARY_BYTES <= MP_MAX_MESSAGE_BYTES ||
           mp_fail(error, MP_TOO_LARGE,
                   "the plan is larger than the 128 MiB that a message may have; shorten the ids");
}

/* The id covers the excerpt and `rest`, which is encoded afresh, so that a client's spelling has no
 * say. */
static struct stored_plan *finish(struct stored_plan *stored, struct mp_writer *rest,
                                  struct mp_error *error)
{
    crypto_generichash_state hash;
    unsigned char digest[DIGEST_BYTES];
    crypto_generichash_init(&hash, NULL, 0, sizeof digest);
    crypto_generichash_update(&hash, (unsigned char *)rest->bytes, rest->size);
    crypto_generichash_update(&hash, (unsigned char *)stored->encoded.bytes, stored->for_plan.size);
    crypto_generichash_final(&hash, digest, sizeof digest);
    sodium_bin2hex(stored->id, sizeof stored->id, digest, sizeof digest);
    bool whole = !rest->failed && !stored->encoded.failed;
    mp_writer_clear(rest);

    if (!whole)
        mp_error_set(error, MP_NO_MEMORY, MP_NO_INDEX, "the daemon is out of memory");
    else if (check_size(&stored->encoded, error))
        return stored;
    stored_plan_free(stored);
    return NULL;
}

struct stored_plan *stored_plan_new(const struct mp_problem *problem, const struct plan *plan,
                                    struct mp_error *error)
{
    struct stored_plan *stored = begin(plan, problem->count);
    for (size_t i = 0; i < problem->count; i++)
        honour_alignment(stored, problem->buffers[i].alignment);
    encode(stored, problem, plan);
    struct mp_writer rest = {0};
    mp_put_problem(&rest, problem);
    return finish(stored, &rest, error);
}

struct stored_plan *stored_graph_plan_new(const struct graph *graph, const uint32_t *sequence,
                                          const struct plan *plan, struct mp_error *error)
{
    struct stored_plan *stored = begin(plan, graph->buffer_count);
    stored->is_graph = true;
    stored->op_count = graph->op_count;
    unsigned keys = graph_put_plan(&stored->encoded, graph, sequence, plan->offsets);
    stored->for_plan = stored->for_attach = (struct excerpt){stored->encoded.size, keys};

    struct mp_writer rest = {0};
    for (size_t i = 0; i < graph->buffer_count; i++) {
        honour_alignment(stored, graph->buffers[i].alignment);
        mp_put_number(&rest, graph->buffers[i].alignment);
        mp_put_number(&rest, graph->buffers[i].kind);
    }
    mp_put_lists(&rest, &graph->chains);
    return finish(stored, &rest, error);
}

bool stored_graph_plan_may_fit(const struct graph *graph, struct mp_error *error)
{
    if (graph->buffer_count + graph->op_count < ITEMS_WORTH_A_REHEARSAL)
        return true;
    MP_AUTO_FREE uint64_t *zeros = mp_new_array(graph->buffer_count, sizeof *zeros);
    if (!zeros)
        return mp_fail_allocation(error);
    struct mp_writer rehearsal = {0};
    graph_put_plan(&rehearsal, graph, graph->sequence, zeros);
    bool fits = check_size(&rehearsal, error);
    mp_writer_clear(&rehearsal);
    return fits;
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
