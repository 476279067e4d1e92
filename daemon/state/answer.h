/* The replies to requests that take effect once however often they are
 * sent. */
#pragma once

#include "daemon/rpc/request.h"
#include "daemon/state/hold.h"

/* The numbers are part of the ledger's format. */
enum effect {
    EFFECT_RESERVE,
    EFFECT_ATTACH,
    EFFECT_RELEASE,
    EFFECT_REMOVE,
    EFFECTS
};

/* What a request was told. */
struct answer {
    uint64_t seq;
    uint64_t hold, base, size;
    enum effect effect;
    bool published;
};

/* A ring. No more than MP_MAX_IN_FLIGHT replies can be lost with a connection. */
struct answers {
    struct answer *ring;
    uint64_t count, highest_seq;
};

/* Fails if the request's `seq` is misused. If it is a repeat, replies as before and sets
 * `repeated`. */
bool answer_if_repeated(struct request *request, enum effect effect, bool *repeated,
                        struct mp_error *error);

/* Ignores a seq of MP_NONE. */
void answer_remember(struct client *client, struct answer answer);

/* These reply, and remember the reply. The first confirms the hold, and the second releases it. */
void answer_with_hold(struct request *request, enum effect effect, struct hold *hold);
void answer_release(struct request *request, struct hold *hold);
