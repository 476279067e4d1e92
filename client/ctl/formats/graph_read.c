/* Checks the form of a graph file. What the graph means is the daemon's to check. */
#include "client/ctl/formats/graph_format.h"

#include "client/ctl/base/number.h"
#include "client/ctl/formats/graph_record.h"
#include "client/ctl/formats/json_events.h"

#include <string.h>
#include <unistr.h>

#define KIND_CHOICES "temporary, input, output, persistent or external"

enum {
    MAX_ID_BYTES = 4096,
    MAX_VALUES = 24000000, /* of one message to the daemon */
    MAX_DEPTH = 5          /* the graph, its ops, an op, its in_place and a pair */
};

/* What may stand at a place in the file. */
enum shape {
    NUMBER,
    POSITIVE,
    ID,
    KIND,
    ORDER,
    GRAPH,
    TENSOR,
    OP,
    TENSORS,
    OPS,
    IDS,
    SIZES,
    PAIR,
    PAIRS,
    CHAIN,
    CHAINS
};

#define HAS(key) (1U << KEY_##key)

static const struct shape_spec {
    enum json_type type;
    const char *expected;
    unsigned keys;                                                          /* of an object */
    enum shape item;                                                        /* of an array */
    bool (*finish)(struct input *input, const struct graph_record *record); /* of a record */
} shapes[] = {
    [NUMBER] = {JSON_NUMBER, "a whole number"},
    [POSITIVE] = {JSON_NUMBER, "a whole number above 0"},
    [ID] = {JSON_STRING, "an id"},
    [KIND] = {JSON_STRING, KIND_CHOICES},
    [ORDER] = {JSON_STRING, ORDER_CHOICES},
    [GRAPH] = {JSON_OBJECT, "an object with \"tensors\" and \"ops\"",
               HAS(TENSORS) | HAS(OPS) | HAS(CONTIGUOUS) | HAS(ORDER) | HAS(ALIGNMENT)},
    [TENSOR] = {JSON_OBJECT, "an object with \"id\" and \"size\"",
                HAS(ID) | HAS(SIZE) | HAS(ALIGNMENT) | HAS(KIND) | HAS(VIEW_OF) | HAS(VIEW_OFFSET),
                .finish = add_tensor},
    [OP] = {JSON_OBJECT, "an object with an \"id\"",
            HAS(ID) | HAS(INPUTS) | HAS(OUTPUTS) | HAS(WORKSPACES) | HAS(SHAPE_INPUTS) |
                HAS(IN_PLACE) | HAS(STREAM) | HAS(AFTER),
            .finish = add_op},
    [TENSORS] = {JSON_ARRAY, "an array of tensors", .item = TENSOR},
    [OPS] = {JSON_ARRAY, "an array of ops", .item = OP},
    [IDS] = {JSON_ARRAY, "an array of ids", .item = ID},
    [SIZES] = {JSON_ARRAY, "an array of sizes", .item = NUMBER},
    [PAIR] = {JSON_ARRAY, "an [output, input] pair", .item = ID},
    [PAIRS] = {JSON_ARRAY, "an array of [output, input] pairs", .item = PAIR},
    [CHAIN] = {JSON_ARRAY, "an array of ids", .item = ID, .finish = add_chain},
    [CHAINS] = {JSON_ARRAY, "an array of arrays of ids", .item = CHAIN},
};

#define NAME(text) text, sizeof(text) - 1
static const struct key_spec {
    const char *name;
    size_t length;
    enum shape shape;
} keys[KEY_COUNT] = {
    [KEY_TENSORS] = {NAME("tensors"), TENSORS},
    [KEY_OPS] = {NAME("ops"), OPS},
    [KEY_CONTIGUOUS] = {NAME("contiguous"), CHAINS},
    [KEY_ORDER] = {NAME("order"), ORDER},
    [KEY_ALIGNMENT] = {NAME("alignment"), POSITIVE},
    [KEY_ID] = {NAME("id"), ID},
    [KEY_SIZE] = {NAME("size"), NUMBER},
    [KEY_KIND] = {NAME("kind"), KIND},
    [KEY_VIEW_OF] = {NAME("view_of"), ID},
    [KEY_VIEW_OFFSET] = {NAME("view_offset"), NUMBER},
    [KEY_INPUTS] = {NAME("inputs"), IDS},
    [KEY_OUTPUTS] = {NAME("outputs"), IDS},
    [KEY_WORKSPACES] = {NAME("workspaces"), SIZES},
    [KEY_SHAPE_INPUTS] = {NAME("shape_inputs"), IDS},
    [KEY_IN_PLACE] = {NAME("in_place"), PAIRS},
    [KEY_STREAM] = {NAME("stream"), NUMBER},
    [KEY_AFTER] = {NAME("after"), IDS},
};

/* An object or an array that is open. */
struct frame {
    enum shape shape;
    enum graph_key key; /* an object's latest, or the one that an array is under */
    unsigned seen;      /* an object's keys */
    size_t count;       /* of values */
};

struct reader {
    struct input *input;
    struct frame frames[MAX_DEPTH + 1]; /* the first stands for the file */
    struct frame *top;
    struct graph_record record, settings; /* the latter has the graph's own values */
    size_t line, value_count, id_bytes;
};

static bool parse_word(const char *text, const char *const *words, uint64_t *index)
{
    for (*index = 0; words[*index]; ++*index)
        if (strcmp(text, words[*index]) == 0)
            return true;
    return false;
}

bool parse_order(const char *text, uint64_t *order)
{
    return parse_word(text, (const char *[]){"listed", "streams", "any", "best", NULL}, order);
}

static bool parse_kind(const char *text, uint64_t *kind)
{
    return parse_word(
        text, (const char *[]){"temporary", "input", "output", "persistent", "external", NULL},
        kind);
}

struct phrase {
    char text[256];
};

/* The event's text with a NUL, cut if it is longer than any number or word. */
static const char *text_of(const struct json_event *event, struct phrase *copy)
{
    size_t length = event->length < sizeof copy->text ? event->length : sizeof copy->text - 1;
    for (size_t i = 0; i < length; i++)
        copy->text[i] = (char)(event->text[i] ? event->text[i] : '?');
    copy->text[length] = '\0';
    return copy->text;
}

/* Such as `op "conv": `, if the reader is in one whose id has come. */
static struct phrase owner(const struct reader *reader)
{
    struct phrase phrase = {""};
    const struct frame *frame = &reader->frames[3];
    const char *id = frame <= reader->top ? record_id(&reader->record, KEY_ID) : NULL;
    if (id)
        snprintf(phrase.text, sizeof phrase.text, "%s %s: ", frame->shape == OP ? "op" : "tensor",
                 quote(id).text);
    return phrase;
}

/* Names the value that is being read. */
static struct phrase subject(const struct reader *reader)
{
    struct phrase phrase = {"the file"};
    const struct frame *top = reader->top;
    if (top > reader->frames)
        snprintf(phrase.text, sizeof phrase.text, "%s\"%s\"",
                 shapes[top->shape].type == JSON_ARRAY ? "an item of " : "", keys[top->key].name);
    return phrase;
}

#define fail_here(reader, format, ...) \
    fail_at((reader)->input->name, (reader)->line, "%s" format, owner(reader).text, __VA_ARGS__)
#define fail_value(reader, format, ...) \
    fail_here(reader, "%s " format, subject(reader).text, __VA_ARGS__)

static bool refuse_value(const struct reader *reader, enum shape shape,
                         const struct json_event *event)
{
    static const char *const found[] = {[JSON_NULL] = "null",
                                        [JSON_FLAG] = "true or false",
                                        [JSON_OBJECT] = "an object",
                                        [JSON_ARRAY] = "an array"};
    struct phrase copy;
    if (event->type == JSON_STRING)
        return fail_value(reader, "must be %s, not the string %s", shapes[shape].expected,
                          quote(text_of(event, &copy)).text);
    return fail_value(reader, "must be %s, not %s", shapes[shape].expected,
                      event->type == JSON_NUMBER ? text_of(event, &copy) : found[event->type]);
}

static bool refuse_key(const struct reader *reader, const struct json_event *event)
{
    static const char *const plan_keys[] = {"peak", "bound", "optimal", "buffers", "valid", NULL};
    struct phrase copy, known = {""};
    uint64_t ignored;
    text_of(event, &copy);
    if (reader->top->shape == GRAPH && parse_word(copy.text, plan_keys, &ignored))
        return fail_here(reader,
                         "%s is a key of a plan, not of a graph; give the graph or the CSV that "
                         "the plan was made from",
                         quote(copy.text).text);
    size_t used = 0;
    for (int key = 0; key < KEY_COUNT; key++)
        if (shapes[reader->top->shape].keys >> key & 1)
            used += (size_t)snprintf(known.text + used, sizeof known.text - used, "%s%s",
                                     used > 0 ? ", " : "", keys[key].name);
    return fail_here(reader, "unknown key %s; the keys here are %s", quote(copy.text).text,
                     known.text);
}

static bool read_key(struct reader *reader, const struct json_event *event)
{
    struct frame *top = reader->top;
    for (unsigned rest = shapes[top->shape].keys; rest != 0; rest &= rest - 1) {
        top->key = (enum graph_key)__builtin_ctz(rest);
        const struct key_spec *key = &keys[top->key];
        if (key->length != event->length || memcmp(key->name, event->text, key->length) != 0)
            continue;
        if (top->seen >> top->key & 1)
            return fail_here(reader, "\"%s\" is given twice; remove one", key->name);
        top->seen |= 1U << top->key;
        return true;
    }
    return refuse_key(reader, event);
}

static bool read_number(struct reader *reader, const struct json_event *event, uint64_t *number)
{
    struct phrase copy;
    enum number_status status = parse_number(text_of(event, &copy), number);
    /* In JSON a point is always a decimal point. */
    if (status == NUMBER_AMBIGUOUS)
        status = strstr(copy.text, ".000") ? NUMBER_EXACT : NUMBER_FRACTIONAL;
    if (event->length >= sizeof copy.text)
        status = NUMBER_OVERFLOW;
    return status == NUMBER_EXACT || status == NUMBER_PERHAPS_ROUNDED ||
           fail_value(reader, "(%s) %s", copy.text, number_fault(status));
}

/* yajl has let through escapes for NUL and for half a surrogate pair. */
static bool is_text(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((signed char)text[i] <= 0)
            return !memchr(text, '\0', length) && !u8_check((const uint8_t *)text, length);
    return true;
}

static bool read_id(struct reader *reader, const struct json_event *event, uint64_t *start)
{
    struct digits digits;
    const char *text = event->text;
    size_t length = event->length;
    if (event->type == JSON_NUMBER && text[0] != '-') {
        uint64_t number;
        if (!read_number(reader, event, &number))
            return false;
        format_digits(&digits, number);
        text = digits.text;
        length = digits.length;
    }
    if (length > MAX_ID_BYTES)
        return fail_value(reader, "is longer than the limit, %d bytes", MAX_ID_BYTES);
    if (!is_text(text, length))
        return fail_value(reader, "%s", "must be UTF-8 text without NUL");
    reader->id_bytes += length + 1;
    if (reader->id_bytes > MAX_STRINGS_BYTES)
        return fail_here(reader, "%s",
                         "the ids take more than the 128 MiB that a message may have");
    *start = reader->record.text.size;
    return strings_append(&reader->record.text, text, length) &&
           strings_append(&reader->record.text, "", 1);
}

static bool read_scalar(struct reader *reader, enum shape shape, const struct json_event *event)
{
    uint64_t number;
    struct phrase copy;
    if (shape == KIND || shape == ORDER) {
        if (!(shape == KIND ? parse_kind : parse_order)(text_of(event, &copy), &number))
            return refuse_value(reader, shape, event);
    } else if (!(shape == ID ? read_id : read_number)(reader, event, &number)) {
        return false;
    }
    if (shape == POSITIVE && number == 0)
        return refuse_value(reader, shape, event);
    return record_add(reader->top->shape == GRAPH ? &reader->settings : &reader->record,
                      reader->top->key, number);
}

static bool read_value(struct reader *reader, const struct json_event *event)
{
    struct frame *top = reader->top;
    bool in_object = shapes[top->shape].type == JSON_OBJECT;
    enum shape shape = in_object ? keys[top->key].shape : shapes[top->shape].item;
    if (top == reader->frames)
        shape = GRAPH;
    else if (in_object && event->type == JSON_NULL)
        return true;
    if (event->type != shapes[shape].type && !(shape == ID && event->type == JSON_NUMBER))
        return refuse_value(reader, shape, event);
    if (++reader->value_count > MAX_VALUES)
        return fail_here(reader, "too many values; the limit is %s", format_count(MAX_VALUES).text);
    top->count++;
    if (event->type != JSON_OBJECT && event->type != JSON_ARRAY)
        return read_scalar(reader, shape, event);
    if (shapes[shape].finish)
        record_restart(&reader->record, event->line);
    *++reader->top = (struct frame){shape, top->key};
    return true;
}

static bool close_frame(struct reader *reader)
{
    const struct frame *frame = reader->top--;
    if (frame->shape == PAIR && frame->count != 2)
        return fail_value(reader, "must be %s", shapes[PAIR].expected);
    if (frame->shape == GRAPH && !(frame->seen & (HAS(TENSORS) | HAS(OPS))))
        return fail_value(reader, "must be %s", shapes[GRAPH].expected);
    return !shapes[frame->shape].finish ||
           shapes[frame->shape].finish(reader->input, &reader->record);
}

static bool on_event(void *context, const struct json_event *event)
{
    struct reader *reader = context;
    reader->line = event->line;
    if (event->type == JSON_KEY)
        return read_key(reader, event);
    return event->type == JSON_END ? close_frame(reader) : read_value(reader, event);
}

static bool apply_settings(struct input *input, const struct graph_record *own)
{
    const struct input_settings *given = &input->settings;
    uint64_t order = record_number(own, KEY_ORDER), alignment = record_number(own, KEY_ALIGNMENT);
    if (given->overrides_order)
        order = given->order;
    input->order = order == MEMPLAN_NONE ? MEMPLAN_ORDER_LISTED : (memplan_order)order;
    memplan_problem_set_order(input->problem, input->order);

    if (alignment == MEMPLAN_NONE)
        alignment =
            given->alignment == 0 && given->default_alignment ? given->default_alignment : 1;
    if (!input_align(input, 0, &alignment))
        return false;
    input->graph_alignment = alignment;
    memplan_problem_set_default_alignment(input->problem, alignment);
    return true;
}

bool read_graph(struct input *input, struct lines *lines)
{
    struct reader reader = {.input = input, .top = reader.frames};
    bool read =
        read_json_events(lines, (struct json_reader){.handle = on_event, .context = &reader}) &&
        apply_settings(input, &reader.settings);
    record_clear(&reader.record);
    record_clear(&reader.settings);
    return read;
}
