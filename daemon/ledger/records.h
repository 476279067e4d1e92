/*
 * The ledger's records. Each is a MessagePack array: a kind, an id, and that kind's fields in the
 * order below. A record replaces any earlier one with its id, and RECORD_END removes it.
 */
#pragma once

#include "proto/reader.h"
#include "proto/writer.h"

/* The numbers are part of the format. */
enum record_kind {
    RECORD_END,
    RECORD_ARENA,
    RECORD_CLIENT,
    RECORD_PLAN,
    RECORD_REGION,
    RECORD_HOLD,
    RECORD_ANSWER, /* its id is its client's, and it replaces nothing */
    RECORD_KINDS
};

enum recorded_state {
    RECORDED_DRAFT,
    RECORDED_SHARED,
    RECORDED_PUBLISHED,
    RECORDED_EVICTED,
    RECORDED_STATES
};

/* In each, the numbers come first and then the texts. An absent text is empty. */
struct arena_record {
    uint64_t size;
    msgpack_object_str name;
};

struct client_record {
    uint64_t arena, uid, pid, evicted;
    msgpack_object_str token, parent_token, command;
};

struct plan_record {
    uint64_t uid, peak, bound, optimal, buffer_count, alignment, is_graph, op_count;
    uint64_t plan_size, plan_keys, attach_size, attach_keys;
    uint64_t at, check; /* of its encoding in the archive */
    msgpack_object_str id, strategy;
};

struct region_record {
    uint64_t arena, plan, state, base, size, to_keep, slots;
    msgpack_object_str name, group;
};

struct hold_record {
    uint64_t client, region;
};

struct answer_record {
    uint64_t seq, effect, hold, base, size, published;
};

struct record {
    enum record_kind kind;
    uint64_t id;
    union {
        struct arena_record arena;
        struct client_record client;
        struct plan_record plan;
        struct region_record region;
        struct hold_record hold;
        struct answer_record answer;
    };
};

void record_put(struct mp_writer *writer, const struct record *record);
/* Reads the record at `*at` and moves past it. Its texts point into the bytes. */
bool record_read(const char *bytes, size_t size, size_t *at, struct record *record);
bool record_equals(const struct record *one, const struct record *other);

msgpack_object_str record_text(const char *text);
