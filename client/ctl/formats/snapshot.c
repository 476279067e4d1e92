#include "client/ctl/formats/snapshot.h"

#include "client/ctl/base/message.h"
#include "client/ctl/formats/pickle.h"

#include <math.h>
#include <stdlib.h>

enum word {
    DEVICE_TRACES,
    ACTION,
    ADDR,
    SIZE,
    ALLOC,
    FREE,
    FREE_COMPLETED,
    SEGMENTS,
    DEVICE,
    ADDRESS,
    BLOCKS,
    STATE,
    INACTIVE,
    REQUESTED_SIZE,
    WORD_COUNT
};

static const char *const words[WORD_COUNT + 1] = {
    [DEVICE_TRACES] = "device_traces",
    [ACTION] = "action",
    [ADDR] = "addr",
    [SIZE] = "size",
    [ALLOC] = "alloc",
    [FREE] = "free",
    [FREE_COMPLETED] = "free_completed",
    [SEGMENTS] = "segments",
    [DEVICE] = "device",
    [ADDRESS] = "address",
    [BLOCKS] = "blocks",
    [STATE] = "state",
    [INACTIVE] = "inactive",
    [REQUESTED_SIZE] = "requested_size",
};

enum {
    DEVICE_TYPE_CUDA = 1
};

struct reader {
    struct pickle pickle;
    struct trace *trace;
    const char *name;
    size_t visits;
};

#define FOR_EACH(item, reader, list)                                                        \
    for (const struct pickle_value *(item) = pickle_first(&(reader)->pickle, list); (item); \
         (item) = pickle_next(&(reader)->pickle, item))

static struct pickle_value get(const struct reader *reader, struct pickle_value dict, enum word key)
{
    return pickle_get(&reader->pickle, dict, (int)key);
}

static bool is_word(struct pickle_value value, enum word word)
{
    return value.type == PICKLE_WORD && value.number == word;
}

static bool get_number(const struct reader *reader, struct pickle_value dict, enum word key,
                       int64_t *number)
{
    struct pickle_value value = get(reader, dict, key);
    *number = value.number;
    return (value.type == PICKLE_INTEGER && (*number >= 0 || key == ADDR || key == ADDRESS)) ||
           fail_at(
               reader->name, 0,
               "an entry of the snapshot has no \"%s\" that is a whole number from 0 to 2^63 - 1",
               words[key]);
}

/* A pickle can use one list many times, so that a small file would take very long. */
static bool visit(struct reader *reader)
{
    return ++reader->visits <= reader->pickle.nodes.count ||
           fail_at(reader->name, 0, "the snapshot repeats its lists, which PyTorch's never do");
}

static bool add_event(struct reader *reader, int64_t device, long double time, int64_t address,
                      int64_t bytes)
{
    return trace_add(
        reader->trace, reader->name, (struct trace_device){.type = DEVICE_TYPE_CUDA, .id = device},
        (struct memory_event){
            .time = time, .bytes = bytes, .address = (uint64_t)address, .has_address = true});
}

/* After free_requested, another stream may still use a block. */
static bool read_entry(struct reader *reader, int64_t device, struct pickle_value entry)
{
    struct pickle_value action = get(reader, entry, ACTION);
    bool allocates = is_word(action, ALLOC);
    if (entry.type != PICKLE_DICT)
        return fail_at(reader->name, 0, "an entry of \"device_traces\" is not a dict");
    if (!allocates && !is_word(action, FREE_COMPLETED) && !is_word(action, FREE))
        return true;
    int64_t address, size;
    return get_number(reader, entry, ADDR, &address) && get_number(reader, entry, SIZE, &size) &&
           add_event(reader, device, 1, address, allocates ? size : -size);
}

/* Blocks lie end to end, and older ones give no address. Entries have the requested size too. */
static bool read_segment(struct reader *reader, struct pickle_value segment)
{
    int64_t device = 0, address;
    if (!get_number(reader, segment, ADDRESS, &address) ||
        (get(reader, segment, DEVICE).type != PICKLE_OTHER &&
         !get_number(reader, segment, DEVICE, &device)))
        return false;
    FOR_EACH(block, reader, get(reader, segment, BLOCKS))
    {
        struct pickle_value own = get(reader, *block, ADDRESS);
        struct pickle_value requested = get(reader, *block, REQUESTED_SIZE);
        int64_t size;
        if (!visit(reader) || !get_number(reader, *block, SIZE, &size))
            return false;
        address = own.type == PICKLE_INTEGER ? own.number : address;
        bool has_request = requested.type == PICKLE_INTEGER && requested.number > 0;
        if (!is_word(get(reader, *block, STATE), INACTIVE) &&
            !add_event(reader, device, INFINITY, address, has_request ? -requested.number : -size))
            return false;
        address = (int64_t)((uint64_t)address + (uint64_t)size);
    }
    return true;
}

static bool read_root(struct reader *reader, struct pickle_value root)
{
    struct pickle_value traces = get(reader, root, DEVICE_TRACES);
    struct pickle_value segments = get(reader, root, SEGMENTS);
    /* torch.cuda.memory_snapshot() gives the segments alone. */
    const struct pickle_value *first = pickle_first(&reader->pickle, root);
    if (traces.type != PICKLE_LIST && segments.type != PICKLE_LIST &&
        !(first && get(reader, *first, BLOCKS).type == PICKLE_LIST))
        return fail_at(reader->name, 0,
                       "this pickle is no memory snapshot, as it has no \"device_traces\"; "
                       "torch.cuda.memory._dump_snapshot writes one");
    int64_t device = 0;
    FOR_EACH(entries, reader, traces)
    {
        if (entries->type != PICKLE_LIST)
            return fail_at(reader->name, 0, "\"device_traces\" needs a list for each device");
        FOR_EACH(entry, reader, *entries)
        if (!visit(reader) || !read_entry(reader, device, *entry))
            return false;
        device++;
    }
    FOR_EACH(segment, reader, segments)
    if (!read_segment(reader, *segment))
        return false;
    return true;
}

bool read_snapshot_events(struct trace *trace, struct lines *lines)
{
    struct reader reader = {.trace = trace, .name = lines->name};
    bool read = read_pickle(&reader.pickle, lines, words) && read_root(&reader, reader.pickle.root);
    free(reader.pickle.nodes.items);
    return read;
}
