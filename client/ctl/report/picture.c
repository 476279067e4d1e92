#include "client/ctl/report/picture.h"

#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"
#include "client/ctl/report/collisions.h"
#include "client/ctl/report/sorted.h"

#include <string.h>
#include <sys/param.h>

/* Steps are drawn to scale unless most columns would then show nothing new, not even an op. */
enum {
    ALWAYS_TO_SCALE = 1024,
    STEPS_PER_CHANGE = 8,
    MAX_TO_SCALE = 1 << 20
};

struct gap {
    uint64_t lower, upper;
    uint64_t from, to; /* its window: the bytes that the buffer still needs */
};

static uint32_t other_buffer(size_t other, size_t index)
{
    return other == MEMPLAN_NO_INDEX || other == index ? NO_BUFFER : (uint32_t)other;
}

static void take_plan(struct picture *picture, const memplan_plan *plan)
{
    picture->strategy = memplan_plan_strategy(plan);
    picture->peak = memplan_plan_peak(plan);
    for (size_t i = 0; i < picture->count; i++)
        picture->buffers[i] =
            (struct picture_buffer){.id = memplan_plan_id(plan, i),
                                    .size = memplan_plan_size(plan, i),
                                    .lower = memplan_plan_lower(plan, i),
                                    .upper = memplan_plan_upper(plan, i),
                                    .offset = memplan_plan_offset(plan, i),
                                    .base = other_buffer(memplan_plan_base(plan, i), i),
                                    .heir = other_buffer(memplan_plan_heir(plan, i), i),
                                    .rival = NO_BUFFER};
}

static void take_rows(struct picture *picture, const struct input *input)
{
    const char *id = input->ids.text;
    for (size_t i = 0; i < picture->count; i++, id += strlen(id) + 1) {
        const struct input_row *row = &input->rows[i];
        bool is_aligned = row->offset % row->alignment == 0;
        picture->buffers[i] =
            (struct picture_buffer){.id = id,
                                    .size = row->size,
                                    .lower = row->lower,
                                    .upper = row->upper,
                                    .offset = row->offset,
                                    .missed_alignment = is_aligned ? 0 : row->alignment,
                                    .base = NO_BUFFER,
                                    .heir = NO_BUFFER,
                                    .rival = NO_BUFFER};
        picture->misaligned_count += !is_aligned;
        if (row->size > 0)
            picture->peak = MAX(picture->peak, row->offset + row->size);
    }
}

/* An empty one is left out. */
static bool add_piece(struct picture *picture, struct piece piece)
{
    if (piece.lower >= piece.upper || piece.bottom >= piece.top)
        return true;
    struct piece *pieces =
        make_room(picture->pieces, picture->piece_count, &picture->piece_capacity, sizeof piece);
    if (!pieces)
        return false;
    picture->pieces = pieces;
    picture->pieces[picture->piece_count++] = piece;
    return true;
}

/* In the step of the hand-over, the buffer keeps only what its heir does not cover. */
static bool add_until_heir(struct picture *picture, struct piece whole,
                           const struct picture_buffer *heir)
{
    struct piece before = whole, below = whole, above = whole;
    before.upper = below.lower = above.lower = MAX(whole.lower, heir->lower);
    below.top = MIN(whole.top, heir->offset);
    above.bottom = MAX(whole.bottom, heir->offset + heir->size);
    return add_piece(picture, before) && add_piece(picture, below) && add_piece(picture, above);
}

/* Steps over the mark before a number, too. */
static bool scan_after(const char **cell, char mark, uint64_t *number)
{
    if (**cell != mark)
        return false;
    (*cell)++;
    return scan_digits(cell, number);
}

/* The cell is as the CSV reader has rewritten it. */
static size_t parse_gaps(const char *cell, struct gap *gaps)
{
    size_t count = 0;
    for (struct gap gap = {0}; scan_digits(&cell, &gap.lower); gap = (struct gap){0}) {
        scan_after(&cell, '-', &gap.upper);
        if (scan_after(&cell, '@', &gap.from))
            scan_after(&cell, ':', &gap.to);
        gaps[count++] = gap;
        cell += strspn(cell, " ");
    }
    return count;
}

static bool add_window(struct picture *picture, struct piece rest, const struct gap *gap)
{
    const struct picture_buffer *buffer = &picture->buffers[rest.buffer];
    return add_piece(
        picture, (struct piece){MAX(rest.lower, gap->lower), MIN(rest.upper, gap->upper),
                                rest.bottom + MIN(gap->from, buffer->size),
                                rest.bottom + MIN(gap->to, buffer->size), .buffer = rest.buffer});
}

static bool add_between_gaps(struct picture *picture, struct piece rest, const char *cell)
{
    struct gap *gaps = calloc(strlen(cell) / strlen("0-1") + 1, sizeof *gaps);
    if (!gaps)
        return fail_allocation();
    size_t count = parse_gaps(cell, gaps);
    qsort(gaps, count, sizeof *gaps, compare_numbers);
    bool added = true;
    for (size_t i = 0; added && i < count; i++) {
        struct piece before = rest;
        before.upper = MIN(rest.upper, gaps[i].lower);
        added = add_piece(picture, before) && add_window(picture, rest, &gaps[i]);
        rest.lower = MAX(rest.lower, gaps[i].upper);
    }
    free(gaps);
    return added && add_piece(picture, rest);
}

static bool add_buffer(struct picture *picture, uint32_t index)
{
    const struct picture_buffer *buffer = &picture->buffers[index];
    if (buffer->base != NO_BUFFER || buffer->offset == MEMPLAN_NONE)
        return true;
    picture->no_reuse += buffer->size;
    struct piece whole = {buffer->lower, buffer->upper, buffer->offset,
                          buffer->offset + buffer->size, .buffer = index};
    if (buffer->heir != NO_BUFFER)
        return add_until_heir(picture, whole, &picture->buffers[buffer->heir]);
    return buffer->gaps ? add_between_gaps(picture, whole, buffer->gaps)
                        : add_piece(picture, whole);
}

static bool add_pieces(struct picture *picture, const struct input *input)
{
    const char *gaps = "";
    for (uint32_t i = 0; i < picture->count; i++) {
        if (input->has_gaps)
            gaps = i == 0 ? input->gaps.text : gaps + strlen(gaps) + 1;
        picture->buffers[i].gaps = *gaps ? gaps : NULL;
        if (!add_buffer(picture, i))
            return false;
    }
    return true;
}

static bool find_columns(struct picture *picture, size_t op_count)
{
    size_t count = 2 * (picture->count + picture->piece_count);
    uint64_t *steps = picture->steps = calloc(MAX(count, MAX_TO_SCALE + 1), sizeof *steps);
    if (!steps)
        return fail_allocation();
    for (size_t i = 0; i < picture->count; i++) {
        *steps++ = picture->buffers[i].lower;
        *steps++ = picture->buffers[i].upper;
    }
    for (size_t i = 0; i < picture->piece_count; i++) {
        *steps++ = picture->pieces[i].lower;
        *steps++ = picture->pieces[i].upper;
    }
    steps = picture->steps;
    picture->column_count = count > 0 ? sort_distinct(steps, count) - 1 : 0;

    uint64_t span = MAX(steps[picture->column_count] - steps[0], 1);
    uint64_t room = ALWAYS_TO_SCALE + op_count + STEPS_PER_CHANGE * picture->column_count;
    if (span <= MIN(room, MAX_TO_SCALE)) {
        picture->column_count = span;
        for (size_t i = 1; i <= span; i++)
            steps[i] = steps[0] + i;
    }
    return true;
}

uint32_t picture_column(const struct picture *picture, uint64_t step)
{
    if (picture_is_to_scale(picture))
        return (uint32_t)(step - picture->steps[0]);
    return (uint32_t)count_below(picture->steps, picture->column_count, step);
}

static bool sum_columns(struct picture *picture)
{
    uint64_t *live = picture->live = calloc(picture->column_count + 1, sizeof *live);
    if (!live)
        return fail_allocation();
    for (size_t i = 0; i < picture->piece_count; i++) {
        struct piece *piece = &picture->pieces[i];
        piece->first = picture_column(picture, piece->lower);
        piece->end = picture_column(picture, piece->upper);
        live[piece->first] += piece->top - piece->bottom;
        live[piece->end] -= piece->top - piece->bottom;
    }
    for (size_t i = 1; i < picture->column_count; i++) {
        live[i] += live[i - 1];
        if (live[i] > live[picture->fullest_column])
            picture->fullest_column = i;
    }
    return true;
}

/* All pairs, less those in which one has ended when the other starts. */
static bool count_pairs(struct picture *picture)
{
    uint32_t *ended = calloc(picture->column_count + 1, sizeof *ended);
    if (!ended)
        return fail_allocation();
    uint64_t count = picture->piece_count;
    for (size_t i = 0; i < count; i++)
        ended[picture->pieces[i].end]++;
    for (size_t i = 1; i < picture->column_count; i++)
        ended[i] += ended[i - 1];
    picture->pairs_live_together = count * (count - 1) / 2;
    for (size_t i = 0; i < count; i++)
        picture->pairs_live_together -= ended[picture->pieces[i].first];
    free(ended);
    return true;
}

static bool count_collisions(struct picture *picture)
{
    if (!find_collisions(picture->buffers, picture->pieces, picture->piece_count))
        return false;
    for (size_t i = 0; i < picture->count; i++)
        picture->colliding_count += picture->buffers[i].rival != NO_BUFFER;
    return true;
}

bool picture_build(struct picture *picture, const struct input *input, const memplan_plan *plan)
{
    const char *slash = strrchr(input->name, '/');
    *picture = (struct picture){.name = slash ? slash + 1 : input->name,
                                .kernels = input->elements.kernels,
                                .plan = plan,
                                .count = plan ? memplan_plan_buffer_count(plan) : input->count,
                                .is_one_of_many_orders = runs_at_once(input)};
    picture->buffers = calloc(picture->count + 1, sizeof *picture->buffers);
    if (!picture->buffers)
        return fail_allocation();
    if (plan)
        take_plan(picture, plan);
    else
        take_rows(picture, input);
    for (size_t i = 0; i < picture->count; i++)
        picture->buffers[i].label = elements_of(&input->elements, i).label;
    return add_pieces(picture, input) &&
           find_columns(picture, input->op_count + input->elements.op_count);
}

bool picture_measure(struct picture *picture)
{
    return sum_columns(picture) && count_pairs(picture) &&
           (picture->plan || count_collisions(picture));
}

uint64_t picture_limit(const struct picture *picture)
{
    if (!picture->pool)
        return picture->bound;
    bool is_far = picture->peak > 0 && picture->capacity / 2 > picture->peak;
    return is_far ? MEMPLAN_NONE : picture->capacity;
}

void picture_clear(struct picture *picture)
{
    free(picture->buffers);
    free(picture->pieces);
    free(picture->steps);
    free(picture->live);
    *picture = (struct picture){0};
}
