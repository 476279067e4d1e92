#include "client/ctl/formats/trace_operators.h"

#include "client/ctl/base/room.h"

#include <string.h>

enum {
    MAX_SPANS = 1 << 20,
    MAX_NAMES = 1 << 16
};

struct operator_span {
    int64_t start, end; /* in nanoseconds */
    const char *name;
    uint32_t thread;
};

static bool to_nanoseconds(long double time, int64_t *nanoseconds)
{
    bool fits = time > 0 && time < INT64_MAX / 1000;
    *nanoseconds = fits ? (int64_t)(time * 1000 + 0.5L) : 0;
    return fits;
}

/* Like "aten::add". Autograd's nodes and compiled regions have the same category, and hold many. */
static bool is_operator(const char *name)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:.";
    return name[strspn(name, letters)] == '\0' && strstr(name, "::") && !strstr(name, "autograd::");
}

static bool covers(const struct operator_span *outer, const struct operator_span *inner)
{
    return outer->thread == inner->thread && outer->start <= inner->start &&
           inner->end <= outer->end;
}

bool operators_add(struct operators *operators, const char *name, uint32_t thread,
                   long double start, long double duration)
{
    struct operator_span span = {.thread = thread};
    if (operators->overflowed || !is_operator(name) || !to_nanoseconds(start, &span.start) ||
        !to_nanoseconds(start + duration, &span.end) ||
        (operators->count > 0 && covers(&operators->spans[operators->count - 1], &span)))
        return true;
    if (operators->count == MAX_SPANS || operators->names->label_count == MAX_NAMES) {
        free(operators->spans);
        *operators = (struct operators){.overflowed = true};
        return true;
    }
    struct operator_span *spans =
        make_room(operators->spans, operators->count, &operators->capacity, sizeof span);
    if (!spans)
        return false;
    operators->spans = spans;
    span.name = keep_label(operators->names, name);
    spans[operators->count++] = span;
    return span.name != NULL;
}

static int by_start(const void *first, const void *second)
{
    const struct operator_span *a = first, *b = second;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

void operators_sort(struct operators *operators)
{
    struct operator_span *spans = operators->spans;
    if (operators->count == 0)
        return;
    qsort(spans, operators->count, sizeof *spans, by_start);
    size_t kept = 1;
    for (size_t i = 1; i < operators->count; i++)
        if (!covers(&spans[kept - 1], &spans[i]))
            spans[kept++] = spans[i];
    operators->count = kept;
}

const char *operator_at(const struct operators *operators, uint32_t thread, long double time)
{
    struct operator_span moment = {.thread = thread};
    if (!to_nanoseconds(time, &moment.start))
        return NULL;
    moment.end = moment.start;
    size_t low = 0, high = operators->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (by_start(&operators->spans[middle], &moment) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && covers(&operators->spans[low - 1], &moment) ? operators->spans[low - 1].name
                                                                  : NULL;
}
