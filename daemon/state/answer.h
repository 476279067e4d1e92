/* What a client was told lately, so that whatever it asks twice takes effect once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The numbers are part of the ledger's format. */
enum effect {
    EFFECT_RESERVE,
    EFFECT_ATTACH,
    EFFECT_RELEASE,
    EFFECT_REMOVE,
    EFFECTS
};

struct answer {
    uint64_t seq;
    uint64_t hold, base, size;
    enum effect effect;
    bool published;
};

/* A ring. No more than MP_MAX_IN_FLIGHT answers can be lost with a connection. */
struct answers {
    struct answer *ring;
    uint64_t count, highest_seq;
};

void answers_add(struct answers *answers, const struct answer *answer);
/* NULL if there is none, or no longer. */
const struct answer *answers_find(const struct answers *answers, uint64_t seq);
