/* Commits an arena's pages and gives them back, on a thread that never runs a search. */
#pragma once

#include "daemon/workers.h"
#include "proto/error.h"

#define HUGE_PAGE_BYTES ((uint64_t)2 << 20)

struct pager {
    struct workers workers;
    struct lane lane;
    uint64_t allowance; /* the worker's: bytes to commit before it looks at the machine again */
};

struct page_job {
    struct job job;
    struct pager *pager;
    int fd;
    uint64_t at, end; /* what is still to do */
    bool zero, started;
    struct mp_error error; /* why `at` did not reach `end` */
};

bool pager_init(struct pager *pager, uv_loop_t *loop);
/* The caller sets fd, at, end, job.finish and, for a commit, zero. */
void pager_commit(struct pager *pager, struct page_job *work);
void pager_return(struct pager *pager, struct page_job *work);
