/* The protocol's methods, as docs/protocol.md describes them. */
#pragma once

#include "daemon/rpc/server.h"

/* Either replies, arranges a later reply, or returns false and leaves the request alone. */
typedef bool method(struct request *request, const msgpack_object *params, struct mp_error *error);
/* For messages that may be large. Retains the message, and decodes it off the loop. */
typedef void bulk_method(struct request *request, struct message *message, size_t params_at);

method method_open;
bulk_method method_plan, method_verify;
method method_reserve, method_attach, method_release, method_publish, method_tether, method_remove;
method method_trim, method_evict, method_cancel;
method method_status, method_regions, method_holds, method_clients;
