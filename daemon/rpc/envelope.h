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
