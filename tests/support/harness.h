/* What the library's tests share: a real daemon of their own, child processes and assertions. */
#pragma once

#include <memplan.h>

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/types.h>

#include <cmocka.h>

#define MIB ((uint64_t)1 << 20)
#define BUDGET (256 * MIB)

struct fixture {
    char folder[32], socket[64];
    pid_t daemon;                   /* 0 if there is none */
    memplan_connection *connection; /* NULL if there is none */
    size_t descriptors;             /* how many were open before the test */
};

/* Each gives a test a `struct fixture`. Tearing down fails if a descriptor or a child is left. */
int set_up_folder(void **state);
int set_up_daemon(void **state);
int tear_down(void **state);
#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_folder, tear_down)
#define DAEMON_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_daemon, tear_down)

struct path {
    char text[PATH_MAX];
};
struct path built(const char *program);

/* A child that dies with this process. It uses REQUIRE, as cmocka's assertions cannot reach it. */
pid_t fork_child(void);
void fail_child(const char *condition, int line) __attribute__((noreturn));
#define REQUIRE(condition) ((condition) ? (void)0 : fail_child(#condition, __LINE__))
/* The exit code, or 128 plus the signal. */
int wait_for(pid_t child);
void kill_and_wait(pid_t child);
/* Runs a built program to its end, and gives its exit code and what it printed on both streams. */
int run(char *const *arguments, char *output, size_t capacity);

size_t count_entries(const char *folder);
/* One buffer, "data". NULL on failure. */
memplan_plan *solve_one(memplan_connection *connection, uint64_t size);
memplan_region *reserve_one(memplan_connection *connection, uint64_t size, const char *name);
/* MEMPLAN_NONE on failure. */
uint64_t status_of(memplan_connection *connection, const char *column);
/* For what the daemon learns from a hang-up, which no reply marks. */
void await_status(memplan_connection *connection, const char *column, uint64_t expected);
/* Checks the code and a part of the message, and clears the error. */
void expect_error(memplan_error **error, memplan_code code, const char *part);
