/* Sleeping on a word of a run's pages, with an eye on the clock and on the other participants. */
#pragma once

#include "client/lib/runs/participant.h"

/* One call's waiting, on however many words. Set `timeout_ms` and leave the rest zero. */
struct mp_run_wait {
    uint64_t timeout_ms;
    bool started; /* the clock is read only once there is something to wait for */
    uint64_t deadline_ns, next_check_ns;
};

/*
 * Returns when the word may no longer be `seen`. Fails with MP_BROKEN, or with MP_TIMEOUT and a
 * message for the caller to replace.
 */
bool mp_run_sleep(const memplan_participant *self, struct mp_run_wait *wait, _Atomic uint32_t *word,
                  uint32_t seen, struct mp_error *error);
void mp_run_wake(_Atomic uint32_t *word);
