/* What the machine and the daemon's cgroup can give. */
#pragma once

#include <stdint.h>

#define HUGE_PAGE_BYTES ((uint64_t)2 << 20)

uint64_t machine_page_size(void);
/* Rounds up to whole pages. */
uint64_t machine_whole_pages(uint64_t bytes);
/* The cores that this process may run on. */
unsigned machine_cores(void);
/* The smaller of RAM and the cgroup's limit. */
uint64_t machine_memory(void);
/* What can still be committed without swapping or an OOM kill. */
uint64_t machine_memory_left(void);
/* The addresses that a process has, or as many as `ulimit -v` leaves this one. */
uint64_t machine_address_space(void);
/* What `ulimit -f` allows, which binds a memfd too. */
uint64_t machine_largest_file(void);
