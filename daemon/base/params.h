/* Unpacks what a peer sent, and checks its strings. */
#pragma once

#include "proto/reader.h"

/* Whether it is UTF-8 without NUL. */
bool is_valid_text(msgpack_object_str text);

/*
 * Unpacks the `[params]` of a whole message, and checks its strings. The map lasts as long as
 * `unpacked` and the bytes. The caller destroys `unpacked`, after a failure too.
 */
const msgpack_object *params_unpack(msgpack_unpacked *unpacked, const char *bytes, size_t size,
                                    struct mp_error *error);
