#include "daemon/pages.h"

#include "daemon/log.h"
#include "daemon/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Left to the machine, so that the last region does not bring on the OOM killer. */
#define SPARE_BYTES ((uint64_t)32 << 20)
#define BYTES_BETWEEN_LOOKS (SPARE_BYTES / 2)

bool pager_init(struct pager *pager, uv_loop_t *loop)
{
    return workers_init(&pager->workers, loop, 1, 1, 0);
}

/* fallocate locks the whole file, so a step is short, and jobs take turns. */
static uint64_t step_size(const struct page_job *work)
{
    uint64_t to_boundary = HUGE_PAGE_BYTES - work->at % HUGE_PAGE_BYTES;
    return work->end - work->at < to_boundary ? work->end - work->at : to_boundary;
}

static bool change_pages(struct page_job *work, int mode, uint64_t size)
{
    while (fallocate(work->fd, mode, (off_t)work->at, (off_t)size) < 0)
        if (errno != EINTR)
            return mp_fail(&work->error, MP_NO_MEMORY, "the kernel refused the arena's pages: %s",
                           strerror(errno));
    return true;
}

static bool punch(struct page_job *work, uint64_t size)
{
    return change_pages(work, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, size);
}

/* fallocate itself would sooner call the OOM killer than fail. */
static bool machine_can_give(struct page_job *work, uint64_t size)
{
    struct pager *pager = work->pager;
    if (!work->started || pager->allowance < size) {
        uint64_t left = machine_memory_left(), wanted = work->end - work->at;
        if (left < wanted + SPARE_BYTES)
            return mp_fail(&work->error, MP_NO_MEMORY,
                           "%" PRIu64 " more bytes are needed, but the machine or the daemon's "
                           "cgroup can spare only %" PRIu64,
                           wanted, left > SPARE_BYTES ? left - SPARE_BYTES : 0);
        pager->allowance = BYTES_BETWEEN_LOOKS;
    }
    work->started = true;
    pager->allowance -= size;
    return true;
}

static bool commit_step(struct job *job)
{
    struct page_job *work = CONTAINER_OF(job, struct page_job, job);
    uint64_t size = step_size(work);
    if (work->at < work->zero_from && work->zero_from < work->at + size)
        size = work->zero_from - work->at;
    /* A client that strayed may have left bytes even in pages that were never handed out. */
    if (!machine_can_give(work, size) || (work->at >= work->zero_from && !punch(work, size)) ||
        !change_pages(work, 0, size))
        return true;
    if (work->at <= work->header_at && work->header_at < work->at + size &&
        pwrite(work->fd, &work->header, sizeof work->header, (off_t)work->header_at) < 0)
        return !mp_fail(&work->error, MP_NO_MEMORY, "the kernel refused the arena's pages: %s",
                        strerror(errno));
    work->at += size;
    return work->at == work->end;
}

static bool return_step(struct job *job)
{
    struct page_job *work = CONTAINER_OF(job, struct page_job, job);
    uint64_t size = step_size(work);
    if (!punch(work, size))
        log_line(LOG_WARNING, "%s", work->error.message);
    work->at += size;
    return work->at == work->end;
}

static void submit(struct pager *pager, struct page_job *work, bool (*step)(struct job *))
{
    work->pager = pager;
    work->job.lane = &pager->lane;
    work->job.step = step;
    workers_submit(&pager->workers, &work->job);
}

void pager_commit(struct pager *pager, struct page_job *work)
{
    submit(pager, work, commit_step);
}

void pager_return(struct pager *pager, struct page_job *work)
{
    submit(pager, work, return_step);
}
