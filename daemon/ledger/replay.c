#include "daemon/ledger/replay.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/config/settings.h"
#include "daemon/plans/encoded_plan.h"
#include "daemon/state/answer.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>

#define LARGEST_ARENA ((uint64_t)1 << 47)

struct entry *replay_find(const struct replay *replay, enum record_kind kind, uint64_t id)
{
    struct entry *entry;
    HASH_FIND(hh, replay->entries, &id, sizeof id, entry);
    return entry && entry->record.kind == kind ? entry : NULL;
}

static bool apply(struct replay *replay, const struct record *record)
{
    if (record->kind == RECORD_ANSWER) {
        if (!MP_GROW(replay->answers, replay->answer_capacity, replay->answer_count + 1))
            return false;
        replay->answers[replay->answer_count++] = *record;
        return record->answer.effect < EFFECTS;
    }
    replay->last_id = larger(replay->last_id, record->id);
    struct entry *entry;
    HASH_FIND(hh, replay->entries, &record->id, sizeof record->id, entry);
    if (entry && record->kind == RECORD_END) {
        HASH_DELETE(hh, replay->entries, entry);
        free(entry);
    } else if (entry) {
        entry->record = *record;
    } else if (record->kind != RECORD_END) {
        entry = must_allocate(sizeof *entry);
        entry->record = *record;
        HASH_ADD(hh, replay->entries, record.id, sizeof record->id, entry);
    }
    return record->id < MP_MAX_NUMBER / 2;
}

/* While checking, `restored` marks the entries that have been passed. */
static struct entry *find_earlier(const struct replay *replay, enum record_kind kind, uint64_t id)
{
    struct entry *entry = replay_find(replay, kind, id);
    return entry && entry->restored ? entry : NULL;
}

static bool is_sound_plan(const struct plan_record *plan)
{
    return plan->id.size == MP_KEY_SIZE - 1 &&
           plan->strategy.size < sizeof((struct verdict){0}.strategy) && plan->uid <= UINT32_MAX &&
           plan->plan_size <= plan->attach_size && plan->attach_size <= MP_MAX_MESSAGE_BYTES &&
           plan->buffer_count <= MP_MAX_BUFFERS && plan->op_count <= MP_MAX_OPS &&
           plan->peak <= LARGEST_ARENA && plan->alignment >= machine_page_size() &&
           plan->alignment <= HUGE_PAGE_BYTES && (plan->alignment & (plan->alignment - 1)) == 0;
}

static bool is_sound_region(const struct replay *replay, const struct region_record *region)
{
    const struct entry *arena = find_earlier(replay, RECORD_ARENA, region->arena);
    const struct entry *plan = find_earlier(replay, RECORD_PLAN, region->plan);
    return arena && plan && region->state < RECORDED_STATES &&
           (region->base | region->size) % machine_page_size() == 0 &&
           region->base + region->size <= arena->record.arena.size &&
           plan->record.plan.peak <= region->size && (region->name.size > 0 || !region->to_keep) &&
           (region->state != RECORDED_EVICTED || region->name.size + region->group.size == 0);
}

static bool count_hold(const struct replay *replay, const struct hold_record *hold)
{
    const struct entry *client = find_earlier(replay, RECORD_CLIENT, hold->client);
    struct entry *region = find_earlier(replay, RECORD_REGION, hold->region);
    if (!client || !region || client->record.client.arena != region->record.region.arena)
        return false;
    region->users++;
    region->live_holds += !client->record.client.evicted;
    return region->record.region.state != RECORDED_EVICTED || region->live_holds == 0;
}

static bool is_sound(const struct replay *replay, const struct record *record)
{
    const struct client_record *client = &record->client;
    switch (record->kind) {
    case RECORD_ARENA:
        return record->arena.name.size > 0 && record->arena.name.size < ARENA_NAME_SIZE &&
               record->arena.size > 0 && record->arena.size <= LARGEST_ARENA &&
               record->arena.size % HUGE_PAGE_BYTES == 0;
    case RECORD_CLIENT:
        return find_earlier(replay, RECORD_ARENA, client->arena) && client->uid <= UINT32_MAX &&
               client->pid <= INT32_MAX && client->token.size == MP_KEY_SIZE - 1 &&
               client->parent_token.size < MP_KEY_SIZE && client->command.size < 16;
    case RECORD_PLAN:
        return is_sound_plan(&record->plan);
    case RECORD_REGION:
        return is_sound_region(replay, &record->region);
    default:
        return count_hold(replay, &record->hold);
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct region_record *a = &(*(struct entry *const *)left)->record.region,
                               *b = &(*(struct entry *const *)right)->record.region;
    if (a->arena != b->arena)
        return a->arena < b->arena ? -1 : 1;
    return a->base != b->base ? (a->base > b->base) - (a->base < b->base)
                              : (a->size > b->size) - (a->size < b->size);
}

static bool list_regions(struct replay *replay, struct mp_error *error)
{
    replay->regions = mp_new_array(HASH_COUNT(replay->entries), sizeof(void *));
    if (!replay->regions)
        return mp_fail_allocation(error);
    for (struct entry *entry = replay->entries; entry; entry = entry->hh.next) {
        const struct region_record *region = &entry->record.region;
        entry->restored = NULL;
        if (entry->record.kind == RECORD_REGION &&
            (entry->users > 0 || (region->to_keep && region->state != RECORDED_DRAFT))) {
            replay->regions[replay->region_count++] = entry;
            replay_find(replay, RECORD_PLAN, region->plan)->users++;
            replay_find(replay, RECORD_ARENA, region->arena)->users++;
        } else if (entry->record.kind == RECORD_CLIENT) {
            replay_find(replay, RECORD_ARENA, entry->record.client.arena)->users++;
        }
    }
    qsort(replay->regions, replay->region_count, sizeof(void *), compare_places);
    for (size_t k = 1; k < replay->region_count; k++) {
        const struct region_record *low = &replay->regions[k - 1]->record.region,
                                   *high = &replay->regions[k]->record.region;
        if (low->arena == high->arena && low->base + low->size > high->base)
            return mp_fail(error, MP_INVALID, "it is damaged: two regions overlap");
    }
    return true;
}

bool replay_read(struct replay *replay, const char *bytes, size_t size, struct mp_error *error)
{
    *replay = (struct replay){0};
    for (size_t at = 0; at < size;) {
        struct record record;
        if (!record_read(bytes, size, &at, &record) || !apply(replay, &record))
            return mp_fail(error, MP_INVALID,
                           "it is damaged: a record near byte %zu makes no sense", at);
    }
    for (struct entry *entry = replay->entries; entry; entry = entry->hh.next) {
        if (!is_sound(replay, &entry->record))
            return mp_fail(error, MP_INVALID,
                           "it is damaged: record %" PRIu64 " contradicts the others",
                           entry->record.id);
        entry->restored = entry;
    }
    return list_regions(replay, error);
}

void replay_clear(struct replay *replay)
{
    struct entry *entry = replay->entries;
    HASH_CLEAR(hh, replay->entries);
    while (entry) {
        struct entry *following = entry->hh.next;
        free(entry);
        entry = following;
    }
    free(replay->regions);
    free(replay->answers);
}
