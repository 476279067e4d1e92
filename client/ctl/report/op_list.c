#include "client/ctl/report/op_list.h"

/* Until the buffer has room for its uses, they are only counted. */
static void add_uses(struct picture *picture, memplan_indexes buffers, uint32_t use)
{
    for (size_t i = 0; i < buffers.count; i++) {
        if (buffers.items[i] >= picture->count)
            continue;
        struct picture_buffer *buffer = &picture->buffers[buffers.items[i]];
        if (!buffer->uses)
            buffer->use_count++;
        else if (buffer->use_count == 0 || buffer->uses[buffer->use_count - 1] != use)
            buffer->uses[buffer->use_count++] = use;
    }
}

static void take_plan(struct op_list *ops, struct picture *picture, const struct input *input)
{
    const memplan_plan *plan = picture->plan;
    for (uint32_t i = 0; i < ops->count; i++) {
        size_t op = memplan_plan_sequence(plan).items[i];
        ops->ids[i] = memplan_plan_op_id(plan, op);
        ops->types[i] = input_op_type(input, op);
        add_uses(picture, memplan_plan_outputs(plan, op), USE(i, true));
        add_uses(picture, memplan_plan_workspaces(plan, op), USE(i, true));
        add_uses(picture, memplan_plan_inputs(plan, op), USE(i, false));
    }
}

static void take_placed(struct op_list *ops, struct picture *picture, const struct input *input)
{
    for (uint32_t i = 0; i < ops->count; i++) {
        const struct placed_op *op = &input->elements.ops[i];
        ops->ids[i] = op->id;
        ops->types[i] = op->type;
        for (size_t at = 0; at < op->row_count; at++)
            add_uses(picture, (memplan_indexes){&op->rows[at], 1}, USE(i, at < op->output_count));
    }
}

static bool make_room_for_uses(struct op_list *ops, struct picture *picture)
{
    size_t total = 0;
    for (size_t i = 0; i < picture->count; i++)
        total += picture->buffers[i].use_count;
    uint32_t *next = ops->uses = calloc(total + 1, sizeof *next);
    if (!next)
        return fail_allocation();
    for (size_t i = 0; i < picture->count; i++) {
        struct picture_buffer *buffer = &picture->buffers[i];
        buffer->uses = next;
        next += buffer->use_count;
        buffer->use_count = 0;
    }
    return true;
}

bool op_list_find(struct op_list *ops, struct picture *picture, const struct input *input)
{
    bool is_planned = input->is_graph && picture->plan;
    ops->count = is_planned ? memplan_plan_sequence(picture->plan).count : input->elements.op_count;
    ops->ids = calloc(ops->count + 1, sizeof *ops->ids);
    ops->types = calloc(ops->count + 1, sizeof *ops->types);
    if (!ops->ids || !ops->types)
        return fail_allocation();
    (is_planned ? take_plan : take_placed)(ops, picture, input);
    if (!make_room_for_uses(ops, picture))
        return false;
    (is_planned ? take_plan : take_placed)(ops, picture, input);
    return true;
}

void op_list_clear(struct op_list *ops)
{
    free(ops->ids);
    free(ops->types);
    free(ops->uses);
}
