/* What the machine and the daemon's cgroup can give. */
#pragma once

#include <stdint.h>

#define HUGE_PAGE_BYTES ((uint64_t)2 << 20)

uint64_t machine_page_size(void);
/* Rounds up to whole pages. */
uint64_t machine_whole_pages(uint64_t bytes);
/* The cores that this process may run on. */
unsigned machine_cores(void);
/* The smaller of RAM and the limits of the daemon's cgroup and all above it. */
uint64_t machine_memory(void);
/* What can still be committed without swapping or an OOM kill. */
uint64_t machine_memory_left(void);
/* The addresses that a process has, or as many as `ulimit -v` leaves this one. */
uint64_t machine_address_space(void);
/* What `ulimit -f` allows, which binds a memfd too. */
uint64_t machine_largest_file(void);
/* The pages that all pipes of the daemon's uid may have together, or MP_NONE. */
uint64_t machine_pipe_pages(void);

/* What the kernel reports for every id that the daemon's user namespace lacks. */
struct unmapped_ids {
    uint64_t uid, gid; /* MP_NONE if it lacks none */
};

struct unmapped_ids machine_unmapped_ids(void);
