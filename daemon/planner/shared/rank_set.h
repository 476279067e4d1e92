/* A set of small numbers that finds a neighbour in a few steps. Only the verifiers use it. */
#pragma once

#include "proto/array.h"
#include "proto/error.h"
#include "proto/limits.h"

enum {
    RANK_WORD_BITS = 64,
    RANK_LEVELS = 4,
};
_Static_assert(4 * MP_MAX_BUFFERS < 1 << 6 * RANK_LEVELS, "too few levels");

/* A bit per rank; above them, a bit per word of the level below that is not zero. */
struct rank_set {
    size_t level_words;
    uint64_t words[];
};

/* An empty set for the ranks up to `highest`, to be freed; or NULL. */
static inline struct rank_set *rank_set_new(size_t highest)
{
    size_t level_words = highest / RANK_WORD_BITS + 1;
    struct rank_set *set =
        mp_new_array(1, sizeof *set + RANK_LEVELS * level_words * sizeof(uint64_t));
    if (set)
        set->level_words = level_words;
    return set;
}

static inline void rank_set_put(struct rank_set *set, size_t rank, bool present)
{
    for (size_t level = 0; level < RANK_LEVELS; level++, rank /= RANK_WORD_BITS) {
        uint64_t *word = &set->words[level * set->level_words + rank / RANK_WORD_BITS];
        uint64_t bit = UINT64_C(1) << rank % RANK_WORD_BITS;
        *word = present ? *word | bit : *word & ~bit;
        present = *word != 0;
    }
}

static inline size_t nearest_bit(uint64_t word, bool upwards)
{
    return (size_t)(upwards ? __builtin_ctzll(word) : RANK_WORD_BITS - 1 - __builtin_clzll(word));
}

/* The nearest rank of the set above or below this one, or MP_NO_INDEX. */
static inline size_t rank_set_neighbour(const struct rank_set *set, size_t rank, bool upwards)
{
    for (size_t level = 0; level < RANK_LEVELS; level++, rank /= RANK_WORD_BITS) {
        uint64_t below = (UINT64_C(1) << rank % RANK_WORD_BITS) - 1;
        uint64_t word = set->words[level * set->level_words + rank / RANK_WORD_BITS] &
                        (upwards ? ~below << 1 : below);
        if (word == 0)
            continue;
        rank = rank / RANK_WORD_BITS * RANK_WORD_BITS + nearest_bit(word, upwards);
        while (level-- > 0)
            rank = rank * RANK_WORD_BITS +
                   nearest_bit(set->words[level * set->level_words + rank], upwards);
        return rank;
    }
    return MP_NO_INDEX;
}
