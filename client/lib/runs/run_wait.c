#include "client/lib/runs/run_wait.h"

#include "client/lib/base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PEER_CHECK_INTERVAL (100 * MP_NS_PER_MS)

static void start(struct mp_run_wait *wait, uint64_t now)
{
    bool endless = wait->timeout_ms > (UINT64_MAX - now) / MP_NS_PER_MS;
    wait->deadline_ns = endless ? UINT64_MAX : now + wait->timeout_ms * MP_NS_PER_MS;
    wait->next_check_ns = now + PEER_CHECK_INTERVAL;
    wait->started = true;
}

bool mp_run_sleep(const memplan_participant *self, struct mp_run_wait *wait, _Atomic uint32_t *word,
                  uint32_t seen, struct mp_error *error)
{
    uint64_t now = mp_now_ns();
    if (!wait->started)
        start(wait, now);
    /* A timeout checks too, or a caller that polls would never learn of a death. */
    if (now >= wait->deadline_ns)
        return mp_run_check_peers(self, error) && mp_fail(error, MP_TIMEOUT, "timed out");
    if (now >= wait->next_check_ns) {
        wait->next_check_ns = now + PEER_CHECK_INTERVAL;
        return mp_run_check_peers(self, error);
    }
    uint64_t until =
        wait->deadline_ns < wait->next_check_ns ? wait->deadline_ns : wait->next_check_ns;
    struct timespec span = {(time_t)((until - now) / MP_NS_PER_SECOND),
                            (long)((until - now) % MP_NS_PER_SECOND)};
    if (atomic_compare_exchange_strong(word, &seen, seen | MP_SLEEPERS))
        syscall(SYS_futex, word, FUTEX_WAIT, seen | MP_SLEEPERS, &span, NULL, 0);
    return mp_run_check_fault(self, error);
}

void mp_run_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
