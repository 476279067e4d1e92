#include "daemon/planner/pools/graph_moments.h"

#include "proto/array.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_PAIRS = 1 << 25, /* of a part and a step, for which precedence is worked out */
    MOST_STEPS = 1 << 13,
    MOST_GAPS_PER_PART = 16,
};

static bool add_part(const struct graph_items *items, struct mp_problem *moments, uint32_t base,
                     struct mp_span span, struct mp_error *error)
{
    const struct graph *graph = items->graph;
    struct mp_buffer buffer = {graph->buffers[base].size, span.lower, span.upper,
                               graph->buffers[base].alignment, MP_NONE};
    return mp_problem_add(moments, mp_name(&graph->ids, base), mp_name_length(&graph->ids, base),
                          buffer, error);
}

/* A lifetime cannot be empty, so a part that is in no moment gets one that a gap fills. */
static bool fill_empty_lifetimes(struct mp_problem *moments, struct mp_error *error)
{
    for (size_t part = 0; part < moments->count; part++) {
        struct mp_buffer *buffer = &moments->buffers[part];
        if (buffer->lower < buffer->upper)
            continue;
        buffer->upper = buffer->lower + 1;
        if (!mp_problem_add_gap(moments, part, (struct mp_gap){buffer->lower, buffer->upper},
                                error))
            return false;
    }
    return true;
}

bool moments_of_sequence(const struct graph_items *items, const struct timeline *timeline,
                         struct mp_problem *moments, struct mp_error *error)
{
    const struct graph *graph = items->graph;
    for (size_t part = 0; part < items->part_count; part++) {
        struct mp_span steps = timeline_lifetime(timeline, items->base_of[part]);
        struct mp_span span = {MOMENTS_PER_STEP * steps.lower, MOMENTS_PER_STEP * steps.upper};
        if (!add_part(items, moments, items->base_of[part], span, error))
            return false;
    }
    for (size_t op = 0; op < graph->op_count; op++) {
        uint64_t second = (uint64_t)MOMENTS_PER_STEP * timeline->step_of[op] + 1;
        struct handover handover;
        for (size_t pair = 0; pair < graph_permission_count(graph, op); pair++) {
            if (timeline_handover(timeline, op, pair, &handover)) {
                moments->buffers[items->part_of[handover.from]].upper = second;
                moments->buffers[items->part_of[handover.to]].lower = second;
            }
        }
    }
    return fill_empty_lifetimes(moments, error);
}

/* Leaving a part out of a moment only weakens what is proved, so the gaps can be kept few. */
bool moments_extend(struct mp_problem *moments, size_t part, uint64_t moment,
                    struct mp_error *error)
{
    struct mp_buffer *buffer = &moments->buffers[part];
    if (moment < buffer->upper)
        return true;
    if (buffer->lower == buffer->upper) {
        buffer->lower = moment;
    } else if (buffer->upper < moment) {
        if (buffer->gap_count >= MOST_GAPS_PER_PART || moments->gap_count >= MP_MAX_GAPS / 2)
            return true;
        if (!mp_problem_add_gap(moments, part, (struct mp_gap){buffer->upper, moment}, error))
            return false;
    }
    buffer->upper = moment + 1;
    return true;
}

/* What holds in every sequence. */
struct certainty {
    const struct graph_items *items;
    /* Per part, a row of the steps that follow one of its users, and of those that precede one.
     * NULL for a graph that is too large. */
    uint64_t *begun, *unfinished;
    size_t words;
    uint32_t *taken_at, *given_at; /* per part: the last step at which it may have been, in place */
};

static void certainty_clear(struct certainty *certainty)
{
    free(certainty->begun);
    free(certainty->unfinished);
    free(certainty->taken_at);
    free(certainty->given_at);
}

static bool find_rows(struct certainty *certainty, struct mp_error *error)
{
    const struct graph_items *items = certainty->items;
    struct graph free_graph = *items->graph;
    free_graph.order = MP_ANY;
    __attribute__((cleanup(timeline_clear))) struct timeline timeline = {0};
    if (!timeline_build(&timeline, &free_graph, free_graph.sequence, error))
        return false;
    size_t words = certainty->words = timeline.row_words;
    certainty->begun = mp_new_array(items->part_count * words, sizeof(uint64_t));
    certainty->unfinished = mp_new_array(items->part_count * words, sizeof(uint64_t));
    if (!certainty->begun || !certainty->unfinished)
        return mp_fail_allocation(error);
    for (size_t part = 0; part < items->part_count; part++) {
        MP_FOR_LIST (op, &free_graph.users, items->base_of[part]) {
            size_t row = timeline.step_of[op] * words;
            for (size_t w = 0; w < words; w++) {
                certainty->begun[part * words + w] |= timeline.later[row + w];
                certainty->unfinished[part * words + w] |= timeline.earlier[row + w];
            }
        }
    }
    return true;
}

static const struct graph_buffer *base_of(const struct graph_items *items, size_t part)
{
    return &items->graph->buffers[items->base_of[part]];
}

static bool has_begun(const struct certainty *certainty, size_t part, size_t step)
{
    return base_of(certainty->items, part)->from_start ||
           (certainty->begun && row_has(certainty->begun + part * certainty->words, step));
}

static bool is_unfinished(const struct certainty *certainty, size_t part, size_t step)
{
    return base_of(certainty->items, part)->to_end ||
           (certainty->unfinished &&
            row_has(certainty->unfinished + part * certainty->words, step));
}

/* Those that live from the start to the end are in every moment already. */
static bool add_live(struct certainty *certainty, struct mp_problem *moments, size_t part,
                     uint64_t moment, struct mp_error *error)
{
    const struct graph_buffer *base = base_of(certainty->items, part);
    return (base->from_start && base->to_end) || moments_extend(moments, part, moment, error);
}

static void note_handovers(struct certainty *certainty, uint32_t op, uint32_t step)
{
    const struct graph_items *items = certainty->items;
    for (size_t k = 0; k < graph_permission_count(items->graph, op); k++) {
        struct graph_overlap pair = graph_permission_at(items->graph, op, k);
        uint32_t to = items->part_of[pair.output], from = items->part_of[pair.input];
        if (to != from && to != GRAPH_NONE && from != GRAPH_NONE &&
            !has_begun(certainty, to, step) && !is_unfinished(certainty, from, step))
            certainty->taken_at[to] = certainty->given_at[from] = step;
    }
}

static bool add_step(struct certainty *certainty, struct mp_problem *moments, uint32_t step,
                     struct mp_error *error)
{
    const struct graph_items *items = certainty->items;
    uint32_t op = items->graph->sequence[step - 1];
    uint64_t first = (uint64_t)MOMENTS_PER_STEP * step;
    note_handovers(certainty, op, step);
    MP_FOR_LIST (base, &items->graph->uses, op) {
        uint32_t part = items->part_of[base];
        if (part != GRAPH_NONE && ((certainty->taken_at[part] != step &&
                                    !add_live(certainty, moments, part, first, error)) ||
                                   (certainty->given_at[part] != step &&
                                    !add_live(certainty, moments, part, first + 1, error))))
            return false;
    }
    for (size_t part = 0; certainty->begun && part < items->part_count; part++)
        if (has_begun(certainty, part, step) && is_unfinished(certainty, part, step) &&
            !(add_live(certainty, moments, part, first, error) &&
              add_live(certainty, moments, part, first + 1, error)))
            return false;
    return true;
}

bool moments_of_every_sequence(const struct graph_items *items, struct mp_problem *moments,
                               struct mp_error *error)
{
    uint32_t end = (uint32_t)items->graph->op_count + 1;
    uint64_t last = (uint64_t)MOMENTS_PER_STEP * end;
    __attribute__((cleanup(certainty_clear))) struct certainty certainty = {
        .items = items,
        .taken_at = mp_new_array(items->part_count, sizeof *certainty.taken_at),
        .given_at = mp_new_array(items->part_count, sizeof *certainty.given_at),
    };
    if (!certainty.taken_at || !certainty.given_at)
        return mp_fail_allocation(error);
    if (end <= MOST_STEPS && items->part_count * end <= MOST_PAIRS && !find_rows(&certainty, error))
        return false;

    for (size_t part = 0; part < items->part_count; part++) {
        const struct graph_buffer *base = base_of(items, part);
        uint64_t upper = base->to_end ? last + 1 : MOMENTS_PER_STEP;
        if (!add_part(items, moments, items->base_of[part],
                      (struct mp_span){0, base->from_start ? upper : 0}, error))
            return false;
    }
    for (uint32_t step = 1; step < end; step++)
        if (!add_step(&certainty, moments, step, error))
            return false;
    for (size_t part = 0; part < items->part_count; part++)
        if (base_of(items, part)->to_end && !add_live(&certainty, moments, part, last, error))
            return false;
    return fill_empty_lifetimes(moments, error);
}

static struct step_name name_moment(const struct step_namer *namer, uint64_t moment)
{
    const struct moment_namer *self = (const struct moment_namer *)namer;
    const struct graph *graph = self->graph;
    uint64_t step = moment / MOMENTS_PER_STEP;
    struct step_name name = {"step 0 (the start)"};
    if (step > graph->op_count && graph_is_concurrent(graph))
        name = (struct step_name){"a moment when ops run at once"};
    else if (step > graph->op_count)
        name = (struct step_name){"the end"};
    else if (step > 0)
        snprintf(
            name.text, sizeof name.text, "step %" PRIu64 " (op %s%s)", step,
            graph_quote_op(graph, (self->sequence ? self->sequence : graph->sequence)[step - 1])
                .text,
            self->sequence ? "" : ", wherever it is moved");
    return name;
}

struct moment_namer moment_namer_for(const struct graph *graph, const uint32_t *sequence)
{
    return (struct moment_namer){{name_moment}, graph, sequence};
}
