#include "daemon/planner/graph/obstacles.h"

#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

_Static_assert(MP_MAX_CONCURRENT_OPS < UINT16_MAX && MP_MAX_CONCURRENT_BUFFERS <= UINT16_MAX,
               "too narrow");

enum {
    WORK_PER_CLOSE_LOOK = 6
};

/* Small, since every search reads through most of them. */
struct obstacle {
    uint64_t offset, end;
    uint16_t base;
    uint16_t first;            /* its earliest first step */
    uint16_t last, other_last; /* its latest and earliest last steps */
    bool has_more;             /* first or last steps besides those */
};

bool obstacles_init(struct obstacles *obstacles, const struct timeline *timeline)
{
    *obstacles = (struct obstacles){
        .timeline = timeline,
        .placed = mp_new_array(timeline->graph->buffer_count, sizeof *obstacles->placed),
        .scratch = mp_new_array(2 * timeline->row_words, sizeof *obstacles->scratch),
    };
    return obstacles->placed && obstacles->scratch;
}

void obstacles_clear(struct obstacles *obstacles)
{
    free(obstacles->placed);
    free(obstacles->scratch);
}

void obstacles_add(struct obstacles *obstacles, uint32_t base, uint64_t offset)
{
    const struct timeline *timeline = obstacles->timeline;
    size_t low = 0;
    for (size_t high = obstacles->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (obstacles->placed[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    struct obstacle *at = obstacles->placed + low;
    memmove(at + 1, at, (obstacles->count++ - low) * sizeof *at);
    obstacles->work += (obstacles->count - low) / 4;
    const struct mp_lists *lasts = &timeline->lasts;
    size_t last_count = mp_list_at(lasts, base).count;
    *at = (struct obstacle){
        .offset = offset,
        .end = offset + timeline->graph->buffers[base].size,
        .base = (uint16_t)base,
        .first = (uint16_t)timeline_lifetime(timeline, base).lower,
        .last = (uint16_t)lasts->items[lasts->ends[base] - 1],
        .other_last = (uint16_t)lasts->items[lasts->ends[base] - last_count],
        .has_more = mp_list_at(&timeline->firsts, base).count > 1 || last_count > 2,
    };
}

static bool row_has_all(const uint64_t *row, const struct mp_lists *steps, uint32_t base,
                        uint64_t *work)
{
    MP_FOR_LIST (step, steps, base) {
        ++*work;
        if (!row_has(row, step))
            return false;
    }
    return true;
}

static uint64_t find_in_sequence(struct obstacles *obstacles, uint32_t base, uint64_t offset,
                                 uint64_t stride)
{
    struct mp_span lifetime = timeline_lifetime(obstacles->timeline, base);
    uint64_t size = obstacles->timeline->graph->buffers[base].size;
    const struct obstacle *other = obstacles->placed, *end = other + obstacles->count;
    for (; other < end && other->offset < offset + size; other++)
        if (other->end > offset && other->first < lifetime.upper && other->last >= lifetime.lower)
            offset += align_up(other->end - offset, stride);
    obstacles->work += (size_t)(other - obstacles->placed);
    return offset;
}

uint64_t obstacles_find(struct obstacles *obstacles, uint32_t base, uint64_t offset,
                        uint64_t stride)
{
    const struct timeline *timeline = obstacles->timeline;
    if (!graph_is_concurrent(timeline->graph))
        return find_in_sequence(obstacles, base, offset, stride);
    const uint64_t *later = timeline_common(timeline, timeline->later,
                                            mp_list_at(&timeline->lasts, base), obstacles->scratch);
    const uint64_t *earlier =
        timeline_common(timeline, timeline->earlier, mp_list_at(&timeline->firsts, base),
                        obstacles->scratch + timeline->row_words);
    uint64_t size = timeline->graph->buffers[base].size, work = 0;
    size_t window_first = timeline_all_earlier_before(earlier),
           window_end = timeline_all_later_from(timeline, later);
    const struct obstacle *other = obstacles->placed, *end = other + obstacles->count;
    for (; other < end && other->offset < offset + size; other++) {
        /* One branch for all three, because each alone is unpredictable. */
        if ((other->end <= offset) | (other->first >= window_end) | (other->last < window_first))
            continue;
        work += WORK_PER_CLOSE_LOOK;
        bool follows = row_has(later, other->first);
        bool last_precedes = row_has(earlier, other->last);
        bool other_last_precedes = row_has(earlier, other->other_last);
        bool apart = follows | (last_precedes & other_last_precedes);
        if (apart & other->has_more)
            apart = follows ? row_has_all(later, &timeline->firsts, other->base, &work)
                            : row_has_all(earlier, &timeline->lasts, other->base, &work);
        if (!apart)
            offset += align_up(other->end - offset, stride);
    }
    obstacles->work += work + (size_t)(other - obstacles->placed);
    return offset;
}
