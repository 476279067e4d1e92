#include "daemon/ledger/archive.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "proto/array.h"

#include <sodium.h>
#include <unistd.h>

static uint64_t check_of(const struct encoded_plan *plan)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)plan->wire.bytes,
                     plan->wire.size, key);
    return le64toh(hash) & MP_MAX_NUMBER;
}

bool archive_add(struct archive *archive, const struct encoded_plan *plan,
                 struct archived_plan *archived, struct mp_error *error)
{
    /* Addresses in a sparse file are never reused; there are 2^63 of them. */
    uint64_t at = atomic_fetch_add(&archive->end, machine_whole_pages(plan->wire.size));
    *archived = (struct archived_plan){at, check_of(plan)};
    if (at + plan->wire.size > machine_largest_file())
        return mp_fail(error, MP_NO_MEMORY,
                       "the daemon cannot record the plan within its `ulimit -f`; start it without "
                       "that limit");
    return pwrite(archive->fd, plan->wire.bytes, plan->wire.size, (off_t)at) ==
               (ssize_t)plan->wire.size ||
           mp_fail(error, MP_NO_MEMORY, "the daemon has no memory to record the plan");
}

bool archive_load(const struct archive *archive, struct encoded_plan *plan,
                  const struct archived_plan *archived, struct mp_error *error)
{
    struct mp_writer *wire = &plan->wire;
    wire->size = wire->capacity = plan->for_attach.size;
    wire->bytes = mp_new_array(wire->size, 1);
    if (!wire->bytes)
        return mp_fail_allocation(error);
    return (pread(archive->fd, wire->bytes, wire->size, (off_t)archived->at) ==
                (ssize_t)wire->size &&
            check_of(plan) == archived->check) ||
           mp_fail(error, MP_INVALID, "it is damaged: a plan is missing or has changed");
}

static void finish_removal(struct job *job)
{
    free(CONTAINER_OF(job, struct page_job, job));
}

void archive_remove(const struct archive *archive, struct pager *pager,
                    const struct encoded_plan *plan, const struct archived_plan *archived)
{
    struct page_job *work = must_allocate(sizeof *work);
    work->job.finish = finish_removal;
    work->fd = archive->fd;
    work->at = archived->at;
    work->end = work->at + machine_whole_pages(plan->wire.size);
    pager_return(pager, work);
}
