#include "daemon/planner/placers/skyline.h"

#include "daemon/planner/placers/occupancy.h"
#include "daemon/planner/placers/waiting.h"
#include "proto/array.h"
#include "proto/numbers.h"

/* Neighbouring sections of equal height, kept at the index of the first. */
struct run {
    uint64_t height;
    uint32_t end;      /* 0 where no run starts */
    uint32_t previous; /* where the run before it starts */
};

struct skyline {
    const struct planning *planning;
    struct waiting *waiting;
    struct occupancy *pins; /* NULL if there are none */
    struct run *runs;       /* per section, and one more that is higher than any */
    const uint64_t *floors; /* per section, or NULL for 0 */
};

struct skyline *skyline_new(const struct planning *planning)
{
    struct skyline *skyline = calloc(1, sizeof *skyline);
    if (!skyline)
        return NULL;
    skyline->planning = planning;
    skyline->waiting = waiting_new(planning->problem, &planning->sections);
    skyline->runs = mp_new_array(planning->sections.count + 1, sizeof *skyline->runs);
    skyline->pins = planning->pin_count > 0 ? occupancy_of_pins(planning) : NULL;
    if (skyline->waiting && skyline->runs && (skyline->pins || planning->pin_count == 0))
        return skyline;
    skyline_free(skyline);
    return NULL;
}

void skyline_free(struct skyline *skyline)
{
    if (!skyline)
        return;
    occupancy_free(skyline->pins);
    waiting_free(skyline->waiting);
    free(skyline->runs);
    free(skyline);
}

/*
 * The first run at or after `first` that is lower than the next. No run before `first` may be a
 * valley. What happens in a valley changes no other, so this order gives the same plan as taking
 * the lowest run of all, without a heap and with far fewer cache misses.
 */
static struct piece next_valley(const struct skyline *skyline, uint32_t first)
{
    const struct run *runs = skyline->runs;
    while (runs[runs[first].end].height < runs[first].height)
        first = runs[first].end;
    return (struct piece){first, runs[first].end};
}

static void link_run(struct run *runs, uint32_t first, uint32_t end)
{
    runs[first].end = end;
    runs[end].previous = first;
}

/* Sets the height of a whole run, and joins it to any neighbour that is as high. */
static void set_height(struct skyline *skyline, struct piece span, uint64_t height)
{
    struct run *runs = skyline->runs;
    uint32_t first = span.first, end = span.end;
    if (runs[end].height == height) {
        end = runs[span.end].end;
        runs[span.end].end = 0;
    }
    if (first > 0 && runs[runs[first].previous].height == height) {
        first = runs[span.first].previous;
        runs[span.first].end = 0;
    } else {
        runs[first].height = height;
    }
    link_run(runs, first, end);
}

/* Lifts `span` to `top`, and leaves the rest of `run`, on either side, as runs of their own. */
static void lift_part(struct skyline *skyline, struct piece run, struct piece span, uint64_t top)
{
    uint64_t height = skyline->runs[run.first].height;
    if (run.first < span.first)
        link_run(skyline->runs, run.first, span.first);
    if (span.end < run.end) {
        link_run(skyline->runs, span.end, run.end);
        skyline->runs[span.end].height = height;
    }
    set_height(skyline, span, top);
}

/* A run in which nothing lies has a neighbour, since everything lies within all the sections. */
static void raise_to_neighbour(struct skyline *skyline, struct piece run)
{
    const struct run *runs = skyline->runs;
    uint64_t left = run.first > 0 ? runs[runs[run.first].previous].height : MP_NONE;
    set_height(skyline, run, smaller(left, runs[run.end].height));
}

void skyline_set_floors(struct skyline *skyline, const uint64_t *floors)
{
    skyline->floors = floors;
}

static void flatten(struct skyline *skyline)
{
    const uint64_t *floors = skyline->floors;
    uint32_t count = (uint32_t)skyline->planning->sections.count;
    for (size_t s = 0; s < count; s++)
        skyline->runs[s] = (struct run){floors ? floors[s] : 0};
    skyline->runs[count] = (struct run){.height = MP_NONE};
    for (uint32_t first = 0, end = 1; end <= count; end++) {
        if (skyline->runs[end].height != skyline->runs[first].height) {
            link_run(skyline->runs, first, end);
            first = end;
        }
    }
}

bool skyline_pass(struct skyline *skyline, const double *priorities, uint64_t *offsets,
                  struct mp_error *error)
{
    const struct planning *planning = skyline->planning;
    const struct mp_buffer *buffers = planning->problem->buffers;
    for (size_t i = 0; i < planning->problem->count; i++)
        offsets[i] = resting_offset(&buffers[i]);
    flatten(skyline);

    uint32_t resume_at = 0;
    for (size_t left = waiting_fill(skyline->waiting, priorities); left > 0;) {
        if (!planning_may_go_on(planning, error))
            return false;
        struct piece run = next_valley(skyline, resume_at);
        /* Once this run has risen, the one before may be a valley. */
        resume_at = run.first > 0 ? skyline->runs[run.first].previous : 0;
        size_t i = waiting_take(skyline->waiting, run);
        if (i == MP_NO_INDEX) {
            raise_to_neighbour(skyline, run);
            continue;
        }
        offsets[i] = align_up(skyline->runs[run.first].height, buffers[i].alignment);
        if (skyline->pins && !occupancy_find(skyline->pins, i, &offsets[i], error))
            return false;
        /* Nothing can start in the padding, and with it more runs come out level. */
        uint64_t top = align_up(offsets[i] + buffers[i].size, planning->sections.common_alignment);
        lift_part(skyline, run, whole_span(&planning->sections, i), top);
        left--;
    }
    return true;
}
