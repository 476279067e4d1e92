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

static const char *const kinds[] = {"temporary", "input", "output", "persistent", "external", NULL};
static const char *const orders[] = {"listed", "streams", "any", "best", NULL};

static const struct shape_spec {
    enum json_type type;
    const char *expected;
    const char *const *words; /* of a string that is one of these */
    enum shape items[3];      /* of an array: one for all of its items, or one for each */
    size_t width;             /* in the latter case */
    bool (*finish)(struct input *input, const struct graph_record *record); /* of a record */
} shapes[] = {
    [NUMBER] = {JSON_NUMBER, "a whole number"},
    [POSITIVE] = {JSON_NUMBER, "a whole number above 0"},
    [ID] = {JSON_STRING, "an id"},
    [POOL] = {JSON_STRING, "a pool's name"},
    [TYPE] = {JSON_STRING, "an operator's name"},
    [KIND] = {JSON_STRING, KIND_CHOICES, kinds},
    [ORDER] = {JSON_STRING, ORDER_CHOICES, orders},
    [GRAPH] = {JSON_OBJECT, "an object with \"tensors\" and \"ops\""},
    [TENSOR] = {JSON_OBJECT, "an object with \"id\" and \"size\"", .finish = add_tensor},
    [OP] = {JSON_OBJECT, "an object with an \"id\"", .finish = add_op},
    [TENSORS] = {JSON_ARRAY, "an array of tensors", .items = {TENSOR}},
    [OPS] = {JSON_ARRAY, "an array of ops", .items = {OP}},
    [IDS] = {JSON_ARRAY, "an array of ids", .items = {ID}},
    [SIZES] = {JSON_ARRAY, "an array of sizes", .items = {NUMBER}},
    [PAIR] = {JSON_ARRAY, "an [output, input] pair", .items = {ID, ID}, .width = 2},
    [PAIRS] = {JSON_ARRAY, "an array of [output, input] pairs", .items = {PAIR}},
    [OVERLAP] = {JSON_ARRAY, "an [output, input, lead] triple", .items = {ID, ID, NUMBER},
                 .width = 3},
    [OVERLAPS] = {JSON_ARRAY, "an array of [output, input, lead] triples", .items = {OVERLAP}},
    [CHAIN] = {JSON_ARRAY, "an array of ids", .items = {ID}, .finish = add_chain},
    [CHAINS] = {JSON_ARRAY, "an array of arrays of ids", .items = {CHAIN}},
};

/* An object or an array that is open. */
struct frame {
    enum shape shape;
    unsigned key;  /* an object's latest, or the one that an array is under */
    unsigned seen; /* an object's keys */
    size_t count;  /* of values */
};

struct reader {
    struct input *input;
    struct frame frames[MAX_DEPTH + 1]; /* the first stands for the file */
    struct frame *top;
    struct graph_record record, settings; /* the latter has the graph's own values */
    unsigned keys_in[OP + 1];             /* per shape of object, a bit for each of its keys */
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
    return parse_word(text, orders, order);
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
                 shapes[top->shape].type == JSON_ARRAY ? "an item of " : "",
                 graph_keys[top->key].name);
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
    for (unsigned key = 0; graph_keys[key].name; key++)
        if (graph_keys[key].places & IN(reader->top->shape))
            used += (size_t)snprintf(known.text + used, sizeof known.text - used, "%s%s",
                                     used > 0 ? ", " : "", graph_keys[key].name);
    return fail_here(reader, "unknown key %s; the keys here are %s", quote(copy.text).text,
                     known.text);
}

static bool read_key(struct reader *reader, const struct json_event *event)
{
    struct frame *top = reader->top;
    for (unsigned rest = reader->keys_in[top->shape]; rest != 0; rest &= rest - 1) {
        top->key = (unsigned)__builtin_ctz(rest);
        const struct graph_key *key = &graph_keys[top->key];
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
    if (shapes[shape].words) {
        if (!parse_word(text_of(event, &copy), shapes[shape].words, &number))
            return refuse_value(reader, shape, event);
    } else if (!(shapes[shape].type == JSON_STRING ? read_id : read_number)(reader, event,
                                                                            &number)) {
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
    const struct shape_spec *outer = &shapes[top->shape];
    bool in_object = outer->type == JSON_OBJECT;
    enum shape shape = in_object ? graph_keys[top->key].shape
                                 : outer->items[top->count < outer->width ? top->count : 0];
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
    const struct shape_spec *shape = &shapes[frame->shape];
    if ((shape->width > 0 && frame->count != shape->width) ||
        (frame->shape == GRAPH && !(frame->seen & (1U << KEY_TENSORS | 1U << KEY_OPS))))
        return fail_value(reader, "must be %s", shape->expected);
    return !shape->finish || shape->finish(reader->input, &reader->record);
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
    return align_to_elements(input);
}

bool read_graph(struct input *input, struct lines *lines)
{
    struct reader reader = {.input = input, .top = reader.frames};
    for (enum shape object = GRAPH; object <= OP; object++)
        for (unsigned key = 0; graph_keys[key].name; key++)
            if (graph_keys[key].places & IN(object))
                reader.keys_in[object] |= 1U << key;
    bool read =
        read_json_events(lines, (struct json_reader){.handle = on_event, .context = &reader}) &&
        apply_settings(input, &reader.settings) &&
        kind_list_check_matched(&input->settings.kinds, input->name);
    record_clear(&reader.record);
    record_clear(&reader.settings);
    return read;
}
