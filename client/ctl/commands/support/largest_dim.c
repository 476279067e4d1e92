/*
 * It takes a larger value to need no fewer bytes. A model may be invalid below some value (a
 * kernel's width), above one (a table of positions, an overflow) and between two (divisibility).
 */
#include "client/ctl/commands/support/largest_dim.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/support/interrupt.h"
#include "client/ctl/commands/support/progress.h"
#include "client/ctl/commands/support/reimport.h"
#include "client/ctl/formats/input_read.h"
#include "client/ctl/formats/plan_report.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

enum {
    MAX_STRIDE = 64,       /* between two valid values */
    MAX_FIRST = 1 << 16,   /* for the least valid value */
    USUAL_VALUE = 1 << 10, /* which few models refuse for the same reason as 1 */
    MAX_ESTIMATES = 6
};
#define NO_CEILING ((uint64_t)INT64_MAX + 1)

enum verdict {
    FITS,
    TOO_LARGE,
    UNDECIDED,
    INVALID,
    STOPPED
};

struct fit {
    uint64_t value, bound, total; /* the sum of the sizes */
};

struct search {
    struct dim_goal goal;
    struct largest_dim *dim;
    struct input_settings settings;
    struct input *input; /* at dim->value */
    char *notes;         /* of reading it */
    struct fit first, previous, best;
    char *complaint; /* why the latest probe was invalid */
    int estimates;
    enum exit_status status;
};

static void search_clear(struct search *search)
{
    free(search->notes);
    free(search->complaint);
}

static void set_value(struct largest_dim *dim, uint64_t value)
{
    sprintf(dim->setting, "%s=%" PRIu64, dim->name, value);
}

static void keep_fit(struct search *search, uint64_t value, memplan_plan *plan)
{
    memplan_plan_free(search->dim->plan);
    search->dim->plan = plan;
    search->previous = search->best;
    search->best = (struct fit){value, memplan_plan_bound(plan), 0};
    for (size_t i = 0; i < memplan_plan_buffer_count(plan); i++)
        search->best.total += has_own_bytes(plan, i) ? memplan_plan_size(plan, i) : 0;
    if (search->first.value == 0)
        search->first = search->best;
}

static enum verdict solve(struct search *search, const struct input *input, uint64_t value)
{
    AUTO(memplan_error) *error = NULL;
    memplan_plan *plan =
        solve_watched(search->goal.connection, input->problem, search->goal.options, &error);
    if (plan) {
        keep_fit(search, value, plan);
        return FITS;
    }
    if (!was_interrupted() && !is_about_the_problem(error))
        search->status = report_error(error);
    if (was_interrupted() || search->status != EXIT_DONE)
        return STOPPED;
    /* What the daemon calls invalid in an imported graph is its size. */
    return memplan_error_code(error) == MEMPLAN_UNDECIDED ? UNDECIDED : TOO_LARGE;
}

/* Keeps the input if it fits, or if none has so far. */
static enum verdict probe(struct search *search, uint64_t value)
{
    __attribute__((cleanup(input_clear))) struct input input = {0};
    if (was_interrupted())
        return STOPPED;
    set_value(search->dim, value);
    free(search->complaint);
    bool is_valid = reimport(&input, search->input, search->settings, search->goal.connection,
                             &search->complaint);
    if (was_interrupted() || !is_valid)
        return was_interrupted() ? STOPPED : INVALID;
    enum verdict verdict = solve(search, &input, value);
    if (verdict == FITS || !search->dim->plan) {
        struct input older = *search->input;
        *search->input = input;
        input = older;
        free(search->notes);
        search->notes = search->complaint;
        search->complaint = NULL;
        search->dim->value = value;
    }
    return verdict;
}

/* Moves `value` up to the first valid one below `end`. */
static enum verdict probe_from(struct search *search, uint64_t *value, uint64_t end)
{
    enum verdict verdict;
    while ((verdict = probe(search, *value)) == INVALID && *value + 1 < end)
        ++*value;
    return verdict;
}

static bool repeats_complaint(struct search *search, uint64_t value)
{
    __attribute__((cleanup(input_clear))) struct input input = {0};
    AUTO(char) *complaint = NULL;
    set_value(search->dim, value);
    return !reimport(&input, search->input, search->settings, search->goal.connection,
                     &complaint) &&
           complaint && search->notes && strcmp(complaint, search->notes) == 0;
}

/* For a model that is invalid at 1. Ends at a value that fits, or at the least valid one. */
static void find_start(struct search *search)
{
    if (repeats_complaint(search, USUAL_VALUE) && !was_interrupted() &&
        repeats_complaint(search, 2))
        return;
    uint64_t high = 2;
    enum verdict verdict = probe_from(search, &high, MAX_STRIDE + 1);
    if (verdict != INVALID)
        return;
    while (verdict == INVALID && high < MAX_FIRST)
        verdict = probe(search, high *= 2);
    if (verdict == INVALID)
        return;
    for (uint64_t low = high / 2; verdict != FITS && verdict != STOPPED && high - low > 1;) {
        uint64_t middle = (low + high) / 2;
        verdict = probe(search, middle);
        *(verdict == INVALID ? &low : &high) = middle;
    }
}

/* Where the line through the last two bounds meets the capacity, or 0. A batch takes one step. */
static uint64_t estimate(struct search *search)
{
    struct fit best = search->best, previous = search->previous;
    if (previous.value == 0 || best.bound <= previous.bound || search->estimates == MAX_ESTIMATES)
        return 0;
    long double more = (long double)(search->goal.capacity - best.bound) *
                       (long double)(best.value - previous.value) /
                       (long double)(best.bound - previous.bound);
    return more < INT64_MAX / 2 ? best.value + MAX((uint64_t)more, 1) : 0;
}

static uint64_t next_value(struct search *search, uint64_t ceiling)
{
    uint64_t low = search->best.value, value = estimate(search);
    if (value > 0 && value < ceiling) {
        search->estimates++;
        return value;
    }
    if (ceiling == NO_CEILING) {
        bool is_flat = search->previous.value > 0 && search->previous.bound == search->best.bound;
        uint64_t factor = is_flat && low > 2 ? low : 2;
        return low <= INT64_MAX / factor ? low * factor : INT64_MAX;
    }
    /* Halves the number of digits between the two, and then the distance. */
    int spread = __builtin_clzll(low) - __builtin_clzll(ceiling);
    return spread > 2 ? low << spread / 2 : low + (ceiling - low) / 2;
}

/* Returns why the value after the best will not do. Invalid runs below `stride` are passed over. */
static enum verdict climb(struct search *search, uint64_t stride)
{
    enum verdict limit = FITS;
    for (uint64_t ceiling = NO_CEILING; ceiling - search->best.value > 1;) {
        uint64_t start = next_value(search, ceiling), value = start;
        enum verdict verdict = probe_from(search, &value, MIN(start + stride, ceiling));
        if (verdict == STOPPED)
            return STOPPED;
        if (verdict != FITS) {
            ceiling = start;
            limit = value > start ? INVALID : verdict;
        }
    }
    return limit;
}

/* Sets `next` to the valid value after the best, if any, and returns why it will not do. */
static enum verdict find_largest(struct search *search, uint64_t *next)
{
    for (uint64_t stride = 1;;) {
        enum verdict verdict = climb(search, stride);
        uint64_t best = search->best.value;
        *next = best + 1;
        if (verdict != INVALID)
            return verdict;
        verdict = probe_from(search, next, MIN(*next + MAX_STRIDE, NO_CEILING));
        if (verdict != FITS)
            return verdict;
        stride = MAX(stride, *next - best);
    }
}

static enum exit_status conclude(struct search *search, enum verdict limit, uint64_t next)
{
    const char *file = search->input->name;
    struct quoted name = quote(search->dim->name);
    struct fit first = search->first, best = search->best;
    bool is_idle = limit == INVALID && best.value > first.value && best.total == first.total;
    if (limit == FITS || is_idle) {
        say_at(file, 0, "--dim %s %s, so the capacity sets it no limit; give it a number",
               name.text,
               best.total == first.total ? "changes no size that is planned" : "fits at any value");
        return EXIT_ERROR;
    }
    if (limit == STOPPED)
        say("note: interrupted; a larger %s may fit too", name.text);
    if (limit == UNDECIDED)
        say_at(file, 0,
               "note: no fit was found with %s at %" PRIu64
               ", but one may exist; the strategy auto may find it with a longer --time-limit",
               name.text, next);
    if (limit == INVALID) {
        say_at(file, 0, "note: the model limits %s, not the capacity. At %" PRIu64 ":", name.text,
               best.value + 1);
        probe(search, best.value + 1);
        say_again(search->complaint);
    }
    return EXIT_DONE;
}

static enum exit_status search_values(struct search *search, const char *path)
{
    struct largest_dim *dim = search->dim;
    set_value(dim, dim->value = 1);
    hold_messages();
    enum exit_status status = input_read(search->input, path, search->settings);
    search->notes = take_messages();
    if (status == EXIT_DONE)
        solve(search, search->input, 1);
    else if (search->input->model)
        find_start(search);
    uint64_t next = 0;
    enum verdict limit = dim->plan ? find_largest(search, &next) : TOO_LARGE;
    /* There is nothing to show yet, so Ctrl-C means what it usually does. */
    if (was_interrupted() && !dim->plan)
        raise(SIGINT);
    say_again(search->notes);
    if (search->status != EXIT_DONE)
        return search->status;
    if (dim->plan)
        return conclude(search, limit, next);
    return dim->value > 1 ? EXIT_DONE : status;
}

enum exit_status read_at_largest_dim(struct input *input, struct largest_dim *dim, const char *path,
                                     struct input_settings settings, struct dim_goal goal)
{
    const char *given = settings.dims[goal.index];
    size_t length = strlen(given) - strlen("=max");
    dim->name = strndup(given, length);
    dim->setting = malloc(length + sizeof "=" + sizeof(struct digits));
    if ((!dim->name || !dim->setting) && !fail_allocation())
        return EXIT_ERROR;
    memcpy(dim->dims, settings.dims, settings.dim_count * sizeof *dim->dims);
    dim->dims[goal.index] = dim->setting;
    settings.dims = dim->dims;

    __attribute__((cleanup(search_clear))) struct search search = {goal, dim, settings, input};
    enum exit_status status = search_values(&search, path);
    set_value(dim, dim->value);
    return status;
}

void largest_dim_clear(struct largest_dim *dim)
{
    free(dim->name);
    free(dim->setting);
    memplan_plan_free(dim->plan);
}
