#include "client/ctl/formats/saved_plan.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/formats/csv_records.h"
#include "client/ctl/formats/input.h"
#include "client/ctl/formats/json_events.h"
#include "client/ctl/formats/unzip.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define HOW_TO_SAVE "memplanctl plan FILE -o PLAN.json writes one"

enum place {
    OUTSIDE,
    IN_PLAN,
    IN_ORDER,
    IN_BUFFERS,
    IN_BUFFER,
    IN_POOLS,
    IN_POOL,
};

/* Other keys are passed over: they follow from these, or belong to a later release. */
enum key {
    PEAK,
    ORDER,
    BUFFERS,
    ID,
    SIZE,
    OFFSET,
    POOLS,
    POOL,
    POOL_NAME,
    POOL_PEAK,
    OTHER_KEY,
};

static const struct {
    const char *name;
    enum place place;
} keys[OTHER_KEY] = {
    [PEAK] = {"peak", IN_PLAN},      [ORDER] = {"order", IN_PLAN}, [BUFFERS] = {"buffers", IN_PLAN},
    [ID] = {"id", IN_BUFFER},        [SIZE] = {"size", IN_BUFFER}, [OFFSET] = {"offset", IN_BUFFER},
    [POOLS] = {"pools", IN_PLAN},    [POOL] = {"pool", IN_BUFFER}, [POOL_NAME] = {"name", IN_POOL},
    [POOL_PEAK] = {"peak", IN_POOL},
};

struct reader {
    struct saved_plan *saved;
    const memplan_plan *known;
    const struct pool_list *pools;
    struct roll buffers, ops;

    enum place place;
    enum key key;
    bool has[OTHER_KEY];
    size_t skipped_depth; /* within the value of another key */
    struct strings id, digits, pool_name;
    uint64_t size, offset, pool_peak;
    size_t pool, buffer_line;
};

static bool copy_text(struct strings *copy, const struct json_event *event)
{
    copy->size = 0;
    return strings_append(copy, event->text, event->length) && strings_append(copy, "", 1);
}

static bool read_id(struct reader *reader, const struct json_event *event)
{
    if (event->type != JSON_STRING && event->type != JSON_NUMBER)
        return fail_at(reader->saved->name, event->line, "an id must be a string");
    if (memchr(event->text, '\0', event->length))
        return fail_at(reader->saved->name, event->line, "an id cannot hold a NUL character");
    return copy_text(&reader->id, event);
}

static bool read_number(struct reader *reader, const struct json_event *event, uint64_t *number)
{
    const char *name = reader->saved->name, *key = keys[reader->key].name;
    if (event->type != JSON_NUMBER)
        return fail_at(name, event->line, "\"%s\" must be a whole number%s", key,
                       event->type == JSON_STRING ? ", without quotes" : "");
    if (!copy_text(&reader->digits, event))
        return false;
    enum number_status status = parse_number(reader->digits.text, number);
    return status == NUMBER_EXACT ||
           fail_at(name, event->line, "\"%s\": %s %s", key, quote(reader->digits.text).text,
                   status == NUMBER_PERHAPS_ROUNDED ? "may have been rounded; write all its digits"
                                                    : number_fault(status));
}

static bool read_pool_name(struct reader *reader, const struct json_event *event)
{
    if (event->type == JSON_NULL)
        return true;
    if (event->type != JSON_STRING || memchr(event->text, '\0', event->length))
        return fail_at(reader->saved->name, event->line, "a pool's name must be a string");
    if (!copy_text(&reader->pool_name, event))
        return false;
    const struct named_pool *pool = pool_list_find(reader->pools, reader->pool_name.text);
    if (pool)
        reader->pool = (size_t)(pool - reader->pools->items);
    else
        note_mismatch(&reader->saved->mismatch, event->line,
                      "the plan has pool %s, which no --pool names",
                      quote(reader->pool_name.text).text);
    return true;
}

static bool begin_pool(struct reader *reader, const struct json_event *event)
{
    reader->place = IN_POOL;
    reader->pool = MEMPLAN_NO_INDEX;
    reader->pool_peak = MEMPLAN_NONE;
    reader->has[POOL_NAME] = reader->has[POOL_PEAK] = false;
    return event->type == JSON_OBJECT ||
           fail_at(reader->saved->name, event->line,
                   "a pool must be an object with \"name\" and \"peak\"");
}

static bool end_pool(struct reader *reader)
{
    uint64_t *peaks = reader->saved->pool_peaks;
    if (reader->pool != MEMPLAN_NO_INDEX && reader->pool_peak < peaks[reader->pool])
        peaks[reader->pool] = reader->pool_peak;
    return true;
}

static bool read_op(struct reader *reader, const struct json_event *event)
{
    if (!read_id(reader, event))
        return false;
    size_t op = tick_off(&reader->ops, reader->id.text, &reader->saved->mismatch, event->line);
    if (op != MEMPLAN_NO_INDEX)
        reader->saved->sequence[reader->ops.matched - 1] = (uint32_t)op;
    return true;
}

static bool begin_buffer(struct reader *reader, const struct json_event *event)
{
    reader->place = IN_BUFFER;
    reader->buffer_line = event->line;
    reader->has[ID] = reader->has[SIZE] = reader->has[OFFSET] = reader->has[POOL] = false;
    reader->pool = MEMPLAN_NO_INDEX;
    return event->type == JSON_OBJECT ||
           fail_at(reader->saved->name, event->line,
                   "a buffer must be an object with \"id\", \"size\" and \"offset\"");
}

static bool end_buffer(struct reader *reader)
{
    struct saved_plan *saved = reader->saved;
    size_t line = reader->buffer_line;
    if (!reader->has[ID])
        return fail_at(saved->name, line, "a buffer has no \"id\"");
    if (!reader->has[SIZE] || !reader->has[OFFSET])
        return fail_at(saved->name, line, "buffer %s has no \"%s\"", quote(reader->id.text).text,
                       keys[reader->has[SIZE] ? OFFSET : SIZE].name);
    size_t index = tick_off(&reader->buffers, reader->id.text, &reader->saved->mismatch, line);
    if (index == MEMPLAN_NO_INDEX)
        return true;
    saved->offsets[index] = reader->offset;
    saved->pools[index] = reader->pool;
    if (reader->pools->count > 0 && reader->pool == MEMPLAN_NO_INDEX &&
        reader->offset != MEMPLAN_NONE)
        note_mismatch(&saved->mismatch, line, "buffer %s has an offset but no \"pool\"",
                      quote(reader->id.text).text);
    uint64_t size = memplan_plan_size(reader->known, index);
    if (reader->size != size)
        note_mismatch(&saved->mismatch, line,
                      "buffer %s has %" PRIu64 " bytes in the plan, but %" PRIu64 " in the problem",
                      quote(reader->id.text).text, reader->size, size);
    return true;
}

static bool read_key(struct reader *reader, const struct json_event *event)
{
    for (reader->key = 0; reader->key < OTHER_KEY; reader->key++) {
        const char *name = keys[reader->key].name;
        if (keys[reader->key].place != reader->place || strlen(name) != event->length ||
            memcmp(name, event->text, event->length) != 0)
            continue;
        if (reader->has[reader->key])
            return fail_at(reader->saved->name, event->line, "\"%s\" is given twice", name);
        reader->has[reader->key] = true;
        break;
    }
    return true;
}

static bool opens(const struct json_event *event)
{
    return event->type == JSON_OBJECT || event->type == JSON_ARRAY;
}

static bool begin_list(struct reader *reader, const struct json_event *event, enum place place)
{
    reader->place = place;
    return event->type == JSON_ARRAY ||
           fail_at(reader->saved->name, event->line,
                   "this is not a plan, as its \"%s\" is not a list; " HOW_TO_SAVE,
                   keys[reader->key].name);
}

static bool read_value(struct reader *reader, const struct json_event *event)
{
    if (reader->key == POOL && reader->pools->count == 0)
        reader->key = OTHER_KEY;
    switch (reader->key) {
    case PEAK:
        return read_number(reader, event, &reader->saved->peak);
    case ORDER:
        return begin_list(reader, event, IN_ORDER);
    case BUFFERS:
        return begin_list(reader, event, IN_BUFFERS);
    case POOLS:
        if (reader->pools->count == 0)
            return fail_at(
                reader->saved->name, event->line,
                "the plan has pools; give the same --pool NAME[=BYTES] as it was made with");
        return begin_list(reader, event, IN_POOLS);
    case POOL:
    case POOL_NAME:
        return read_pool_name(reader, event);
    case POOL_PEAK:
        return read_number(reader, event, &reader->pool_peak);
    case ID:
        return read_id(reader, event);
    case SIZE:
        return read_number(reader, event, &reader->size);
    case OFFSET:
        reader->offset = MEMPLAN_NONE;
        return event->type == JSON_NULL || read_number(reader, event, &reader->offset);
    default:
        reader->skipped_depth = opens(event);
        return true;
    }
}

static bool on_event(void *context, const struct json_event *event)
{
    struct reader *reader = context;
    enum place place = reader->place;
    if (reader->skipped_depth > 0) {
        reader->skipped_depth += opens(event);
        reader->skipped_depth -= event->type == JSON_END;
        return true;
    }
    if (event->type == JSON_END && place == IN_POOL) {
        reader->place = IN_POOLS;
        return end_pool(reader);
    }
    if (event->type == JSON_END) {
        reader->place = place == IN_BUFFER ? IN_BUFFERS : IN_PLAN;
        return place != IN_BUFFER || end_buffer(reader);
    }
    switch (place) {
    case OUTSIDE:
        reader->place = IN_PLAN;
        return event->type == JSON_OBJECT ||
               fail_at(reader->saved->name, event->line,
                       "this is a list, and a plan is an object with \"buffers\"; " HOW_TO_SAVE);
    case IN_ORDER:
        return read_op(reader, event);
    case IN_BUFFERS:
        return begin_buffer(reader, event);
    case IN_POOLS:
        return begin_pool(reader, event);
    default:
        return event->type == JSON_KEY ? read_key(reader, event) : read_value(reader, event);
    }
}

static bool finish(const struct reader *reader)
{
    struct saved_plan *saved = reader->saved;
    const struct roll *buffers = &reader->buffers;
    if (!reader->has[BUFFERS])
        return fail_at(saved->name, 0,
                       "this is not a plan, as it has no \"buffers\"; " HOW_TO_SAVE);
    if (buffers->strangers > buffers->matched)
        set_mismatch(&saved->mismatch, 0,
                     "the plan is for another problem: this one has %zu of the plan's %zu buffers",
                     buffers->matched, buffers->matched + buffers->strangers);
    note_absent(buffers, &saved->mismatch);
    if (reader->has[ORDER]) {
        note_absent(&reader->ops, &saved->mismatch);
    } else {
        free(saved->sequence);
        saved->sequence = NULL;
    }
    return true;
}

static bool read_lines(struct saved_plan *saved, struct lines *lines, const memplan_plan *known,
                       const struct pool_list *pools)
{
    if (!lines_check_text(lines))
        return false;
    if (!looks_like_json(lines))
        return fail_at(saved->name, 0, "%s",
                       lines->filled > 0
                           ? "this is not a plan in JSON; verify takes a placed CSV on its own"
                           : "the file is empty, and so no plan; " HOW_TO_SAVE);
    size_t count = memplan_plan_buffer_count(known), op_count = memplan_plan_op_count(known);
    bool *is_present = calloc(count + op_count + 1, sizeof *is_present);
    saved->offsets = calloc(count + 1, sizeof *saved->offsets);
    saved->sequence = calloc(op_count + 1, sizeof *saved->sequence);
    saved->pools = calloc(count + 1, sizeof *saved->pools);
    if (!is_present || !saved->pools || !saved->offsets || !saved->sequence) {
        free(is_present);
        return fail_allocation();
    }
    struct reader reader = {
        .saved = saved,
        .known = known,
        .pools = pools,
        .buffers = {"buffer", known, memplan_plan_find, memplan_plan_id, is_present, count},
        .ops = {"op", known, memplan_plan_find_op, memplan_plan_op_id, is_present + count,
                op_count},
    };
    bool read =
        read_json_events(lines, (struct json_reader){.handle = on_event, .context = &reader}) &&
        finish(&reader);
    free(reader.id.text);
    free(reader.digits.text);
    free(reader.pool_name.text);
    free(is_present);
    return read;
}

static bool read_descriptor(struct saved_plan *saved, int fd, const memplan_plan *known,
                            const struct pool_list *pools)
{
    AUTO(FILE) *stream = open_unzipped(fd);
    if (!stream)
        return fail_reading(saved->name);
    struct records *records = records_open(saved->name, stream);
    if (!records)
        return false;
    bool read = read_lines(saved, &records->lines, known, pools);
    records_close(records);
    return read;
}

bool saved_plan_read(struct saved_plan *saved, const char *path, const memplan_plan *known,
                     const struct pool_list *pools)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *saved = (struct saved_plan){.name = is_stdin ? "<stdin>" : path, .peak = MEMPLAN_NONE};
    for (size_t i = 0; i < MEMPLAN_MAX_POOLS; i++)
        saved->pool_peaks[i] = MEMPLAN_NONE;
    if (is_stdin)
        return read_descriptor(saved, STDIN_FILENO, known, pools);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_at(path, 0, "cannot open it: %s", strerror(errno));
    bool read = read_descriptor(saved, fd, known, pools);
    close(fd);
    return read;
}

void saved_plan_clear(struct saved_plan *saved)
{
    free(saved->offsets);
    free(saved->pools);
    free(saved->sequence);
}
