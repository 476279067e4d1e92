/* Taking memory back: from the cache, and from a stuck client. */
#include "client/lib/base/errors.h"
#include "client/lib/connection/connection.h"

/* Performs the call, and gives the number at `key` of its result unless `count` is NULL. */
static bool perform_counted(memplan_connection *connection, struct mp_call *call, const char *key,
                            uint64_t *count, struct mp_error *error)
{
    uint64_t unwanted;
    const struct mp_field fields[] = {
        {key, MP_NUMBER, count ? count : &unwanted, MP_REQUIRED},
        {0},
    };
    return mp_perform(connection, call, error) && mp_call_read(call, fields, error);
}

static bool send_trim(memplan_connection *connection, uint64_t *bytes, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    mp_begin(connection, &call, "trim");
    return perform_counted(connection, &call, "bytes", bytes, error);
}

static bool send_evict(memplan_connection *connection, uint64_t pid, uint64_t *clients,
                       struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    mp_begin(connection, &call, "evict");
    mp_put_number(mp_param(&call, "pid"), pid);
    return perform_counted(connection, &call, "clients", clients, error);
}

bool memplan_trim(memplan_connection *connection, uint64_t *bytes, memplan_error **error)
{
    struct mp_error failure;
    bool trimmed =
        mp_given(connection, "connection", &failure) && send_trim(connection, bytes, &failure);
    return mp_outcome(trimmed, &failure, error);
}

bool memplan_evict(memplan_connection *connection, uint64_t pid, uint64_t *clients,
                   memplan_error **error)
{
    struct mp_error failure;
    bool evicted = mp_given(connection, "connection", &failure) &&
                   send_evict(connection, pid, clients, &failure);
    return mp_outcome(evicted, &failure, error);
}
