#include "client/ctl/formats/graph_record.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"

#include <stdlib.h>

void record_restart(struct graph_record *record, size_t line)
{
    record->line = line;
    record->count = record->text.size = 0;
}

void record_clear(struct graph_record *record)
{
    free(record->values);
    free(record->text.text);
}

bool record_add(struct graph_record *record, unsigned key, uint64_t number)
{
    struct graph_value *values =
        make_room(record->values, record->count, &record->capacity, sizeof *values);
    if (!values)
        return false;
    record->values = values;
    record->values[record->count++] = (struct graph_value){key, number};
    return true;
}

uint64_t record_number(const struct graph_record *record, enum named_key key)
{
    for (size_t i = 0; i < record->count; i++)
        if (record->values[i].key == key)
            return record->values[i].number;
    return MEMPLAN_NONE;
}

const char *record_id(const struct graph_record *record, enum named_key key)
{
    uint64_t start = record_number(record, key);
    return start == MEMPLAN_NONE ? NULL : record->text.text + start;
}

static const char *id_at(const struct graph_record *record, size_t index)
{
    return record->text.text + record->values[index].number;
}

static uint64_t number_or(const struct graph_record *record, enum named_key key, uint64_t fallback)
{
    uint64_t number = record_number(record, key);
    return number == MEMPLAN_NONE ? fallback : number;
}

static bool check_buffer_count(const struct input *input, size_t line)
{
    return input->count + input->workspace_count < MEMPLAN_MAX_BUFFERS ||
           fail_at(input->name, line, "too many tensors and workspaces; the limit is %s",
                   format_count(MEMPLAN_MAX_BUFFERS).text);
}

static size_t add_workspace(struct input *input, size_t op, const struct graph_record *record,
                            size_t at)
{
    if (!check_buffer_count(input, record->line))
        return 0;
    input->workspace_count++;
    memplan_problem_add_workspace(input->problem, op, record->values[at].number);
    return numbers_append(&input->workspace_alignments, number_or(record, KEY_ELEMENT_SIZE, 1));
}

static size_t add_in_place(struct input *input, size_t op, const struct graph_record *record,
                           size_t at)
{
    memplan_problem_add_in_place(input->problem, op, id_at(record, at), id_at(record, at + 1));
    return 2;
}

static size_t add_overlap(struct input *input, size_t op, const struct graph_record *record,
                          size_t at)
{
    memplan_problem_add_overlap(input->problem, op, id_at(record, at), id_at(record, at + 1),
                                record->values[at + 2].number);
    input->permits_overlaps = true;
    return 3;
}

#define NAME(text) text, sizeof(text) - 1
const struct graph_key graph_keys[] = {
    [KEY_TENSORS] = {NAME("tensors"), IN(GRAPH), TENSORS},
    [KEY_OPS] = {NAME("ops"), IN(GRAPH), OPS},
    [KEY_CONTIGUOUS] = {NAME("contiguous"), IN(GRAPH), CHAINS},
    [KEY_ORDER] = {NAME("order"), IN(GRAPH), ORDER},
    [KEY_ALIGNMENT] = {NAME("alignment"), IN(GRAPH) | IN(TENSOR), POSITIVE},
    [KEY_ELEMENT_SIZE] = {NAME("element_size"), IN(TENSOR) | IN(OP), POSITIVE},
    [KEY_ID] = {NAME("id"), IN(TENSOR) | IN(OP), ID},
    [KEY_SIZE] = {NAME("size"), IN(TENSOR), NUMBER},
    [KEY_KIND] = {NAME("kind"), IN(TENSOR), KIND},
    [KEY_VIEW_OF] = {NAME("view_of"), IN(TENSOR), ID},
    [KEY_VIEW_OFFSET] = {NAME("view_offset"), IN(TENSOR), NUMBER},
    [KEY_POOL] = {NAME("pool"), IN(TENSOR), POOL},
    [KEY_ACCESSES] = {NAME("accesses"), IN(TENSOR), NUMBER},
    [KEY_TYPE] = {NAME("type"), IN(OP), TYPE, .text = memplan_problem_set_op_type},
    {NAME("inputs"), IN(OP), IDS, .text = memplan_problem_add_input},
    {NAME("outputs"), IN(OP), IDS, .text = memplan_problem_add_output},
    {NAME("workspaces"), IN(OP), SIZES, .values = add_workspace},
    {NAME("shape_inputs"), IN(OP), IDS, .text = memplan_problem_add_shape_input},
    {NAME("in_place"), IN(OP), PAIRS, .values = add_in_place},
    {NAME("overlap"), IN(OP), OVERLAPS, .values = add_overlap},
    {NAME("stream"), IN(OP), NUMBER, .number = memplan_problem_set_stream},
    {NAME("after"), IN(OP), IDS, .text = memplan_problem_add_after},
    {0},
};
_Static_assert(COUNT_OF(graph_keys) - 1 <= 32, "the reader has a bit for each key");

/* Gives each item to its key's call. */
static bool add_items(struct input *input, size_t index, const struct graph_record *record)
{
    size_t taken = 1;
    for (size_t at = 0; at < record->count && taken > 0; at += taken) {
        const struct graph_key *key = &graph_keys[record->values[at].key];
        if (key->text)
            key->text(input->problem, index, id_at(record, at));
        else if (key->number)
            key->number(input->problem, index, record->values[at].number);
        taken = key->values ? key->values(input, index, record, at) : 1;
    }
    return taken > 0;
}

bool add_tensor(struct input *input, const struct graph_record *record)
{
    const char *id = record_id(record, KEY_ID), *base = record_id(record, KEY_VIEW_OF);
    uint64_t size = record_number(record, KEY_SIZE);
    uint64_t alignment = record_number(record, KEY_ALIGNMENT);
    uint64_t view_offset = number_or(record, KEY_VIEW_OFFSET, 0);
    if (!id)
        return fail_at(input->name, record->line, "a tensor has no \"id\"; give it one");
    if (size == MEMPLAN_NONE)
        return fail_at(input->name, record->line, "tensor %s has no \"size\"; give it in bytes",
                       quote(id).text);
    if (view_offset > 0 && !base)
        return fail_at(input->name, record->line,
                       "tensor %s has a \"view_offset\" but no \"view_of\"; name its base",
                       quote(id).text);
    /* A view's place follows from its base's, so --align does not concern it. */
    if (alignment != MEMPLAN_NONE && !base && !input_align(input, record->line, &alignment))
        return false;
    struct input_row row = {record->line, alignment,
                            .element_size = number_or(record, KEY_ELEMENT_SIZE, 1)};
    if (base && alignment == MEMPLAN_NONE && row.element_size > 1)
        row.alignment = row.element_size;
    if (!check_buffer_count(input, record->line) || !input_add_row(input, id, row))
        return false;

    memplan_kind kind = (memplan_kind)number_or(record, KEY_KIND, MEMPLAN_KIND_TEMPORARY);
    if (!kind_list_apply(&input->settings.kinds, input->name, id, &kind))
        return false;
    size_t index = memplan_problem_add_tensor(input->problem, id, size, kind);
    if (alignment != MEMPLAN_NONE)
        memplan_problem_set_alignment(input->problem, index, alignment);
    if (row.element_size > 1)
        memplan_problem_set_element_size(input->problem, index, row.element_size);
    input->ties_offsets |=
        base && row.alignment != MEMPLAN_NONE && (row.alignment > 1 || row.element_size > 1);
    if (base)
        memplan_problem_set_view(input->problem, index, base, view_offset);
    const char *pool = record_id(record, KEY_POOL);
    uint64_t accesses = record_number(record, KEY_ACCESSES);
    if (accesses != MEMPLAN_NONE)
        input_set_accesses(input, accesses);
    if (pool && *pool != '\0' && !input_set_pool(input, pool))
        return false;
    return add_items(input, index, record);
}

bool add_op(struct input *input, const struct graph_record *record)
{
    const char *id = record_id(record, KEY_ID);
    if (!id)
        return fail_at(input->name, record->line, "an op has no \"id\"; give it one");
    if (input->op_count++ == MEMPLAN_MAX_OPS)
        return fail_at(input->name, record->line, "too many ops; the limit is %s",
                       format_count(MEMPLAN_MAX_OPS).text);
    const char *type = record_id(record, KEY_TYPE);
    if (!numbers_append(&input->type_starts, type ? input->types.size : MEMPLAN_NONE) ||
        (type && !strings_append(&input->types, type, strlen(type) + 1)))
        return false;
    size_t index = memplan_problem_add_op(input->problem, id);
    uint64_t element_size = number_or(record, KEY_ELEMENT_SIZE, 1);
    if (element_size > 1)
        memplan_problem_set_workspace_element_size(input->problem, index, element_size);
    return add_items(input, index, record);
}

bool align_to_elements(struct input *input)
{
    bool fits = true;
    for (size_t i = 0; i < input->count && fits; i++)
        if (input->rows[i].element_size > 1)
            fits = common_multiple(input_alignment(input, i), input->rows[i].element_size,
                                   &input->rows[i].alignment);
    uint64_t *alignments = input->workspace_alignments.items;
    for (size_t i = 0; i < input->workspace_count && fits; i++)
        fits = common_multiple(input->graph_alignment, alignments[i], &alignments[i]);
    return fits || fail_at(input->name, 0,
                           "the common multiple of an alignment and an \"element_size\" overflows; "
                           "the limit is 2^63 - 1");
}

bool add_chain(struct input *input, const struct graph_record *record)
{
    const char **ids = calloc(record->count + 1, sizeof *ids);
    if (!ids)
        return fail_allocation();
    for (size_t i = 0; i < record->count; i++)
        ids[i] = id_at(record, i);
    input->ties_offsets |= record->count > 1;
    memplan_problem_add_chain(input->problem, ids, record->count);
    free(ids);
    return true;
}
