#include "client/ctl/formats/pickle.h"

#include "client/ctl/base/message.h"
#include "client/ctl/base/number.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_MARKS = 200,
    MAX_WORD_LENGTH = 32
};

/* As Python's pickletools names them. */
enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2,
    TUPLE3,
    NEWTRUE,
    NEWFALSE,
    LONG1,
    LONG4,
    SHORT_BINUNICODE,
    BINUNICODE8,
    BINBYTES8,
    EMPTY_SET,
    ADDITEMS,
    FROZENSET,
    STACK_GLOBAL = 0x93,
    MEMOIZE,
    FRAME,
    BYTEARRAY8,
};

/* The bytes of the number that follows each. */
static const uint8_t argument_widths[UINT8_MAX + 1] = {
    [PROTO] = 1,
    [FRAME] = 8,
    [BININT] = 4,
    [BININT1] = 1,
    [BININT2] = 2,
    [LONG1] = 1,
    [LONG4] = 4,
    [BINFLOAT] = 8,
    [BINGET] = 1,
    [LONG_BINGET] = 4,
    [BINPUT] = 1,
    [LONG_BINPUT] = 4,
    [SHORT_BINUNICODE] = 1,
    [BINUNICODE] = 4,
    [BINUNICODE8] = 8,
    [SHORT_BINSTRING] = 1,
    [BINSTRING] = 4,
    [SHORT_BINBYTES] = 1,
    [BINBYTES] = 4,
    [BINBYTES8] = 8,
    [BYTEARRAY8] = 8,
};

struct reader {
    struct lines *lines;
    size_t used; /* of the current block */
    uint64_t position;
    const char *const *words;
    struct pickle *pickle;
    struct pickle_values stack, memo;
    size_t marks[MAX_MARKS], mark_count;
};

static bool refuse_damage(const struct reader *reader)
{
    return fail_at(reader->lines->name, 0,
                   "the pickle is damaged at byte %s; dump or copy it again",
                   format_count(reader->position).text);
}

static bool has_more(struct reader *reader)
{
    if (reader->used < reader->lines->length)
        return true;
    reader->used = 0;
    return lines_next_block(reader->lines);
}

/* Without `bytes`, passes over them. */
static bool take(struct reader *reader, uint8_t *bytes, uint64_t count)
{
    const struct lines *lines = reader->lines;
    for (uint64_t done = 0; done < count;) {
        if (!has_more(reader))
            return !lines->failed &&
                   fail_at(lines->name, 0, "the pickle is cut short; dump or copy it again");
        size_t size = MIN(count - done, lines->length - reader->used);
        if (bytes)
            memcpy(bytes + done, lines->text + reader->used, size);
        reader->used += size;
        done += size;
    }
    reader->position += count;
    return true;
}

static bool take_number(struct reader *reader, size_t width, uint64_t *number)
{
    uint8_t bytes[sizeof *number] = {0};
    bool taken = take(reader, bytes, width);
    for (*number = 0; width > 0;)
        *number = *number << 8 | bytes[--width];
    return taken;
}

static bool push(struct reader *reader, enum pickle_type type, int64_t number)
{
    return pickle_add(reader->pickle, &reader->stack,
                      (struct pickle_value){number, .type = (uint8_t)type});
}

/* An address above 2^63 takes nine bytes, and wraps. */
static bool push_long(struct reader *reader, uint64_t width)
{
    uint64_t number, rest = 0;
    if (width > sizeof number + 1)
        return take(reader, NULL, width) && push(reader, PICKLE_OTHER, 0);
    if (!take_number(reader, MIN(width, sizeof number), &number) ||
        !take_number(reader, width > sizeof number, &rest))
        return false;
    if (width > 0 && width < sizeof number && number >> (8 * width - 1))
        number |= UINT64_MAX << 8 * width;
    return push(reader, rest == 0 ? PICKLE_INTEGER : PICKLE_OTHER, (int64_t)number);
}

static bool push_string(struct reader *reader, uint64_t length)
{
    uint8_t text[MAX_WORD_LENGTH] = {0};
    bool is_short = length <= sizeof text;
    if (!take(reader, is_short ? text : NULL, length))
        return false;
    for (int i = 0; is_short && reader->words[i]; i++)
        if (strlen(reader->words[i]) == length && memcmp(reader->words[i], text, length) == 0)
            return push(reader, PICKLE_WORD, i);
    return push(reader, PICKLE_OTHER, 0);
}

/* Whether the stack has that many values above its latest mark. */
static bool require(const struct reader *reader, size_t count)
{
    size_t floor = reader->mark_count > 0 ? reader->marks[reader->mark_count - 1] : 0;
    return (reader->stack.items && reader->stack.count - floor >= count) || refuse_damage(reader);
}

static bool pop_mark(struct reader *reader, size_t *count)
{
    if (reader->mark_count == 0)
        return refuse_damage(reader);
    *count = reader->stack.count - reader->marks[--reader->mark_count];
    return true;
}

static bool pop_into_list(struct reader *reader, int64_t head, size_t count)
{
    for (size_t i = reader->stack.count - count; i < reader->stack.count; i++) {
        struct pickle_value item = reader->stack.items[i];
        bool is_empty =
            item.type == PICKLE_DICT && reader->pickle->nodes.items[item.number].next == 0;
        if (!is_empty && !pickle_append(reader->pickle, head, item))
            return false;
    }
    reader->stack.count -= count;
    return true;
}

static bool gather(struct reader *reader, enum pickle_type type, size_t count)
{
    int64_t head;
    return (count == 0 || require(reader, count)) && pickle_add_head(reader->pickle, &head) &&
           pop_into_list(reader, head, count) && push(reader, type, head);
}

/* Moves values from the stack into the list or dict below them. */
static bool extend(struct reader *reader, enum pickle_type type, size_t count)
{
    if (!require(reader, count + 1))
        return false;
    const struct pickle_value *target = &reader->stack.items[reader->stack.count - count - 1];
    if (target->type != type || (type == PICKLE_DICT && count % 2 != 0))
        return refuse_damage(reader);
    if (type == PICKLE_LIST)
        return pop_into_list(reader, target->number, count);
    for (const struct pickle_value *key = target + 1; key < target + count; key += 2)
        if (key->type == PICKLE_WORD &&
            !pickle_set(reader->pickle, target->number, (uint8_t)key->number, key[1]))
            return false;
    reader->stack.count -= count;
    return true;
}

/* Picklers number what they remember without gaps. */
static bool remember(struct reader *reader, uint64_t index)
{
    if (!require(reader, 1))
        return false;
    struct pickle_value top = reader->stack.items[reader->stack.count - 1];
    if (index >= reader->memo.count)
        return index == reader->memo.count ? pickle_add(reader->pickle, &reader->memo, top)
                                           : refuse_damage(reader);
    reader->memo.items[index] = top;
    return true;
}

static bool obey(struct reader *reader, enum opcode opcode, uint64_t argument)
{
    size_t count;
    switch (opcode) {
    case PROTO:
    case FRAME:
        return true;
    case MARK:
        if (reader->mark_count == MAX_MARKS)
            return fail_at(reader->lines->name, 0, "nested deeper than the limit, %d", MAX_MARKS);
        reader->marks[reader->mark_count++] = reader->stack.count;
        return true;
    case NONE:
    case NEWTRUE:
    case NEWFALSE:
    case BINFLOAT:
        return push(reader, PICKLE_OTHER, 0);
    case BININT:
    case BININT1:
    case BININT2:
        return push(reader, PICKLE_INTEGER, (int32_t)argument);
    case LONG1:
    case LONG4:
        return push_long(reader, argument);
    case SHORT_BINUNICODE:
    case BINUNICODE:
    case BINUNICODE8:
    case SHORT_BINSTRING:
    case BINSTRING:
    case SHORT_BINBYTES:
    case BINBYTES:
    case BINBYTES8:
    case BYTEARRAY8:
        return push_string(reader, argument);
    case EMPTY_LIST:
    case EMPTY_TUPLE:
    case EMPTY_SET:
        return gather(reader, PICKLE_LIST, 0);
    case EMPTY_DICT:
        return gather(reader, PICKLE_DICT, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return gather(reader, PICKLE_LIST, (size_t)opcode - TUPLE1 + 1);
    case TUPLE:
    case FROZENSET:
        return pop_mark(reader, &count) && gather(reader, PICKLE_LIST, count);
    case APPEND:
        return extend(reader, PICKLE_LIST, 1);
    case APPENDS:
    case ADDITEMS:
        return pop_mark(reader, &count) && extend(reader, PICKLE_LIST, count);
    case SETITEM:
        return extend(reader, PICKLE_DICT, 2);
    case SETITEMS:
        return pop_mark(reader, &count) && extend(reader, PICKLE_DICT, count);
    case MEMOIZE:
        return remember(reader, reader->memo.count);
    case BINPUT:
    case LONG_BINPUT:
        return remember(reader, argument);
    case BINGET:
    case LONG_BINGET:
        return argument < reader->memo.count
                   ? pickle_add(reader->pickle, &reader->stack, reader->memo.items[argument])
                   : refuse_damage(reader);
    case GLOBAL:
    case STACK_GLOBAL:
    case BINPERSID:
        return fail_at(reader->lines->name, 0,
                       "this pickle holds Python objects, which are never loaded; give a memory "
                       "snapshot of torch.cuda.memory._dump_snapshot, or export a model to ONNX");
    default:
        return refuse_damage(reader);
    }
}

static bool read_to_end(struct reader *reader, struct pickle_value *root)
{
    for (;;) {
        uint64_t opcode, argument;
        if (!take_number(reader, 1, &opcode) ||
            !take_number(reader, argument_widths[opcode], &argument))
            return false;
        if (opcode == STOP)
            break;
        if (!obey(reader, (enum opcode)opcode, argument))
            return false;
    }
    if (reader->stack.count != 1 || reader->mark_count > 0)
        return refuse_damage(reader);
    *root = reader->stack.items[0];
    if (has_more(reader))
        return fail_at(reader->lines->name, 0, "more follows the pickle's end; a file holds one");
    return !reader->lines->failed;
}

bool read_pickle(struct pickle *pickle, struct lines *lines, const char *const *words)
{
    struct reader reader = {.lines = lines, .words = words, .pickle = pickle};
    pickle->name = lines->name;
    bool read = read_to_end(&reader, &pickle->root);
    free(reader.stack.items);
    free(reader.memo.items);
    return read;
}
