#include "daemon/ledger/describe.h"

#include "daemon/ledger/archive.h"
#include "proto/numbers.h"

struct record describe_arena(const struct arena *arena)
{
    return (struct record){RECORD_ARENA, arena->id,
                           .arena = {arena->size, record_text(arena->name)}};
}

struct record describe_client(const struct client *client)
{
    struct client_record record = {client->catalog->arena->id,  client->account->uid,
                                   (uint64_t)client->pid,       client->evicted,
                                   record_text(client->token),  record_text(client->parent_token),
                                   record_text(client->command)};
    return (struct record){RECORD_CLIENT, client->id, .client = record};
}

struct record describe_plan(const struct stored_plan *plan)
{
    const struct encoded_plan *encoded = &plan->encoded;
    const struct archived_plan *archived = plan->receipt;
    struct plan_record record = {
        .uid = plan->store->uid,
        .peak = encoded->peak,
        .bound = plan->verdict.bound,
        .optimal = plan->verdict.optimal,
        .buffer_count = encoded->buffer_count,
        .alignment = encoded->alignment,
        .is_graph = encoded->is_graph,
        .op_count = encoded->op_count,
        .plan_size = encoded->for_plan.size,
        .plan_keys = encoded->for_plan.keys,
        .attach_size = encoded->for_attach.size,
        .attach_keys = encoded->for_attach.keys,
        .at = archived->at,
        .check = archived->check,
        .id = record_text(encoded->id),
        .strategy = record_text(plan->verdict.strategy),
    };
    return (struct record){RECORD_PLAN, archived->id, .plan = record};
}

struct record describe_region(const struct region *region)
{
    static const enum recorded_state states[] = {[REGION_DRAFT] = RECORDED_DRAFT,
                                                 [REGION_SHARED] = RECORDED_SHARED,
                                                 [REGION_PUBLISHED] = RECORDED_PUBLISHED,
                                                 [REGION_EVICTED] = RECORDED_EVICTED};
    const struct archived_plan *plan = region->plan->receipt;
    const struct group *group = region->group;
    struct region_record record = {region->catalog->arena->id,
                                   plan->id,
                                   states[region->state],
                                   region->base,
                                   region->size,
                                   region->to_keep,
                                   group ? group->slots : 0,
                                   record_text(region->name),
                                   record_text(group ? group->name : NULL)};
    return (struct record){RECORD_REGION, region->id, .region = record};
}

struct record describe_hold(const struct hold *hold)
{
    return (struct record){RECORD_HOLD, hold->id, .hold = {hold->client->id, hold->region->id}};
}

struct record describe_answer(const struct client *client, const struct answer *answer)
{
    struct answer_record record = {answer->seq,  answer->effect, answer->hold,
                                   answer->base, answer->size,   answer->published};
    return (struct record){RECORD_ANSWER, client->id, .answer = record};
}

static void put(struct mp_writer *writer, struct record record)
{
    record_put(writer, &record);
}

static void put_client(struct mp_writer *writer, const struct client *client)
{
    put(writer, describe_client(client));
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next)
        if (hold->confirmed)
            put(writer, describe_hold(hold));
    const struct answers *answers = &client->answers;
    for (uint64_t k = surplus(answers->count, MP_MAX_IN_FLIGHT); k < answers->count; k++)
        put(writer, describe_answer(client, &answers->ring[k % MP_MAX_IN_FLIGHT]));
}

static void put_plans(struct mp_writer *writer, const struct plan_store *store)
{
    for (const struct stored_plan *plan = store->by_id; plan; plan = plan->by_id.next)
        if (((const struct archived_plan *)plan->receipt)->id != 0)
            put(writer, describe_plan(plan));
}

void describe_state(struct mp_writer *writer, const struct state *state)
{
    for (const struct arena *arena = state->memory->arenas; arena; arena = arena->next)
        put(writer, describe_arena(arena));
    for (const struct account *account = state->accounts; account; account = account->hh.next)
        put_plans(writer, &account->plans);
    for (const struct catalog *catalog = state->catalogs; catalog; catalog = catalog->next)
        for (const struct region *region = catalog->regions; region; region = region->next)
            if (region_is_granted(region))
                put(writer, describe_region(region));
    for (const struct client *client = state->clients; client; client = client->hh.next)
        if (client->confirmed)
            put_client(writer, client);
}
