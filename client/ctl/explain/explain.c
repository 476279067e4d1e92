#include "client/ctl/explain/explain.h"

#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"
#include "client/ctl/explain/shares.h"
#include "client/ctl/explain/shrink.h"

/* What happens at the start of a column. */
struct change {
    bool is_any;
    const char *label; /* of a buffer that begins there */
};

static struct change *find_changes(const struct picture *picture)
{
    struct change *changes = calloc(picture->column_count + 1, sizeof *changes);
    for (size_t i = 0; changes && i < picture->piece_count; i++) {
        const struct piece *piece = &picture->pieces[i];
        changes[piece->first].is_any = changes[piece->end].is_any = true;
        if (picture->buffers[piece->buffer].label)
            changes[piece->first].label = picture->buffers[piece->buffer].label;
    }
    return changes;
}

/* Step 0 has a graph's inputs, and no op. */
static void name_op(struct full_steps *steps, const struct picture *picture,
                    const struct input *input)
{
    memplan_indexes sequence = memplan_plan_sequence(picture->plan);
    uint64_t place = steps->lower - 1;
    if (place < sequence.count) {
        steps->op = memplan_plan_op_id(picture->plan, sequence.items[place]);
        steps->type = input_op_type(input, sequence.items[place]);
    } else if (place < input->elements.op_count) {
        steps->op = input->elements.ops[place].id;
        steps->type = input->elements.ops[place].type;
    }
}

static bool add_steps(struct explanation *explanation, size_t *room, struct full_steps steps,
                      bool has_changed)
{
    explanation->step_count += steps.upper - steps.lower;
    struct full_steps *last =
        explanation->count ? &explanation->steps[explanation->count - 1] : NULL;
    if (last && last->upper == steps.lower && !has_changed && !last->op && !steps.op) {
        last->upper = steps.upper;
        return true;
    }
    struct full_steps *all = make_room(explanation->steps, explanation->count, room, sizeof steps);
    if (!all)
        return false;
    explanation->steps = all;
    all[explanation->count++] = steps;
    return true;
}

/* A column of several steps is split wherever a step has an op. */
static bool add_column(struct explanation *explanation, size_t *room, const struct picture *picture,
                       const struct input *input, size_t column, struct change change)
{
    for (uint64_t step = picture->steps[column]; step < picture->steps[column + 1];) {
        struct full_steps steps = {step, picture->steps[column + 1], picture->live[column],
                                   .op = change.label};
        name_op(&steps, picture, input);
        if (steps.op || input->op_count + input->elements.op_count > 0)
            steps.upper = step + 1;
        if (!add_steps(explanation, room, steps, change.is_any))
            return false;
        step = steps.upper;
        change = (struct change){0};
    }
    return true;
}

static bool find_steps(struct explanation *explanation, const struct picture *picture,
                       const struct input *input, uint64_t limit)
{
    struct change *changes = find_changes(picture);
    bool found = changes || fail_allocation();
    size_t room = 0;
    for (size_t i = 0; found && i < picture->column_count; i++)
        if (picture->live[i] > limit)
            found = add_column(explanation, &room, picture, input, i, changes[i]);
    free(changes);
    return found;
}

static void name_makers(struct explanation *explanation, const struct picture *picture,
                        const struct input *input)
{
    for (size_t i = 0; i < explanation->shrink_count; i++) {
        struct culprit *culprit = &explanation->shrink[i];
        const struct picture_buffer *buffer = &picture->buffers[culprit->buffer];
        struct full_steps start = {.lower = buffer->lower, .op = buffer->label};
        name_op(&start, picture, input);
        culprit->maker = start.type ? start.type : start.op;
    }
}

static bool has_overlaps(const struct picture *picture)
{
    for (uint32_t i = 0; i < picture->count; i++)
        if (picture->buffers[i].heir != heir_in_place_of(picture, i))
            return true;
    return false;
}

static bool has_uneven_heirs(const struct picture *picture)
{
    for (uint32_t i = 0; i < picture->count; i++) {
        uint32_t heir = heir_in_place_of(picture, i);
        if (heir != NO_BUFFER && picture->buffers[heir].size != picture->buffers[i].size)
            return true;
    }
    return false;
}

/* Whether some buffer may end where another cannot start. */
static bool needs_padding(const struct picture *picture, const struct input *input)
{
    uint64_t grain = 0;
    for (size_t i = 0; i < picture->piece_count; i++)
        grain = greatest_common_divisor(grain, picture->buffers[picture->pieces[i].buffer].size);
    for (size_t i = 0; i < picture->piece_count; i++)
        if (grain % input_alignment(input, picture->pieces[i].buffer) != 0)
            return true;
    return false;
}

static void remark(struct explanation *explanation, bool applies, const char *text)
{
    if (applies)
        explanation->remarks[explanation->remark_count++] = text;
}

/* The planner does not say how much each cause adds, so these name only those that are present. */
static void remark_on_peak(struct explanation *explanation, const struct picture *picture,
                           const struct input *input)
{
    remark(explanation, true, "The peak is above the most that is live in one step.");
    if (explanation->is_of_given_offsets) {
        remark(explanation, true, "The file's own offsets leave holes between the buffers.");
        return;
    }
    remark(explanation, runs_at_once(input),
           "Ops may run at once, so buffers of different steps cannot always share bytes. The "
           "steps here are those of the listed order.");
    remark(explanation, input->pin_count > 0, "Pinned offsets can leave holes.");
    remark(explanation, needs_padding(picture, input),
           "Alignment can leave padding between buffers.");
    remark(explanation, input->has_gaps,
           "A buffer keeps its offset through its gaps, so the room there cannot always be used.");
    remark(explanation, input->ties_offsets || has_uneven_heirs(picture),
           "Tensors whose offsets are tied together are placed as one block, which can leave "
           "holes.");
    remark(explanation, has_overlaps(picture),
           "An output can overlap its input only at certain distances, which add up along a chain "
           "of ops.");
    if (picture->peak > picture->bound && !memplan_plan_is_optimal(picture->plan))
        remark(explanation, true,
               "The plan is above its bound: that fragmentation may yield to the strategy auto "
               "with a longer --time-limit.");
    else
        remark(explanation, true, "No placement of these buffers needs fewer bytes.");
}

bool explain_picture(struct explanation *explanation, const struct picture *picture,
                     const struct input *input, uint64_t capacity)
{
    uint64_t most = picture->live[picture->fullest_column];
    *explanation = (struct explanation){.peak = picture->peak,
                                        .capacity = capacity,
                                        .most_live = most,
                                        .is_of_given_offsets =
                                            input->count > 0 && input->pin_count == input->count,
                                        .has_collisions = picture->colliding_count > 0,
                                        .is_over_capacity = capacity != MEMPLAN_NONE};
    /* In a pool the aim is the spill, so a peak above the most live is no fault. */
    if (picture->peak > most && !picture->pool)
        remark_on_peak(explanation, picture, input);
    remark(explanation, has_overlaps(picture),
           "Bytes that an output shares with its input count once, so these figures hold for this "
           "plan's overlaps.");
    uint64_t limit = capacity != MEMPLAN_NONE ? capacity : most - (most > 0);
    if (!find_steps(explanation, picture, input, limit) ||
        !find_shrink(explanation, picture, limit))
        return false;
    name_makers(explanation, picture, input);
    return true;
}

bool explain_album(struct album *album, const struct input *input)
{
    album->explanations = calloc(album->count, sizeof *album->explanations);
    bool explained = album->explanations || fail_allocation();
    for (size_t i = 0; explained && i < album->count; i++) {
        const struct picture *picture = &album->pictures[i];
        bool is_over = picture->pool && picture->live[picture->fullest_column] > picture->capacity;
        explained = explain_picture(&album->explanations[i], picture, input,
                                    is_over ? picture->capacity : MEMPLAN_NONE);
    }
    return explained;
}
