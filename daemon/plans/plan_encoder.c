#include "daemon/plans/plan_encoder.h"

#include "daemon/base/machine.h"
#include "daemon/planner/pools/graph_items.h"
#include "daemon/plans/graph_reply.h"
#include "proto/array.h"
#include "proto/numbers.h"
#include "proto/problem_codec.h"

#include <sodium.h>

enum {
    SUMMARY_BYTES = 512,             /* room for the keys before an excerpt */
    ITEMS_WORTH_A_REHEARSAL = 400000 /* fewer are planned too soon to gain by it */
};

static void honour_alignment(struct encoded_plan *encoded, uint64_t alignment)
{
    uint64_t power_of_two = alignment & -alignment;
    if (power_of_two > encoded->alignment)
        encoded->alignment = smaller(power_of_two, HUGE_PAGE_BYTES);
}

static void put_column(struct mp_writer *writer, const char *key, const struct mp_problem *problem,
                       size_t member)
{
    mp_put_text(writer, key);
    mp_put_array(writer, problem->count);
    for (size_t i = 0; i < problem->count; i++)
        mp_put_number(writer, *(const uint64_t *)((const char *)&problem->buffers[i] + member));
}

/* Returns the number of keys that it wrote. `rest` gets what only the plan's id covers. */
static unsigned put_pools(struct encoded_plan *encoded, struct mp_writer *rest,
                          const struct pooling *pooling, const struct plan *plan)
{
    if (!plan->pools)
        return 0;
    encoded->has_pools = true;
    struct mp_writer *writer = &encoded->wire;
    mp_put_text(writer, "pools");
    mp_put_array(writer, pooling->pools->count);
    for (size_t i = 0; i < pooling->pools->count; i++) {
        struct mp_map pool = mp_put_map(writer);
        mp_put_text(mp_key(&pool, "name"), pooling->pools->items[i].name);
        mp_put_number(mp_key(&pool, "capacity"), pooling->pools->items[i].capacity);
        mp_put_number(mp_key(&pool, "peak"), plan->pool_peaks[i]);
        mp_put_number(mp_key(&pool, "traffic"), plan->pool_traffic[i]);
    }
    mp_put_text(writer, "spill");
    mp_put_number(writer, plan->spill);
    mp_put_text(writer, "placed_in");
    mp_put_array(writer, encoded->buffer_count);
    for (size_t i = 0; i < encoded->buffer_count; i++) {
        mp_put_number(writer, plan->pools[i] == MP_NO_POOL ? MP_NONE : plan->pools[i]);
        mp_put_number(rest, pooling->required[i]);
        mp_put_number(rest, pooling->accesses[i]);
    }
    return 3;
}

/* Only here are a graph's users known. Returns the number of keys that it wrote. */
static unsigned put_accesses(struct mp_writer *writer, const struct graph *graph,
                             const struct pooling *pooling, const struct plan *plan)
{
    if (!plan->pools)
        return 0;
    mp_put_text(writer, "accesses");
    mp_put_array(writer, graph->buffer_count);
    for (size_t i = 0; i < graph->buffer_count; i++)
        mp_put_number(writer, plan->pools[i] == MP_NO_POOL
                                  ? 0
                                  : accesses_of_tensor(graph, pooling->accesses, i));
    return 1;
}

/* After the `keys` that are there already. */
static void put_buffers(struct encoded_plan *encoded, const struct mp_problem *problem,
                        const struct plan *plan, unsigned keys)
{
    struct mp_writer *writer = &encoded->wire;
    mp_put_text(writer, "offsets");
    mp_put_numbers(writer, plan->offsets, problem->count);
    encoded->for_plan = (struct excerpt){writer->size, keys + 1};

    mp_put_text(writer, "ids");
    mp_put_names(writer, &problem->ids);
    put_column(writer, "sizes", problem, offsetof(struct mp_buffer, size));
    put_column(writer, "lowers", problem, offsetof(struct mp_buffer, lower));
    put_column(writer, "uppers", problem, offsetof(struct mp_buffer, upper));
    encoded->for_attach = (struct excerpt){writer->size, keys + 5};
}

static void begin(struct encoded_plan *encoded, const struct plan *plan, size_t buffer_count)
{
    encoded->peak = plan->peak;
    encoded->buffer_count = buffer_count;
    encoded->alignment = machine_page_size();
}

static bool check_size(const struct mp_writer *wire, struct mp_error *error)
{
    return wire->size + SUMMARY_BYTES <= MP_MAX_MESSAGE_BYTES ||
           mp_fail(error, MP_TOO_LARGE,
                   "the plan is larger than the 128 MiB that a message may have; shorten the ids");
}

/* The id covers the excerpt and `rest`, which is encoded afresh, so that a client's spelling has no
 * say. */
static bool finish(struct encoded_plan *encoded, struct mp_writer *rest, struct mp_error *error)
{
    crypto_generichash_state hash;
    unsigned char digest[DIGEST_BYTES];
    crypto_generichash_init(&hash, NULL, 0, sizeof digest);
    crypto_generichash_update(&hash, (unsigned char *)rest->bytes, rest->size);
    crypto_generichash_update(&hash, (unsigned char *)encoded->wire.bytes, encoded->for_plan.size);
    crypto_generichash_final(&hash, digest, sizeof digest);
    sodium_bin2hex(encoded->id, sizeof encoded->id, digest, sizeof digest);
    bool whole = !rest->failed && !encoded->wire.failed;
    mp_writer_clear(rest);
    return whole ? check_size(&encoded->wire, error)
                 : mp_fail(error, MP_NO_MEMORY, "the daemon is out of memory");
}

bool encode_plan(struct encoded_plan *encoded, const struct mp_problem *problem,
                 const struct pooling *pooling, const struct plan *plan, struct mp_error *error)
{
    begin(encoded, plan, problem->count);
    for (size_t i = 0; i < problem->count; i++)
        honour_alignment(encoded, problem->buffers[i].alignment);
    struct mp_writer rest = {0};
    put_buffers(encoded, problem, plan, put_pools(encoded, &rest, pooling, plan));
    mp_put_problem(&rest, problem);
    return finish(encoded, &rest, error);
}

bool encode_graph_plan(struct encoded_plan *encoded, const struct graph *graph,
                       const uint32_t *sequence, const struct pooling *pooling,
                       const struct plan *plan, struct mp_error *error)
{
    begin(encoded, plan, graph->buffer_count);
    encoded->is_graph = true;
    encoded->op_count = graph->op_count;
    struct mp_writer rest = {0};
    unsigned keys = put_pools(encoded, &rest, pooling, plan);
    keys += put_accesses(&encoded->wire, graph, pooling, plan);
    keys += graph_put_plan(&encoded->wire, graph, sequence, plan->pools, plan->offsets);
    encoded->for_plan = encoded->for_attach = (struct excerpt){encoded->wire.size, keys};

    for (size_t i = 0; i < graph->buffer_count; i++) {
        honour_alignment(encoded, graph->buffers[i].alignment);
        mp_put_number(&rest, graph->buffers[i].alignment);
        mp_put_number(&rest, graph->buffers[i].kind);
    }
    mp_put_lists(&rest, &graph->chains);
    return finish(encoded, &rest, error);
}

bool graph_plan_may_fit(const struct graph *graph, struct mp_error *error)
{
    if (graph->buffer_count + graph->op_count < ITEMS_WORTH_A_REHEARSAL)
        return true;
    MP_AUTO_FREE uint64_t *zeros = mp_new_array(graph->buffer_count, sizeof *zeros);
    if (!zeros)
        return mp_fail_allocation(error);
    struct mp_writer rehearsal = {0};
    graph_put_plan(&rehearsal, graph, graph->sequence, NULL, zeros);
    bool fits = check_size(&rehearsal, error);
    mp_writer_clear(&rehearsal);
    return fits;
}
