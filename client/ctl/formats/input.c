#include "client/ctl/formats/input.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"

#include <inttypes.h>
#include <string.h>

void input_clear(struct input *input)
{
    memplan_problem_free(input->problem);
    memplan_problem_free(input->unplaced);
    close_file(input->model);
    close_file(input->imported);
    free(input->workspace_alignments.items);
    free(input->types.text);
    free(input->type_starts.items);
    element_list_clear(&input->elements);
    free(input->rows);
    free(input->ids.text);
    free(input->gaps.text);
    *input = (struct input){0};
}

bool numbers_append(struct numbers *numbers, uint64_t number)
{
    uint64_t *items = make_room(numbers->items, numbers->count, &numbers->capacity, sizeof *items);
    if (!items)
        return false;
    numbers->items = items;
    items[numbers->count++] = number;
    return true;
}

const char *input_op_type(const struct input *input, size_t op)
{
    uint64_t start = op < input->type_starts.count ? input->type_starts.items[op] : MEMPLAN_NONE;
    return start == MEMPLAN_NONE ? NULL : input->types.text + start;
}

uint64_t input_alignment(const struct input *input, size_t index)
{
    if (index >= input->count)
        return input->workspace_alignments.items[index - input->count];
    uint64_t own = input->rows[index].alignment;
    return own == MEMPLAN_NONE ? input->graph_alignment : own;
}

bool input_keep(const struct input *input, struct strings *strings, const char *text, size_t size)
{
    if (strings->size + size > MAX_STRINGS_BYTES)
        return fail_at(input->name, input->rows[input->count - 1].line,
                       "the problem takes more than the 128 MiB that a message may have");
    return strings_append(strings, text, size);
}

bool input_align(const struct input *input, size_t line, uint64_t *alignment)
{
    uint64_t own = *alignment, common = input->settings.alignment;
    if (common == 0)
        return true;
    if (!common_multiple(own, common, alignment))
        return fail_at(input->name, line,
                       "the common multiple of alignment %" PRIu64 " and --align %" PRIu64
                       " overflows; the limit is 2^63 - 1",
                       own, common);
    return true;
}

static bool choose_alignment(const struct input *input, const struct input_buffer *buffer,
                             uint64_t *alignment)
{
    *alignment = buffer->alignment;
    if (*alignment != MEMPLAN_NONE)
        return input_align(input, buffer->line, alignment);
    uint64_t common = input->settings.alignment;
    if (common == 0 && buffer->offset == MEMPLAN_NONE)
        common = input->settings.default_alignment;
    *alignment = common > 0 ? common : 1;
    return true;
}

static bool align_to_element(const struct input *input, const struct input_buffer *buffer,
                             uint64_t *alignment)
{
    if (buffer->element_size <= 1 || common_multiple(*alignment, buffer->element_size, alignment))
        return true;
    return fail_at(input->name, buffer->line,
                   "the common multiple of the alignment and element_alignment overflows; the "
                   "limit is 2^63 - 1");
}

bool input_add_row(struct input *input, const char *id, struct input_row row)
{
    if (input->count == MEMPLAN_MAX_BUFFERS)
        return fail_at(input->name, input_line(input, row.line),
                       "too many rows; the limit is %s buffers a problem",
                       format_count(MEMPLAN_MAX_BUFFERS).text);
    struct input_row *rows = make_room(input->rows, input->count, &input->capacity, sizeof row);
    if (!rows)
        return false;
    row.line = input_line(input, row.line);
    row.accesses = MEMPLAN_NONE;
    input->rows = rows;
    input->rows[input->count++] = row;
    return input_keep(input, &input->ids, id, strlen(id) + 1);
}

bool input_add(struct input *input, const struct input_buffer *buffer)
{
    size_t index = input->count;
    struct digits digits;
    const char *id = buffer->id;
    if (!id) {
        format_digits(&digits, index);
        id = digits.text;
    }
    uint64_t alignment;
    if (!choose_alignment(input, buffer, &alignment) ||
        !align_to_element(input, buffer, &alignment) ||
        !input_add_row(input, id,
                       (struct input_row){buffer->line, alignment, buffer->size, buffer->lower,
                                          buffer->upper, buffer->offset}))
        return false;

    memplan_problem_add_buffer(input->problem, id, buffer->size, buffer->lower, buffer->upper);
    memplan_problem_set_alignment(input->problem, index, alignment);
    memplan_problem_set_offset(input->problem, index, buffer->offset);
    input->pin_count += buffer->offset != MEMPLAN_NONE;
    return true;
}

static const char *id_at(const struct input *input, size_t index)
{
    const char *id = input->ids.text;
    while (index-- > 0)
        id += strlen(id) + 1;
    return id;
}

bool input_set_pool(struct input *input, const char *name)
{
    size_t index = input->count - 1;
    struct input_row *row = &input->rows[index];
    const struct named_pool *pool = pool_list_find(&input->settings.pools, name);
    if (has_pools(input) && !pool)
        return fail_at(input->name, row->line,
                       "%s %s: no --pool is named %s; add it, or use one of %s",
                       input->is_graph ? "tensor" : "buffer", quote(id_at(input, index)).text,
                       quote(name).text, pool_list_names(&input->settings.pools).text);
    if (!pool && !input->names_pools)
        say_at(input->name, row->line, "note: key \"pool\" " IGNORED_WITHOUT_POOLS);
    input->names_pools = true;
    row->pool = pool ? pool->name : NULL;
    memplan_problem_set_pool(input->problem, index, pool ? pool->name : name);
    return true;
}

void input_set_accesses(struct input *input, uint64_t accesses)
{
    input->has_accesses = true;
    input->rows[input->count - 1].accesses = accesses;
    memplan_problem_set_accesses(input->problem, input->count - 1, accesses);
}

void input_pass_pools_to_bases(struct input *input, const memplan_plan *plan)
{
    for (size_t i = 0; i < input->count; i++)
        if (input->rows[i].pool)
            input->rows[memplan_plan_base(plan, i)].pool = input->rows[i].pool;
}

void input_declare_pools(struct input *input)
{
    const struct pool_list *pools = &input->settings.pools;
    for (size_t i = 0; i < pools->count; i++)
        memplan_problem_add_pool(input->problem, pools->items[i].name, pools->items[i].capacity);
}

/* The id must be one of the input's. */
static size_t first_with_id(const struct input *input, const char *wanted)
{
    size_t index = 0;
    for (const char *id = input->ids.text; strcmp(id, wanted) != 0; id += strlen(id) + 1)
        index++;
    return index;
}

void input_blame(const struct input *input, const memplan_error *error)
{
    size_t index = memplan_error_buffer(error);
    memplan_code code = memplan_error_code(error);
    if (index >= input->count) {
        bool blames_file =
            input->is_graph && (code == MEMPLAN_INVALID || code == MEMPLAN_TOO_LARGE);
        say_at(blames_file ? input->name : NULL, 0, "%s", memplan_error_message(error));
        return;
    }

    const char *id = id_at(input, index);
    size_t line = input->rows[index].line, first = first_with_id(input, id);
    if (first < index)
        say_at(input->name, line, "%s %s: duplicate id, first used on line %zu; give each its own",
               input->is_graph ? "tensor" : "buffer", quote(id).text, input->rows[first].line);
    else
        say_at(input->name, line, "%s", memplan_error_message(error));
}
