/* Commits an arena's pages and gives them back, on a thread that never runs a search. */
#pragma once

#include "daemon/base/workers.h"
#include "daemon/memory/space.h"
#include "proto/counts.h"
#include "proto/error.h"

struct pager {
    struct workers workers;
    struct thread_share share;

    /* The worker's. */
    uint64_t allowance; /* bytes to commit before it looks at the machine again */
    char *window;       /* addresses for one huge page; NULL if the kernel has none to give */
};

struct page_job {
    struct job job;
    struct pager *pager;
    int fd;
    uint64_t at, end; /* what is still to do */

    bool at_once; /* a return in one step, which so comes before any later commit */

    /* For a commit. */
    struct range warm;  /* has its pages already */
    uint64_t zero_from; /* what lies above this is cleared */
    uint64_t header_at; /* where `header` goes, or MP_NONE */
    struct mp_counts_header header;
    bool has_looked;
    struct mp_error error; /* why `at` did not reach `end` */
};

bool pager_init(struct pager *pager, uv_loop_t *loop);
/* The caller sets job.finish, and the fields from `fd` to `header` that apply. */
void pager_commit(struct pager *pager, struct page_job *work);
void pager_return(struct pager *pager, struct page_job *work);
