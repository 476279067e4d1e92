#include "daemon/ledger/archive.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/daemon.h"
#include "proto/array.h"

#include <sodium.h>
#include <unistd.h>

static uint64_t check_of(const struct stored_plan *plan)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)plan->encoded.bytes,
                     plan->encoded.size, key);
    return le64toh(hash) & MP_MAX_NUMBER;
}

bool archive_add(struct archive *archive, struct stored_plan *plan, struct mp_error *error)
{
    if (archive->fd < 0)
        return true;
    /* Addresses in a sparse file are never reused; there are 2^63 of them. */
    uint64_t at = atomic_fetch_add(&archive->end, machine_whole_pages(plan->encoded.size));
    plan->archived = (struct archived){true, at, check_of(plan)};
    return pwrite(archive->fd, plan->encoded.bytes, plan->encoded.size, (off_t)at) ==
               (ssize_t)plan->encoded.size ||
           mp_fail(error, MP_NO_MEMORY, "the daemon has no memory to record the plan");
}

bool archive_load(const struct archive *archive, struct stored_plan *plan, struct mp_error *error)
{
    struct mp_writer *encoded = &plan->encoded;
    encoded->size = encoded->capacity = plan->for_attach.size;
    encoded->bytes = mp_new_array(encoded->size, 1);
    if (!encoded->bytes)
        return mp_fail_allocation(error);
    return (pread(archive->fd, encoded->bytes, encoded->size, (off_t)plan->archived.at) ==
                (ssize_t)encoded->size &&
            check_of(plan) == plan->archived.check) ||
           mp_fail(error, MP_INVALID, "it is damaged: a plan is missing or has changed");
}

static void finish_discard(struct job *job)
{
    free(CONTAINER_OF(job, struct page_job, job));
}

void archive_discard(struct daemon *daemon, struct stored_plan *plan)
{
    if (plan && plan->archived.present) {
        struct page_job *work = must_allocate(sizeof *work);
        work->job.finish = finish_discard;
        work->fd = daemon->ledger.archive.fd;
        work->at = plan->archived.at;
        work->end = work->at + machine_whole_pages(plan->encoded.size);
        ledger_end(&daemon->ledger, plan->ledger_id);
        ledger_commit(&daemon->ledger);
        pager_return(&daemon->pager, work);
    }
    stored_plan_free(plan);
}
