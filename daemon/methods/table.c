#include "daemon/methods/table.h"

#include "daemon/base/params.h"
#include "daemon/methods/methods.h"
#include "daemon/planner/planner.h"
#include "proto/array.h"

static method method_hello;

static const struct entry {
    const char *name;
    method *handle;
    bulk_method *handle_bulk;
    bool needs_client;
    bool can_last;     /* the others are answered at once, or pause their connection */
    bool serves_spare; /* it is answered past the limit of connections too */
} entries[] = {
    {"reserve", method_reserve, .needs_client = true, .can_last = true},
    {"release", method_release, .needs_client = true},
    {"attach", method_attach, .needs_client = true, .can_last = true},
    {"publish", method_publish, .needs_client = true},
    {"tether", method_tether, .needs_client = true},
    {"open", method_open},
    {"plan", .handle_bulk = method_plan, .can_last = true},
    {"verify", .handle_bulk = method_verify, .can_last = true},
    {"cancel", method_cancel},
    {"remove", method_remove},
    {"trim", method_trim, .can_last = true},
    {"evict", method_evict, .serves_spare = true},
    {"hello", method_hello},
    {"status", method_status},
    {"regions", method_regions},
    {"holds", method_holds},
    {"clients", method_clients, .serves_spare = true},
};

static bool method_hello(struct request *request, const msgpack_object *params,
                         struct mp_error *error)
{
    if (!mp_read_params(params, "hello", (struct mp_field[]){{0}}, error))
        return false;
    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    mp_put_number(mp_key(&result, "version"), MP_PROTOCOL_VERSION);
    mp_put_text(mp_key(&result, "release"), PACKAGE_VERSION);
    mp_put_array(mp_key(&result, "methods"), MP_COUNT_OF(entries));
    for (size_t i = 0; i < MP_COUNT_OF(entries); i++)
        mp_put_text(result.writer, entries[i].name);
    size_t count = 0;
    while (planner_strategy_name(count))
        count++;
    mp_put_array(mp_key(&result, "strategies"), count);
    for (size_t i = 0; i < count; i++)
        mp_put_text(result.writer, planner_strategy_name(i));
    mp_put_number(mp_key(&result, "max_pools"), MP_MAX_POOLS);
    mp_put_flag(mp_key(&result, "patient"), true);
    request_reply(request, &reply);
    return true;
}

static const struct entry *find_entry(const struct envelope *envelope, struct mp_error *error)
{
    if (!envelope->well_formed) {
        mp_error_set(error, MP_INVALID, MP_NO_INDEX, "a request is [0, id, method, [params]]");
        return NULL;
    }
    for (size_t i = 0; i < MP_COUNT_OF(entries); i++)
        if (mp_text_is(envelope->method, entries[i].name))
            return &entries[i];
    mp_error_set(error, MP_INVALID, MP_NO_INDEX, "unknown method %s; \"hello\" lists them",
                 mp_quote_bytes(envelope->method.ptr, envelope->method.size).text);
    return NULL;
}

static bool call(const struct entry *entry, struct request *request, const struct message *message,
                 size_t params_at, struct mp_error *error)
{
    const struct connection *connection = request->connection;
    if (message->size > SMALL_MESSAGE_BYTES)
        return mp_fail(error, MP_TOO_LARGE, "a request to \"%s\" may have at most %d bytes",
                       entry->name, SMALL_MESSAGE_BYTES);
    if (entry->needs_client && !connection->client)
        return connection->lost_client
                   ? mp_fail(error, MP_STATE_LOST,
                             "the client's lifeline has hung up; keep it open")
                   : mp_fail(error, MP_INVALID, "\"%s\" needs an \"open\" first", entry->name);
    if (entry->needs_client && !client_check_standing(connection->client, error))
        return false;
    request->needs_client = entry->needs_client;
    msgpack_unpacked unpacked;
    const msgpack_object *params =
        params_unpack(&unpacked, message->bytes + params_at, message->size - params_at, error);
    bool handled = params && entry->handle(request, params, error);
    msgpack_unpacked_destroy(&unpacked);
    return handled;
}

void methods_serve(struct connection *connection, const struct envelope *envelope,
                   struct message *message)
{
    struct mp_error error;
    const struct entry *entry = find_entry(envelope, &error);
    if (connection->is_spare && !(entry && entry->serves_spare)) {
        connection->broken = true;
        return;
    }
    struct request *request =
        entry ? request_new(connection, envelope->id, entry->can_last, &error) : NULL;
    if (!request)
        request_refuse(connection, envelope->id, &error);
    else if (entry->handle_bulk)
        entry->handle_bulk(request, message, envelope->params_at);
    else if (!call(entry, request, message, envelope->params_at, &error))
        request_fail(request, &error);
}
