#include "client/lib/transport/call.h"

#include "client/lib/base/clock.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

/* The items of a reply. */
enum {
    TYPE,
    ID,
    ERROR,
    RESULT,
    REPLY_ITEMS
};

/* The items of a notification, after its type. */
enum {
    METHOD = 1,
    PARAMS,
    NOTIFICATION_ITEMS
};

static const msgpack_object *item_of(const struct mp_message *message, size_t index)
{
    return &message->unpacked.data.via.array.ptr[index];
}

static bool has_shape(const struct mp_message *message, enum mp_message_type type, size_t count)
{
    const msgpack_object_array *items;
    uint64_t actual;
    return mp_read_value(&message->unpacked.data, MP_ARRAY, &items) && items->size == count &&
           mp_read_value(&items->ptr[TYPE], MP_NUMBER, &actual) && actual == type;
}

bool mp_message_is_notification(const struct mp_message *message)
{
    return has_shape(message, MP_NOTIFICATION, NOTIFICATION_ITEMS);
}

bool mp_message_progress(const struct mp_message *message, struct mp_progress *progress)
{
    msgpack_object_str method;
    const msgpack_object_array *params;
    struct mp_error ignored;
    const struct mp_field fields[] = {
        {"id", MP_NUMBER, &progress->id, MP_REQUIRED},
        {"peak", MP_NUMBER, &progress->peak},
        {"bound", MP_NUMBER, &progress->bound, MP_REQUIRED},
        {"elapsed_ms", MP_NUMBER, &progress->elapsed_ms, MP_REQUIRED},
        {0},
    };
    progress->peak = MP_NONE;
    return mp_message_is_notification(message) &&
           mp_read_value(item_of(message, METHOD), MP_TEXT, &method) &&
           mp_text_is(method, "progress") &&
           mp_read_value(item_of(message, PARAMS), MP_ARRAY, &params) && params->size == 1 &&
           mp_read_result(params->ptr, "progress", fields, &ignored);
}

bool mp_message_reply_id(const struct mp_message *message, uint64_t *id)
{
    return has_shape(message, MP_REPLY, REPLY_ITEMS) &&
           mp_read_value(item_of(message, ID), MP_NUMBER, id);
}

void mp_call_begin(struct mp_call *call, uint64_t id, const char *method)
{
    call->id = id;
    call->params = mp_put_request(&call->outgoing, id, method);
}

void mp_call_clear(struct mp_call *call)
{
    mp_writer_clear(&call->outgoing);
    mp_message_clear(&call->reply);
    for (size_t i = 0; i < MP_ATTACHMENTS; i++)
        mp_descriptor_close(&call->attached[i]);
}

static void rewrite_wait(struct mp_call *call, uint64_t milliseconds)
{
    uint64_t encoded = htobe64(milliseconds);
    if (call->wait_position && !call->outgoing.failed)
        memcpy(call->outgoing.bytes + call->wait_position, &encoded, sizeof encoded);
}

/* The largest number takes the widest encoding, which has room for any other. */
void mp_call_put_wait(struct mp_call *call, uint64_t milliseconds)
{
    mp_put_number(mp_param(call, "wait_ms"), MP_MAX_NUMBER);
    call->wait_position = call->outgoing.size - sizeof milliseconds;
    call->wait_ends_at = mp_now_ms() + milliseconds;
    rewrite_wait(call, milliseconds);
}

/* Never 0, which would change the answer from `timeout` to another. */
void mp_call_shorten_wait(struct mp_call *call)
{
    uint64_t now = mp_now_ms();
    rewrite_wait(call, call->wait_ends_at > now ? call->wait_ends_at - now : 1);
}

bool mp_call_check_outgoing(const struct mp_call *call, struct mp_error *error)
{
    if (call->outgoing.size > MP_MAX_MESSAGE_BYTES)
        return mp_fail(error, MP_TOO_LARGE,
                       "the request takes %zu bytes, and a message may have at most 128 MiB; "
                       "use shorter ids or fewer buffers",
                       call->outgoing.size);
    return !call->outgoing.failed || mp_fail_allocation(error);
}

static bool read_map(const msgpack_object *map, const char *what, const struct mp_field *fields,
                     struct mp_error *error)
{
    return mp_read_result(map, what, fields, error) || mp_fail_reply(error, error->message);
}

bool mp_call_check_reply(const struct mp_call *call, struct mp_error *error)
{
    const msgpack_object *refusal = item_of(&call->reply, ERROR);
    if (refusal->type == MSGPACK_OBJECT_NIL)
        return true;
    msgpack_object_str code, message;
    uint64_t buffer = MP_NO_INDEX;
    const struct mp_field fields[] = {
        {"code", MP_TEXT, &code, MP_REQUIRED},
        {"message", MP_TEXT, &message, MP_REQUIRED},
        {"buffer", MP_NUMBER, &buffer},
        {0},
    };
    return read_map(refusal, "error", fields, error) &&
           mp_fail_at(error, mp_code_from_name(code.ptr, code.size), (size_t)buffer, "%.*s",
                      (int)message.size, message.ptr);
}

const msgpack_object *mp_call_result(const struct mp_call *call)
{
    return item_of(&call->reply, RESULT);
}

bool mp_call_read(const struct mp_call *call, const struct mp_field *fields, struct mp_error *error)
{
    return read_map(mp_call_result(call), "result", fields, error);
}

bool mp_call_check_version(const struct mp_call *call, struct mp_error *error)
{
    uint64_t version;
    const struct mp_field fields[] = {{"version", MP_NUMBER, &version, MP_REQUIRED}, {0}};
    if (!mp_call_read(call, fields, error))
        return false;
    return version == MP_PROTOCOL_VERSION ||
           mp_fail(error, MP_UNAVAILABLE,
                   "the daemon speaks protocol %" PRIu64
                   " and this library %d; install both from one release",
                   version, MP_PROTOCOL_VERSION);
}

bool mp_read_key(msgpack_object_str text, char key[static MP_KEY_SIZE], struct mp_error *error)
{
    if (text.size >= MP_KEY_SIZE)
        return mp_fail_reply(error, "a token or a plan's id is too long");
    memcpy(key, text.ptr, text.size);
    key[text.size] = '\0';
    return true;
}
