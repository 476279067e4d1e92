/* Commits an arena's pages and gives them back, on a thread that never runs a search. */
#pragma once

#include "daemon/workers.h"
#include "proto/counts.h"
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
    uint64_t at, end;   /* what is still to do */
    uint64_t zero_from; /* a commit clears what lies above this */
    uint64_t header_at; /* and writes `header` here, unless it is MP_NONE */
    struct mp_counts_header header;
    bool started;
    struct mp_error error; /* why `at` did not reach `end` */
};

bool pager_init(struct pager *pager, uv_loop_t *loop);
/* The caller sets fd, at, end, job.finish and, for a commit, what to clear and write. */
void pager_commit(struct pager *pager, struct page_job *work);
void pager_return(struct pager *pager, struct page_job *work);
