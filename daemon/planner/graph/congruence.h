/* The offsets that keep several alignments at once, each at a distance of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The offsets that leave `residue` when divided by `modulus`. */
struct congruence {
    uint64_t modulus, residue;
};

/* What an offset must satisfy, so that offset + distance satisfies `rule`. */
struct congruence congruence_at(struct congruence rule, int64_t distance);
/* Narrows `rule` to what also satisfies `other`. False, with no change, if nothing practical does.
 */
bool congruence_combine(struct congruence *rule, struct congruence other);
