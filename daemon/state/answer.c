#include "daemon/state/answer.h"

#include "daemon/base/allocate.h"
#include "proto/limits.h"

void answers_add(struct answers *answers, const struct answer *answer)
{
    if (!answers->ring)
        answers->ring = must_allocate(MP_MAX_IN_FLIGHT * sizeof *answer);
    answers->ring[answers->count++ % MP_MAX_IN_FLIGHT] = *answer;
    if (answer->seq > answers->highest_seq)
        answers->highest_seq = answer->seq;
}

const struct answer *answers_find(const struct answers *answers, uint64_t seq)
{
    if (seq > answers->highest_seq)
        return NULL;
    for (size_t i = 0; i < answers->count && i < MP_MAX_IN_FLIGHT; i++)
        if (answers->ring[i].seq == seq)
            return &answers->ring[i];
    return NULL;
}
