#include "daemon/planner/skyline.h"

#include "daemon/planner/numbers.h"
#include "daemon/planner/waiting.h"
#include "proto/array.h"

/* Neighbouring sections of equal height, kept at the index of the first. */
struct run {
    uint64_t height;
    uint32_t end;      /* 0 where no run starts */
    uint32_t previous; /* where the run before it starts */
};

/* Entries are not removed when their run changes, but skipped when they come up. */
struct heap_entry {
    uint64_t height;
    uint32_t first;
};

struct skyline {
    const struct planning *planning;
    struct waiting *waiting;
    struct run *runs; /* per section, and one more that is higher than any */
    struct heap_entry *heap;
    size_t heap_count;
};

struct skyline *skyline_new(const struct planning *planning)
{
    struct skyline *skyline = calloc(1, sizeof *skyline);
    if (!skyline)
        return NULL;
    skyline->planning = planning;
    skyline->waiting = waiting_new(planning->problem, &planning->sections);
    skyline->runs = mp_new_array(planning->sections.count + 1, sizeof *skyline->runs);
    /* Placing a buffer trades one entry for at most three; raising a run, for at most one. */
    skyline->heap = mp_new_array(2 * planning->problem->count + 1, sizeof *skyline->heap);
    if (skyline->waiting && skyline->runs && skyline->heap)
        return skyline;
    skyline_free(skyline);
    return NULL;
}

void skyline_free(struct skyline *skyline)
{
    if (!skyline)
        return;
    waiting_free(skyline->waiting);
    free(skyline->runs);
    free(skyline->heap);
    free(skyline);
}

static bool is_before(struct heap_entry a, struct heap_entry b)
{
    return a.height < b.height || (a.height == b.height && a.first < b.first);
}

static void push(struct skyline *skyline, struct heap_entry entry)
{
    size_t at = skyline->heap_count++;
    for (; at > 0 && is_before(entry, skyline->heap[(at - 1) / 2]); at = (at - 1) / 2)
        skyline->heap[at] = skyline->heap[(at - 1) / 2];
    skyline->heap[at] = entry;
}

static struct heap_entry pop(struct skyline *skyline)
{
    struct heap_entry *heap = skyline->heap;
    size_t count = --skyline->heap_count, at = 0;
    struct heap_entry lowest = heap[0], moved = heap[count];
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && is_before(heap[child + 1], heap[child]))
            child++;
        if (!is_before(heap[child], moved))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moved;
    return lowest;
}

static struct piece take_lowest_run(struct skyline *skyline)
{
    for (;;) {
        struct heap_entry entry = pop(skyline);
        const struct run *run = &skyline->runs[entry.first];
        if (run->end != 0 && run->height == entry.height)
            return (struct piece){entry.first, run->end};
    }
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
        push(skyline, (struct heap_entry){height, first});
    }
    link_run(runs, first, end);
}

/* Lifts `span` to `top`, and leaves the rest of `run`, on either side, as runs of their own. */
static void lift_part(struct skyline *skyline, struct piece run, struct piece span, uint64_t top)
{
    uint64_t height = skyline->runs[run.first].height;
    if (run.first < span.first) {
        link_run(skyline->runs, run.first, span.first);
        push(skyline, (struct heap_entry){height, run.first});
    }
    if (span.end < run.end) {
        link_run(skyline->runs, span.end, run.end);
        skyline->runs[span.end].height = height;
        push(skyline, (struct heap_entry){height, span.end});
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

static void flatten(struct skyline *skyline)
{
    uint32_t count = (uint32_t)skyline->planning->sections.count;
    for (size_t s = 0; s < count; s++)
        skyline->runs[s] = (struct run){0};
    skyline->runs[count] = (struct run){.height = MP_NONE};
    link_run(skyline->runs, 0, count);
    skyline->heap_count = 0;
    push(skyline, (struct heap_entry){0, 0});
}

bool skyline_pass(struct skyline *skyline, const double *priorities, uint64_t *offsets,
                  struct mp_error *error)
{
    const struct planning *planning = skyline->planning;
    const struct mp_buffer *buffers = planning->problem->buffers;
    for (size_t i = 0; i < planning->problem->count; i++)
        offsets[i] = resting_offset(&buffers[i]);
    flatten(skyline);

    for (size_t left = waiting_fill(skyline->waiting, priorities); left > 0;) {
        if (!planning_may_go_on(planning, error))
            return false;
        struct piece run = take_lowest_run(skyline);
        size_t i = waiting_take(skyline->waiting, run);
        if (i == MP_NO_INDEX) {
            raise_to_neighbour(skyline, run);
            continue;
        }
        offsets[i] = align_up(skyline->runs[run.first].height, buffers[i].alignment);
        /* Nothing can start in the padding, and with it more runs come out level. */
        uint64_t top = align_up(offsets[i] + buffers[i].size, planning->sections.common_alignment);
        lift_part(skyline, run, whole_span(&planning->sections, i), top);
        left--;
    }
    return true;
}
