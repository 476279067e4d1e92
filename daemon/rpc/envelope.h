/* Takes a request's message apart. */
#pragma once

#include "proto/reader.h"

struct envelope {
    uint64_t id;
    bool well_formed;          /* it has four items, and the third is a method */
    msgpack_object_str method; /* points into the message */
    size_t params_at;
};

/* Looks only at the first bytes, of a whole message or a part. False if no reply can be addressed.
 */
bool envelope_read(struct envelope *envelope, const char *message, size_t size);

/* Whether it is UTF-8 without NUL. */
bool is_valid_text(msgpack_object_str text);

/*
 * Unpacks the `[params]` of a whole message, and checks its strings. The map lasts as long as
 * `unpacked` and the bytes. The caller destroys `unpacked`, after a failure too.
 */
const msgpack_object *envelope_unpack_params(msgpack_unpacked *unpacked, const char *bytes,
                                             size_t size, struct mp_error *error);
