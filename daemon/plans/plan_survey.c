#include "daemon/plans/plan_survey.h"

#include "proto/frame.h"
#include "proto/graph_keys.h"
#include "proto/graph_terms.h"
#include "proto/reader.h"

#include <sodium.h>

/* An encoded value, or what is left of a container's contents. */
struct value {
    const char *bytes;
    size_t size;
    uint64_t inner_values; /* of a value, all; of contents, those that have been stepped over */
};

/* MessagePack's type bytes: the short form's first, how many it has, and the wide forms'. */
struct kind {
    uint8_t first_short, shorts, first_wide, wides;
};
static const struct kind MAP = {0x80, 16, 0xde, 2}, ARRAY = {0x90, 16, 0xdc, 2},
                         TEXT = {0xa0, 32, 0xd9, 3};

/* Steps over the header and returns its length. A value of another kind counts as empty. */
static uint64_t enter(struct value *value, struct kind kind)
{
    const uint8_t *bytes = (const uint8_t *)value->bytes;
    unsigned type = value->size ? bytes[0] : 0, wide = type - kind.first_wide;
    uint64_t length = type - kind.first_short;
    size_t header = 1;
    if (wide < kind.wides) {
        header += 4U >> (kind.wides - 1 - wide);
        length = 0;
        for (size_t k = 1; k < header; k++)
            length = length << 8 | bytes[k];
    } else if (length >= kind.shorts) {
        return 0;
    }
    value->bytes += header;
    value->size -= header;
    return length;
}

static uint64_t length_of(struct value value, struct kind kind)
{
    return enter(&value, kind);
}

/* Steps over a value. The message's limits have been checked. */
static struct value next(struct value *contents)
{
    struct value value = {contents->bytes};
    value.size = mp_frame_skip(contents->bytes, &value.inner_values);
    contents->bytes += value.size;
    contents->size -= value.size;
    contents->inner_values += value.inner_values;
    return value;
}

/* Steps into a container and returns its length, or over any other value and returns 0. */
static uint64_t descend(struct value *contents, const struct kind *kind)
{
    const char *start = contents->bytes;
    uint64_t length = enter(contents, *kind);
    if (contents->bytes == start)
        next(contents);
    contents->inner_values += kind == &MAP ? 2 * length : length;
    return length;
}

static bool is_text(struct value value, const char *text)
{
    uint32_t length = (uint32_t)enter(&value, TEXT);
    return mp_text_is((msgpack_object_str){length, value.bytes}, text);
}

static bool is_graph_key(struct value key, enum mp_graph_key which)
{
    return is_text(key, mp_key_forms[which].name);
}

/* For a number or a flag, which nil leaves as it is. */
static bool read_scalar(struct value value, enum mp_type type, void *result)
{
    if (value.inner_values > 0)
        return false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    bool read =
        msgpack_unpack_next(&unpacked, value.bytes, value.size, &(size_t){0}) ==
            MSGPACK_UNPACK_SUCCESS &&
        (unpacked.data.type == MSGPACK_OBJECT_NIL || mp_read_value(&unpacked.data, type, result));
    msgpack_unpacked_destroy(&unpacked);
    return read;
}

/* Each of these three steps over a map, and reads its bytes once. */
static void count_buffers(struct plan_shape *shape, struct value *rest)
{
    enum {
        VALUES_PER_GAP = 3
    };
    for (uint64_t left = descend(rest, &MAP); left > 0; left--) {
        struct value key = next(rest), column = next(rest);
        if (is_text(key, "size"))
            shape->buffers += length_of(column, ARRAY);
        else if (is_text(key, "gaps"))
            shape->gaps += (column.inner_values - length_of(column, ARRAY)) / VALUES_PER_GAP;
    }
}

static void count_op(struct plan_shape *shape, struct value *rest)
{
    uint64_t id_bytes = 0, workspaces = 0;
    for (uint64_t left = descend(rest, &MAP); left > 0; left--) {
        struct value key = next(rest), value = next(rest);
        if (is_graph_key(key, MP_OP_ID))
            id_bytes = value.size;
        else if (is_graph_key(key, MP_OP_WORKSPACES))
            workspaces = length_of(value, ARRAY);
    }
    shape->ops++;
    shape->buffers += workspaces;
    shape->derived_id_bytes += workspaces * (id_bytes + sizeof "/workspace1000000");
}

static void count_graph(struct plan_shape *shape, struct value *rest)
{
    for (uint64_t left = descend(rest, &MAP); left > 0; left--) {
        struct value key = next(rest);
        shape->is_graph = true;
        if (is_graph_key(key, MP_GRAPH_OPS)) {
            for (uint64_t ops = descend(rest, &ARRAY); ops > 0; ops--)
                count_op(shape, rest);
            continue;
        }
        struct value value = next(rest);
        if (is_graph_key(key, MP_GRAPH_TENSORS))
            shape->buffers += length_of(value, ARRAY);
        else if (is_graph_key(key, MP_GRAPH_ORDER))
            shape->is_concurrent = is_text(value, mp_order_names[MP_STREAMS]) ||
                                   is_text(value, mp_order_names[MP_ANY]);
    }
}

static struct value count_value(struct plan_shape *shape, struct value key, struct value *rest)
{
    struct value before = *rest;
    if (is_text(key, "buffers"))
        count_buffers(shape, rest);
    else if (is_text(key, "graph"))
        count_graph(shape, rest);
    else
        next(rest);
    return (struct value){before.bytes, before.size - rest->size,
                          rest->inner_values - before.inner_values};
}

static void digest(crypto_generichash_state *hash, struct value value)
{
    crypto_generichash_update(hash, (const unsigned char *)value.bytes, value.size);
}

/* A key that is repeated or has the wrong type stays in the digest, so no good request shares it.
 */
static void survey_map(struct plan_survey *survey, struct value map, crypto_generichash_state *hash)
{
    unsigned threads_seen = 0, progress_seen = 0;
    for (uint64_t left = enter(&map, MAP); left > 0; left--) {
        struct value key = next(&map), value = count_value(&survey->shape, key, &map);
        survey->shape.values += 2 + key.inner_values + value.inner_values;
        if ((is_text(key, "threads") && threads_seen++ == 0 &&
             read_scalar(value, MP_NUMBER, &survey->threads)) ||
            (is_text(key, "progress") && progress_seen++ == 0 &&
             read_scalar(value, MP_FLAG, &survey->wants_progress)))
            continue;
        digest(hash, key);
        digest(hash, value);
        survey->shape.has_pools |= is_text(key, "pools") && length_of(value, ARRAY) > 0;
        if (is_text(key, "time_limit_ms"))
            read_scalar(value, MP_NUMBER, &survey->time_limit_ms);
    }
}

void plan_survey_take(struct plan_survey *survey, const char *params, size_t size)
{
    *survey = (struct plan_survey){.shape.bytes = size, .time_limit_ms = MP_NONE};
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof survey->digest);
    struct value whole = {params, size}, list = whole;
    if (enter(&list, ARRAY) == 1 && length_of(list, MAP) > 0) {
        survey_map(survey, list, &hash);
    } else {
        digest(&hash, whole);
        survey->shape.values = next(&whole).inner_values;
    }
    crypto_generichash_final(&hash, survey->digest, sizeof survey->digest);
    survey->shape.is_timed = survey->time_limit_ms != MP_NONE;
}
