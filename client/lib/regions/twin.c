#include "client/lib/regions/twin.h"

#include "client/lib/base/clock.h"
#include "client/lib/base/errors.h"
#include "client/lib/connection/options.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_PASSED_OVER = 32,
    /* One that fills a draft more slowly than this is taken to be stuck. */
    LEAST_PATIENCE_MS = 4000,
    SLOWEST_BYTES_PER_MS = 64 << 10,
    LOOK_AGAIN_US = 5000,
    HASH_LANES = 8
};

struct name {
    char text[MP_MAX_NAME_BYTES + 1];
};

struct search {
    const struct mp_twin_terms *terms;
    struct mp_pages piece;
    memplan_plan *plan;
    char key[24]; /* in the name of every candidate, whatever its title */
    struct name passed_over[MAX_PASSED_OVER];
    unsigned passed_count;
    memplan_region *twin;
    memplan_error *error;
};

static uint64_t stir(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* It only finds candidates, so it is chosen for speed. Another would not meet older libraries. */
static uint64_t hash_of(struct mp_pages piece)
{
    uint64_t lanes[HASH_LANES] = {0}, hash = piece.size;
    for (size_t at = 0; at < piece.size; at += sizeof lanes) {
#pragma GCC unroll 8
        for (size_t k = 0; k < HASH_LANES; k++) {
            uint64_t word;
            memcpy(&word, piece.start + at + k * sizeof word, sizeof word);
            lanes[k] = stir(lanes[k], word);
        }
    }
    for (size_t k = 0; k < HASH_LANES; k++)
        hash = stir(hash, lanes[k]);
    return hash;
}

static bool was_passed_over(const struct search *search, const char *name)
{
    for (unsigned k = 0; k < search->passed_count; k++)
        if (strcmp(search->passed_over[k].text, name) == 0)
            return true;
    return false;
}

static bool cell_is(const memplan_table *table, size_t row, const char *column, const char *text)
{
    const char *cell = memplan_table_text(table, row, column);
    return cell && strcmp(cell, text) == 0;
}

/* Counts them, and names the best: the published come first, and then the oldest. */
static size_t find_candidates(const struct search *search, struct name *best, memplan_error **error)
{
    memplan_connection *connection = search->terms->connection;
    memplan_table *regions = memplan_list_regions(connection, error);
    size_t count = 0;
    const char *arena = connection->arena.name;
    char own_arena[24];
    snprintf(own_arena, sizeof own_arena, "uid:%u", geteuid());
    uint64_t best_rank = MP_NONE;
    for (size_t row = 0; row < memplan_table_rows(regions); row++) {
        const char *name = memplan_table_text(regions, row, "name");
        if (!name || !strstr(name, search->key) || was_passed_over(search, name) ||
            !cell_is(regions, row, "arena", arena[0] ? arena : own_arena))
            continue;
        count++;
        uint64_t rank = memplan_table_number(regions, row, "id") +
                        (cell_is(regions, row, "state", "published") ? 0 : MP_MAX_NUMBER);
        if (rank < best_rank) {
            best_rank = rank;
            snprintf(best->text, sizeof best->text, "%s", name);
        }
    }
    memplan_table_free(regions);
    return count;
}

static struct name new_name(const struct search *search)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s%s", search->terms->title, search->key);
    for (unsigned k = 2; was_passed_over(search, name.text); k++)
        snprintf(name.text, sizeof name.text, "%s%s.%u", search->terms->title, search->key, k);
    return name;
}

static void forget_error(struct search *search)
{
    memplan_error_free(search->error);
    search->error = NULL;
}

static bool failed_with(const struct search *search, memplan_code code)
{
    const struct mp_twin_terms *terms = search->terms;
    return memplan_error_code(search->error) == code &&
           atomic_load(&terms->connection->channel.cancellations) == terms->earlier_cancellations;
}

static memplan_region *ask(struct search *search, const char *name, uint64_t wait_ms)
{
    forget_error(search);
    memplan_options *options = memplan_options_new();
    if (!options)
        return mp_refuse_allocation(&search->error);
    memplan_options_set_keep(options, search->terms->keep);
    memplan_options_set_wait(options, wait_ms);
    memplan_region *region = memplan_get_or_create(search->terms->connection, search->plan, name,
                                                   options, &search->error);
    memplan_options_free(options);
    return region;
}

static uint64_t patience_of(const struct search *search)
{
    return LEAST_PATIENCE_MS + search->piece.size / SLOWEST_BYTES_PER_MS;
}

/* The caller's wait is for room. NULL with no error is a name that is of no use. */
static memplan_region *get_or_create(struct search *search, const char *name)
{
    uint64_t patience = patience_of(search);
    uint64_t ends_at = search->terms->wait_ends_at;
    memplan_region *region = ask(search, name, 0);
    /* In short waits, since another may get the draft first, and then be stuck. */
    for (uint64_t now; failed_with(search, MEMPLAN_NO_MEMORY) && (now = mp_now_ms()) < ends_at;) {
        region = ask(search, name, smaller(patience, ends_at - now));
        if (!failed_with(search, MEMPLAN_TIMEOUT))
            break;
        if (ends_at - now <= patience)
            return NULL;
        region = ask(search, name, 0);
    }
    if (failed_with(search, MEMPLAN_TIMEOUT))
        region = ask(search, name, patience);
    if (failed_with(search, MEMPLAN_TIMEOUT) || failed_with(search, MEMPLAN_EXISTS))
        forget_error(search);
    return region;
}

static bool fill_and_publish(struct search *search, memplan_region *draft)
{
    memcpy(draft->data, search->piece.start, search->piece.size);
    /* Or the process would be shown with these pages twice. The arena keeps their bytes. */
    madvise(draft->data, search->piece.size, MADV_DONTNEED);
    return memplan_publish(draft, &search->error);
}

/* False if the bytes differ, and on failure. */
static bool adopt(struct search *search, memplan_region *region)
{
    struct mp_error failure;
    bool equal = false;
    bool done = mp_pages_replace_if_equal(search->piece, mp_fd(&region->connection->arena.memfd),
                                          region->base, &equal, &failure);
    return mp_outcome(done, &failure, &search->error) && equal;
}

/*
 * Whether another has begun on the same bytes meanwhile, under another title. A draft is listed
 * only once it has its pages, so a younger one may have missed this one: it is seen out.
 */
static bool was_overtaken(const struct search *search, const struct name *name)
{
    for (uint64_t gives_up_at = mp_now_ms() + patience_of(search);; usleep(LOOK_AGAIN_US)) {
        struct name first = *name;
        size_t count = find_candidates(search, &first, NULL);
        if (strcmp(first.text, name->text) != 0)
            return true;
        if (count <= 1 || mp_now_ms() >= gives_up_at)
            return false;
    }
}

static void try_next_name(struct search *search)
{
    struct name name = new_name(search);
    find_candidates(search, &name, &search->error);
    if (search->error)
        return;
    memplan_region *region = get_or_create(search, name.text);
    bool needs_room = region ? !region->published : failed_with(search, MEMPLAN_NO_MEMORY);
    if (needs_room && was_overtaken(search, &name)) {
        forget_error(search);
        memplan_release(region, &search->error);
        return;
    }
    if (region && (region->published || fill_and_publish(search, region)) &&
        adopt(search, region)) {
        search->twin = region;
        return;
    }
    memplan_release(region, NULL);
    search->passed_over[search->passed_count++] = name;
}

static memplan_plan *plan_for(struct search *search)
{
    memplan_problem *problem = memplan_problem_new();
    if (!problem)
        return mp_refuse_allocation(&search->error);
    memplan_problem_add_buffer(problem, "content", search->piece.size, 0, 1);
    memplan_plan *plan = memplan_solve(search->terms->connection, problem, NULL, &search->error);
    memplan_problem_free(problem);
    return plan;
}

memplan_region *mp_share_with_twin(const struct mp_twin_terms *terms, struct mp_pages piece,
                                   memplan_error **error)
{
    struct search search = {.terms = terms, .piece = piece};
    snprintf(search.key, sizeof search.key, " #%016" PRIx64, hash_of(piece));
    search.plan = plan_for(&search);
    for (unsigned k = 0; k < MAX_PASSED_OVER && !search.twin && !search.error; k++)
        try_next_name(&search);
    memplan_plan_free(search.plan);
    if (search.error)
        memplan_error_set(error, memplan_error_code(search.error),
                          memplan_error_message(search.error));
    else if (!search.twin)
        mp_refuse(error, MP_EXISTS,
                  "%d regions named with%s had other bytes; remove them, and let no thread write "
                  "to memory while it is being shared",
                  MAX_PASSED_OVER, search.key);
    forget_error(&search);
    return search.twin;
}
