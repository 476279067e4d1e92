#include "daemon/memory/pages.h"

#include "daemon/base/log.h"
#include "daemon/base/machine.h"
#include "proto/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* since Linux 6.1 */
#endif

/* Left to the machine, so that the last region does not bring on the OOM killer. */
#define SPARE_BYTES ((uint64_t)32 << 20)
#define BYTES_BETWEEN_LOOKS (SPARE_BYTES / 2)

static void *map_nothing(void *at, size_t size)
{
    return mmap(at, size, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
}

bool pager_init(struct pager *pager, uv_loop_t *loop)
{
    char *addresses = map_nothing(NULL, 2 * HUGE_PAGE_BYTES);
    if (addresses != MAP_FAILED)
        pager->window = addresses + (-(uintptr_t)addresses & (HUGE_PAGE_BYTES - 1));
    return workers_init(&pager->workers, loop, 1, 1, 0);
}

static uint64_t cut_at(const struct page_job *work, uint64_t size, uint64_t boundary)
{
    return work->at < boundary && boundary - work->at < size ? boundary - work->at : size;
}

/* fallocate locks the whole file, so a step is short, and jobs take turns. */
static uint64_t step_size(const struct page_job *work)
{
    return cut_at(work, HUGE_PAGE_BYTES - work->at % HUGE_PAGE_BYTES, work->end);
}

static bool refused(struct page_job *work)
{
    return mp_fail(&work->error, MP_NO_MEMORY, "the kernel refused the arena's pages: %s",
                   strerror(errno));
}

static bool change_pages(struct page_job *work, int mode, uint64_t size)
{
    while (fallocate(work->fd, mode, (off_t)work->at, (off_t)size) < 0)
        if (errno != EINTR)
            return refused(work);
    return true;
}

static bool punch(struct page_job *work, uint64_t size)
{
    return change_pages(work, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, size);
}

/* Through the descriptor, since touching a mapping could raise SIGBUS in the daemon. */
static bool write_at(struct page_job *work, const void *bytes, size_t size, uint64_t at)
{
    return pwrite(work->fd, bytes, size, (off_t)at) == (ssize_t)size || refused(work);
}

static bool write_zeros(struct page_job *work, uint64_t size)
{
    static char zeros[HUGE_PAGE_BYTES]; /* never written, so it takes no memory */
    return write_at(work, zeros, size, work->at);
}

/* Works even where shared memory gets no huge pages by default, but not on a range that is empty.
 */
static bool commit_huge_page(struct page_job *work)
{
    char *window = work->pager->window;
    if (!window || !write_zeros(work, 1))
        return false;
    bool collapsed = mmap(window, HUGE_PAGE_BYTES, PROT_READ, MAP_SHARED | MAP_FIXED, work->fd,
                          (off_t)work->at) != MAP_FAILED &&
                     madvise(window, HUGE_PAGE_BYTES, MADV_COLLAPSE) == 0;
    if (map_nothing(window, HUGE_PAGE_BYTES) == MAP_FAILED)
        work->pager->window = NULL;
    return collapsed;
}

static uint64_t cold_bytes_left(const struct page_job *work)
{
    uint64_t warm = surplus(smaller(work->warm.to, work->end), larger(work->warm.from, work->at));
    return work->end - work->at - warm;
}

/* fallocate itself would sooner call the OOM killer than fail. */
static bool machine_can_give(struct page_job *work, uint64_t size)
{
    struct pager *pager = work->pager;
    if (!work->has_looked || pager->allowance < size) {
        uint64_t left = machine_memory_left(), wanted = cold_bytes_left(work);
        if (left < wanted + SPARE_BYTES)
            return mp_fail(&work->error, MP_NO_MEMORY,
                           "%" PRIu64 " more bytes are needed, but the machine or the daemon's "
                           "cgroup can spare only %" PRIu64,
                           wanted, surplus(left, SPARE_BYTES));
        pager->allowance = BYTES_BETWEEN_LOOKS;
    }
    work->has_looked = true;
    pager->allowance -= size;
    return true;
}

static bool commit_cold(struct page_job *work, uint64_t size, bool zero)
{
    /* A client that strayed may have left bytes even in pages that were never handed out. */
    return machine_can_give(work, size) && (!zero || punch(work, size)) &&
           ((size == HUGE_PAGE_BYTES && commit_huge_page(work)) || change_pages(work, 0, size));
}

static bool commit_step(struct job *job)
{
    struct page_job *work = CONTAINER_OF(job, struct page_job, job);
    bool warm = work->warm.from <= work->at && work->at < work->warm.to,
         zero = work->at >= work->zero_from;
    uint64_t size = warm && !zero ? work->end - work->at : step_size(work);
    size =
        cut_at(work, cut_at(work, size, work->zero_from), warm ? work->warm.to : work->warm.from);
    if (warm ? zero && !write_zeros(work, size) : !commit_cold(work, size, zero))
        return true;
    if (work->at <= work->header_at && work->header_at < work->at + size &&
        !write_at(work, &work->header, sizeof work->header, work->header_at))
        return true;
    work->at += size;
    return work->at == work->end;
}

static bool return_step(struct job *job)
{
    struct page_job *work = CONTAINER_OF(job, struct page_job, job);
    uint64_t size = work->at_once ? work->end - work->at : step_size(work);
    if (!punch(work, size))
        log_line(LOG_WARNING, "%s", work->error.message);
    work->at += size;
    return work->at == work->end;
}

static void submit(struct pager *pager, struct page_job *work, bool (*step)(struct job *))
{
    work->pager = pager;
    work->job.share = &pager->share;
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
