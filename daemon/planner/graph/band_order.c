/*
 * A band rests on the highest part of the band below that may be live with it. So neighbours should
 * have their peaks at times that exclude each other. This searches a coarse model for such an
 * order.
 */
#include "daemon/planner/graph/band_order.h"

#include "daemon/planner/shared/random.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    SLICES = 128, /* of a track's steps */
    MOST_TRACKS = 32,
    MOVES_PER_START_AND_TRACK = 25,
    MOST_STARTS = 8,
    WORK_PER_STEP = 4000,
};

struct slice {
    uint64_t load;
    uint8_t from[MOST_TRACKS], to[MOST_TRACKS]; /* the slices of each track that may run with it */
};

struct model {
    struct slice (*slices)[SLICES]; /* per track */
    size_t count;
    uint64_t work;
};

static void slice_track(const struct timeline *timeline, const struct mp_lists *tracks,
                        const uint64_t *loads, struct mp_list steps, struct slice *slices)
{
    for (size_t s = 0; steps.count > 0 && s < SLICES; s++) {
        size_t first = s * steps.count / SLICES;
        size_t end = larger(first + 1, (s + 1) * steps.count / SLICES);
        for (size_t k = first; k < end; k++)
            slices[s].load = larger(slices[s].load, loads[k]);
        for (size_t track = 0; track < tracks->count; track++) {
            struct mp_list other = mp_list_at(tracks, track);
            size_t from = timeline_count_until(timeline, other, steps.items[first], true);
            size_t to = timeline_count_until(timeline, other, steps.items[end - 1], false);
            size_t length = larger(other.count, 1);
            slices[s].from[track] = (uint8_t)smaller(from * SLICES / length, SLICES - 1);
            slices[s].to[track] = (uint8_t)smaller(to * SLICES / length + 1, SLICES);
        }
    }
}

static uint64_t height_of(struct model *model, const uint32_t *order)
{
    uint64_t below[SLICES] = {0}, tops[SLICES], height = 0;
    for (size_t k = 0; k < model->count; k++) {
        uint32_t under = order[k > 0 ? k - 1 : 0];
        for (size_t s = 0; s < SLICES; s++) {
            const struct slice *slice = &model->slices[order[k]][s];
            uint64_t bottom = 0;
            for (size_t at = slice->from[under]; at < slice->to[under]; at++)
                bottom = larger(bottom, below[at]);
            model->work += 4U + slice->to[under] - slice->from[under];
            tops[s] = bottom + slice->load;
            height = larger(height, tops[s]);
        }
        memcpy(below, tops, sizeof below);
    }
    return height;
}

static void reverse_some(uint32_t *order, size_t count, struct random *random)
{
    size_t one = random_below(random, (uint32_t)count),
           other = random_below(random, (uint32_t)count);
    for (size_t low = smaller(one, other), high = larger(one, other); low < high; low++, high--) {
        uint32_t track = order[low];
        order[low] = order[high];
        order[high] = track;
    }
}

static void climb(struct model *model, uint64_t budget, struct cutoff cutoff, uint32_t *best)
{
    struct random random = {0};
    uint32_t current[MOST_TRACKS], trial[MOST_TRACKS];
    size_t bytes = model->count * sizeof *best, moves = MOVES_PER_START_AND_TRACK * model->count;
    uint64_t lowest = height_of(model, best), height = lowest;
    memcpy(current, best, bytes);
    for (size_t move = 1;
         move < MOST_STARTS * moves && model->work < budget && !cutoff_is_reached(cutoff); move++) {
        bool starts_anew = move % moves == 0;
        memcpy(trial, current, bytes);
        for (size_t k = starts_anew ? model->count : 1 + move % 2; k > 0; k--)
            reverse_some(trial, model->count, &random);
        uint64_t reached = height_of(model, trial);
        if (reached <= height || starts_anew) {
            height = reached;
            memcpy(current, trial, bytes);
        }
        if (reached < lowest) {
            lowest = reached;
            memcpy(best, trial, bytes);
        }
    }
}

bool order_bands(const struct timeline *timeline, const struct mp_lists *tracks,
                 const uint64_t *loads, struct cutoff cutoff, uint32_t *order)
{
    for (uint32_t track = 0; track < tracks->count; track++)
        order[track] = track;
    if (tracks->count < 3 || tracks->count > MOST_TRACKS)
        return true;
    struct model model = {mp_new_array(tracks->count, sizeof *model.slices), tracks->count};
    if (!model.slices)
        return false;
    for (size_t track = 0; track < tracks->count; track++) {
        struct mp_list steps = mp_list_at(tracks, track);
        slice_track(timeline, tracks, loads + tracks->ends[track] - steps.count, steps,
                    model.slices[track]);
    }
    climb(&model, (uint64_t)WORK_PER_STEP * timeline->end, cutoff, order);
    free(model.slices);
    return true;
}
