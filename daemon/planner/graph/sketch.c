#include "daemon/planner/graph/sketch.h"

#include "daemon/planner/graph/band_order.h"
#include "daemon/planner/graph/congruence.h"
#include "daemon/planner/shared/sort.h"
#include "daemon/planner/strategies/skylines.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    MOST_TAILS = 4
};

/* A track is a series of ops, each certain to follow the one before: a stream, or else a path. */
struct tracks {
    struct mp_lists steps; /* per track, rising */
    uint32_t *of_step;
    uint32_t *order; /* of their bands, from the bottom up */
};

struct band {
    uint64_t bottom, height;
    struct congruence rule;
    bool is_odd; /* its alignments have no practical common multiple, so it reuses nothing */
};

static uint32_t follow_streams(const struct timeline *timeline, struct sort_item *items,
                               uint32_t *track_of)
{
    const struct graph *graph = timeline->graph;
    for (uint32_t op = 0; op < graph->op_count; op++)
        items[op] = (struct sort_item){graph->streams[op], timeline->step_of[op]};
    sort_items(items, graph->op_count);
    uint32_t track = 0;
    for (size_t k = 0; k < graph->op_count; k++) {
        track += k > 0 && items[k].key != items[k - 1].key;
        track_of[items[k].index] = track;
    }
    return track + 1;
}

static size_t count_followers(const struct timeline *timeline, size_t step)
{
    size_t count = 0;
    for (size_t w = step / 64; w < timeline->row_words; w++)
        count += (size_t)__builtin_popcountll(timeline->later[step * timeline->row_words + w]);
    return count;
}

/*
 * Of the latest tails of tracks that precede the step, the one that fewest steps follow, since the
 * others may yet be of use to those. 0 if there is none.
 */
static size_t pick_tail(const struct timeline *timeline, const uint64_t *tails, size_t step)
{
    const uint64_t *earlier = timeline->earlier + step * timeline->row_words;
    size_t found[MOST_TAILS] = {0}, count = 0, best = 0, fewest = SIZE_MAX;
    for (size_t w = step / 64 + 1; w-- > 0 && count < MOST_TAILS;)
        for (uint64_t bits = earlier[w] & tails[w]; bits && count < MOST_TAILS; bits &= bits - 1)
            found[count++] = 64 * w + (size_t)__builtin_ctzll(bits);
    for (size_t k = 0; count > 1 && k < count; k++) {
        size_t followers = count_followers(timeline, found[k]);
        best = followers < fewest ? k : best;
        fewest = smaller(fewest, followers);
    }
    return found[best];
}

static uint32_t follow_paths(const struct timeline *timeline, uint64_t *tails, uint32_t *track_of)
{
    uint32_t count = 0;
    for (size_t step = 1; step < timeline->end; step++) {
        size_t tail = pick_tail(timeline, tails, step);
        track_of[step] = tail ? track_of[tail] : count++;
        tails[tail / 64] &= ~((uint64_t)1 << tail % 64);
        tails[step / 64] |= (uint64_t)1 << step % 64;
    }
    return count > 0 ? count : 1;
}

static bool find_tracks(struct tracks *tracks, const struct timeline *timeline)
{
    MP_AUTO_FREE struct sort_item *items = mp_new_array(2 * (size_t)timeline->end, sizeof *items);
    MP_AUTO_FREE uint64_t *tails = mp_new_array(timeline->row_words, sizeof *tails);
    tracks->of_step = mp_new_array(timeline->end + 1, sizeof *tracks->of_step);
    if (!items || !tails || !tracks->of_step)
        return false;
    uint32_t count = timeline->graph->order == MP_STREAMS
                         ? follow_streams(timeline, items, tracks->of_step)
                         : follow_paths(timeline, tails, tracks->of_step);
    struct mp_lists each = {0};
    for (size_t step = 0; step < timeline->end; step++) {
        if (step > 0)
            mp_lists_add(&each, tracks->of_step[step]);
        mp_lists_close(&each);
    }
    mp_lists_invert(&tracks->steps, &each, count);
    mp_lists_clear(&each);
    return !tracks->steps.failed;
}

/* That of its first op, or for an input that of its last. */
static uint32_t track_of_bundle(const struct tracks *tracks, const struct bundle *bundle)
{
    struct mp_span lifetime = bundle->lifetime;
    return tracks->of_step[lifetime.lower > 0 ? lifetime.lower : lifetime.upper - 1];
}

/* Each track has a stretch of time to itself: a step for the start, then one for each op. */
static uint64_t start_of_track(const struct tracks *tracks, uint32_t track)
{
    return track + (track > 0 ? tracks->steps.ends[track - 1] : 0);
}

static struct mp_span span_on_track(const struct timeline *timeline, const struct tracks *tracks,
                                    const struct bundles *bundles, size_t b)
{
    uint32_t track = track_of_bundle(tracks, &bundles->all[b]);
    struct mp_list steps = mp_list_at(&tracks->steps, track);
    uint64_t first = MP_NONE, last = 0, start = start_of_track(tracks, track);
    MP_FOR_LIST (base, &bundles->members, b) {
        MP_FOR_LIST (step, &timeline->firsts, base)
            first = smaller(first, timeline_count_until(timeline, steps, step, true));
        MP_FOR_LIST (step, &timeline->lasts, base)
            last = larger(last, timeline_count_until(timeline, steps, step, false));
    }
    return (struct mp_span){start + first, start + last + 1};
}

static bool skim(const struct planning *planning, const struct mp_problem *outlines,
                 uint64_t *origins, struct mp_error *error)
{
    struct planner_options options = planning_nested_options(planning);
    options.capacity = MP_NONE;
    options.watcher = NULL;
    struct planning sketch;
    bool planned =
        planning_begin(&sketch, outlines, &options, error) &&
        (plan_skylines(&sketch, error) || (error->code == MP_UNDECIDED && sketch.peak != MP_NONE));
    if (planned)
        memcpy(origins, sketch.best, outlines->count * sizeof *origins);
    planning_clear(&sketch);
    return planned;
}

static bool order_tracks(struct tracks *tracks, const struct planning *planning,
                         const struct timeline *timeline, const struct mp_problem *outlines)
{
    uint32_t count = (uint32_t)tracks->steps.count;
    MP_AUTO_FREE uint64_t *changes =
        mp_new_array(start_of_track(tracks, count) + 1, sizeof *changes);
    MP_AUTO_FREE uint64_t *loads = mp_new_array(tracks->steps.item_count, sizeof *loads);
    tracks->order = mp_new_array(count, sizeof *tracks->order);
    if (!changes || !loads || !tracks->order)
        return false;
    for (size_t b = 0; b < outlines->count; b++) {
        changes[outlines->buffers[b].lower] += outlines->buffers[b].size;
        changes[outlines->buffers[b].upper] -= outlines->buffers[b].size;
    }
    uint64_t live = 0;
    for (uint32_t track = 0, item = 0; track < count; track++) {
        live += changes[start_of_track(tracks, track)];
        for (; item < tracks->steps.ends[track]; item++)
            loads[item] = live += changes[item + track + 1];
    }
    struct cutoff cutoff = {planning->options->stop, planning_halfway(planning)};
    return order_bands(timeline, &tracks->steps, loads, cutoff, tracks->order);
}

/* Alignments need not divide each other, so a band starts at a multiple of all of its own. */
static bool stack_bands(const struct tracks *tracks, const struct bundles *bundles,
                        uint64_t *origins, struct mp_error *error)
{
    MP_AUTO_FREE struct band *bands = mp_new_array(tracks->steps.count, sizeof *bands);
    if (!bands)
        return mp_fail_allocation(error);
    for (size_t track = 0; track < tracks->steps.count; track++)
        bands[track].rule.modulus = 1;
    for (size_t b = 0; b < bundles->count; b++) {
        struct band *band = &bands[track_of_bundle(tracks, &bundles->all[b])];
        band->height = larger(band->height, origins[b] + bundles->all[b].size);
        band->is_odd |=
            !congruence_combine(&band->rule, (struct congruence){bundles->all[b].alignment, 0});
        band->height = band->is_odd ? 0 : band->height;
    }
    uint64_t top = 0;
    for (size_t k = 0; k < tracks->steps.count; k++) {
        struct band *band = &bands[tracks->order[k]];
        band->bottom = align_up(top, band->rule.modulus);
        top = band->bottom + band->height;
    }
    for (size_t b = 0; b < bundles->count; b++) {
        const struct band *band = &bands[track_of_bundle(tracks, &bundles->all[b])];
        origins[b] =
            band->is_odd ? align_up(top, bundles->all[b].alignment) : origins[b] + band->bottom;
        top = band->is_odd ? origins[b] + bundles->all[b].size : top;
    }
    return true;
}

static bool sketch_banded(const struct planning *planning, const struct timeline *timeline,
                          const struct bundles *bundles, struct mp_problem *outlines,
                          uint64_t *origins, struct mp_error *error)
{
    struct tracks tracks = {0};
    bool planned = find_tracks(&tracks, timeline) || mp_fail_allocation(error);
    for (size_t b = 0; planned && b < bundles->count; b++) {
        struct mp_span span = span_on_track(timeline, &tracks, bundles, b);
        outlines->buffers[b].lower = span.lower;
        outlines->buffers[b].upper = span.upper;
    }
    planned = planned && skim(planning, outlines, origins, error) &&
              (order_tracks(&tracks, planning, timeline, outlines) || mp_fail_allocation(error)) &&
              stack_bands(&tracks, bundles, origins, error);
    mp_lists_clear(&tracks.steps);
    free(tracks.of_step);
    free(tracks.order);
    return planned;
}

static bool widen(const struct timeline *timeline, const struct bundles *bundles,
                  struct mp_buffer *buffers)
{
    MP_AUTO_FREE uint64_t *scratch = mp_new_array(timeline->row_words, sizeof *scratch);
    for (size_t b = 0; scratch && b < bundles->count; b++) {
        buffers[b].lower = bundles->all[b].lifetime.lower;
        buffers[b].upper = bundles->all[b].lifetime.upper;
        MP_FOR_LIST (base, &bundles->members, b) {
            const uint64_t *later = timeline_common(timeline, timeline->later,
                                                    mp_list_at(&timeline->lasts, base), scratch);
            buffers[b].upper = larger(buffers[b].upper, timeline_all_later_from(timeline, later));
        }
    }
    return scratch;
}

bool sketch_origins(const struct planning *planning, const struct timeline *timeline,
                    const struct bundles *bundles, enum sketch_kind kind, uint64_t *origins,
                    struct mp_error *error)
{
    struct mp_problem outlines = {0};
    bool planned = bundles_as_problem(timeline, bundles, &outlines, error);
    if (planned && kind == SKETCH_BANDED)
        planned = sketch_banded(planning, timeline, bundles, &outlines, origins, error);
    else if (planned)
        planned = (kind == SKETCH_LISTED || widen(timeline, bundles, outlines.buffers) ||
                   mp_fail_allocation(error)) &&
                  skim(planning, &outlines, origins, error);
    mp_problem_clear(&outlines);
    return planned;
}
