#include "daemon/ledger/ledger.h"

#include "daemon/base/log.h"
#include "daemon/base/machine.h"
#include "daemon/ledger/describe.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    /* A snapshot takes time in proportion to its size, so it waits until the journal is larger. */
    GROWTH_BEFORE_SNAPSHOT = 4,
    SMALLEST_TO_TIDY = 256 << 10,
};

void ledger_note(struct ledger *ledger, struct record record)
{
    if (ledger->active)
        record_put(&ledger->pending, &record);
}

/* A ledger that has missed a change would have its successor hand out bytes that are in use. */
static void give_up(struct ledger *ledger)
{
    log_line(LOG_CRIT, "cannot write the ledger, so regions will not survive a restart: %s%s",
             strerror(errno), machine_largest_file() < UINT64_MAX ? "; check `ulimit -f`" : "");
    journal_spoil(&ledger->journal);
    ledger->active = false;
    mp_writer_clear(&ledger->pending);
}

void ledger_flush(struct ledger *ledger)
{
    struct mp_writer *pending = &ledger->pending;
    if (pending->failed ||
        (pending->size > 0 && !journal_append(&ledger->journal, pending->bytes, pending->size)))
        give_up(ledger);
    pending->size = 0;
}

static void write_snapshot(struct ledger *ledger)
{
    /* So that no id is used twice. */
    ledger_note(ledger, (struct record){RECORD_END, ++ledger->state->last_id});
    describe_state(&ledger->pending, ledger->state);
    ledger->snapshot_size = ledger->pending.size;
    if (ledger->pending.failed ||
        !journal_replace(&ledger->journal, ledger->pending.bytes, ledger->pending.size))
        give_up(ledger);
    mp_writer_clear(&ledger->pending);
}

void ledger_tidy(struct ledger *ledger)
{
    ledger_flush(ledger);
    if (ledger->active &&
        ledger->journal.size > SMALLEST_TO_TIDY + GROWTH_BEFORE_SNAPSHOT * ledger->snapshot_size)
        write_snapshot(ledger);
}

void ledger_start(struct ledger *ledger)
{
    bool is_new = ledger->journal.fd < 0;
    if (is_new) {
        ledger->journal = (struct journal){memfd_create("memplan-ledger", MFD_CLOEXEC)};
        ledger->archive.fd = memfd_create("memplan-plans", MFD_CLOEXEC);
    }
    ledger->active = true;
    if (ledger->journal.fd < 0 || ledger->archive.fd < 0) {
        give_up(ledger);
        return;
    }
    write_snapshot(ledger);
    /* The journal last: a successor that finds it can count on the archive. */
    if (is_new) {
        supervisor_store(ledger->supervisor, ledger->archive.fd, "plans", 0);
        supervisor_store(ledger->supervisor, ledger->journal.fd, "ledger", 0);
    }
}
