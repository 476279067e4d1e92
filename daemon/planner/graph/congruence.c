#include "daemon/planner/graph/congruence.h"

#include "proto/numbers.h"

/* Keeps every product below within 64 bits. */
#define LARGEST_NEW_MODULUS ((uint64_t)1 << 31)

struct congruence congruence_at(struct congruence rule, int64_t distance)
{
    int64_t modulus = (int64_t)rule.modulus, rest = distance % modulus;
    uint64_t forward = (uint64_t)(rest < 0 ? rest + modulus : rest);
    return (struct congruence){rule.modulus,
                               (rule.residue + rule.modulus - forward) % rule.modulus};
}

/* The x for which number * x leaves 1, by Euclid's extended algorithm. The two are coprime. */
static uint64_t inverse(uint64_t number, uint64_t modulus)
{
    int64_t x = 0, next_x = 1;
    for (uint64_t rest = modulus, next_rest = number % modulus; next_rest != 0;) {
        int64_t older_x = x - (int64_t)(rest / next_rest) * next_x;
        uint64_t older_rest = rest % next_rest;
        x = next_x, next_x = older_x;
        rest = next_rest, next_rest = older_rest;
    }
    return (uint64_t)(x < 0 ? x + (int64_t)modulus : x);
}

bool congruence_combine(struct congruence *rule, struct congruence other)
{
    uint64_t divisor = common_divisor(rule->modulus, other.modulus);
    if (rule->residue % divisor != other.residue % divisor)
        return false;
    if (divisor == other.modulus)
        return true;
    if (divisor == rule->modulus) {
        *rule = other;
        return true;
    }
    uint64_t factor = other.modulus / divisor;
    if (factor > LARGEST_NEW_MODULUS / rule->modulus)
        return false;
    uint64_t missing = congruence_at(other, (int64_t)rule->residue).residue / divisor;
    rule->residue += rule->modulus * (missing * inverse(rule->modulus / divisor, factor) % factor);
    rule->modulus *= factor;
    return true;
}
