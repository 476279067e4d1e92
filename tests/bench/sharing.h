/* What the benchmarks of sharing have in common. Every failure ends the program. */
#pragma once

#include <memplan.h>

#include <sys/types.h>

#define MIB ((uint64_t)1 << 20)

/* Starts $MEMPLAND on a socket of its own, in place of any earlier one. */
void start_daemon(const char *memory, const char *cache);
memplan_connection *connect_to_daemon(void);

/* Frees the problem. */
memplan_plan *solve(memplan_connection *connection, memplan_problem *problem,
                    const memplan_options *options);
/* A plan with one buffer. */
memplan_plan *solve_one(memplan_connection *connection, uint64_t size);
memplan_region *reserve(memplan_connection *connection, const memplan_plan *plan,
                        const memplan_options *options);
void release(memplan_region *region);
void trim(memplan_connection *connection);

/* A child that dies with this process. It leaves by _exit. */
pid_t fork_worker(void);
/* Reaps the child if it has ended. */
bool has_ended(pid_t child);
/* Zeros that children share. */
void *map_shared(size_t size);

void bench_round_trips(void);
void bench_pages(void);
/* A path is a CSV or a folder of them. */
void bench_turns(char **paths, size_t path_count);
void bench_stalls(void);
void bench_waiters(void);
