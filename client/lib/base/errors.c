#include "client/lib/base/errors.h"

#include "proto/limits.h"

#include <assert.h>
#include <stdlib.h>

#define SAME_CODE(symbol, name) static_assert((int)MEMPLAN_##symbol == (int)MP_##symbol, name);
MP_ERROR_CODES(SAME_CODE)
static_assert(MEMPLAN_NO_INDEX == MP_NO_INDEX, "indexes cross the API unchanged");
static_assert(MEMPLAN_NONE == MP_NONE, "numbers cross the API unchanged");
static_assert(MEMPLAN_MAX_BUFFERS == MP_MAX_BUFFERS, "the header states the protocol's limit");

struct memplan_error {
    struct mp_error failure;
};

static const memplan_error out_of_memory = {{MP_NO_MEMORY, MP_NO_INDEX, "out of memory"}};

/* A message may come from the daemon, and is likely to end up on a terminal. */
static void replace_controls(char *text)
{
    for (unsigned char *byte = (unsigned char *)text; *byte; byte++) {
        if (byte[0] == 0xc2 && (byte[1] & 0xe0) == 0x80)
            byte[0] = byte[1] = '?';
        else if (*byte < 0x20 || *byte == 0x7f)
            *byte = '?';
    }
}

void *mp_report(memplan_error **error, const struct mp_error *failure)
{
    if (!error || *error)
        return NULL;
    *error = malloc(sizeof **error);
    if (!*error) {
        *error = (memplan_error *)&out_of_memory;
        return NULL;
    }
    (*error)->failure = *failure;
    replace_controls((*error)->failure.message);
    return NULL;
}

void memplan_error_set(memplan_error **error, memplan_code code, const char *message)
{
    mp_refuse(error, code == MEMPLAN_OK ? MP_INVALID : (enum mp_code)code, "%s",
              message ? message : "");
}

const char *memplan_code_name(memplan_code code)
{
    return mp_code_name((enum mp_code)code);
}

memplan_code memplan_error_code(const memplan_error *error)
{
    return error ? (memplan_code)error->failure.code : MEMPLAN_OK;
}

const char *memplan_error_message(const memplan_error *error)
{
    return error ? error->failure.message : "";
}

size_t memplan_error_buffer(const memplan_error *error)
{
    return error ? error->failure.buffer : MEMPLAN_NO_INDEX;
}

void memplan_error_free(memplan_error *error)
{
    if (error != &out_of_memory)
        free(error);
}
