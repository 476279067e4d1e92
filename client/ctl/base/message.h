/* What memplanctl tells its user on stderr, and how it ends. */
#pragma once

#include <memplan.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum exit_status {
    EXIT_DONE,
    EXIT_ERROR,
    EXIT_USAGE,
    EXIT_REFUTED, /* proved not to fit, or an invalid placement */
    EXIT_UNDECIDED,
};

/* Writes text so that a terminal shows it and does not obey it. */
void print_escaped(FILE *stream, const char *text);

/* One escaped line on stderr. It starts with the file and the line, or for line 0 the program. */
void say_at(const char *file, size_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define say(...) say_at(NULL, 0, __VA_ARGS__)

/* Between these two, what is said is kept for the caller, who frees it. It may be NULL. */
void hold_messages(void);
char *take_messages(void);
void say_again(const char *messages);

/* Lets the compiler and the analyser see that a failure is false. */
static inline bool failure(void)
{
    return false;
}

/* These say why and are false, to be used as `return fail(...)`. */
#define fail(...) (say(__VA_ARGS__), failure())
#define fail_at(file, line, ...) (say_at(file, line, __VA_ARGS__), failure())
#define fail_allocation() fail("out of memory")

enum exit_status exit_status_of(const memplan_error *error);
/* Says the library's error and returns its exit status. */
enum exit_status report_error(const memplan_error *error);

struct quoted {
    char text[128];
};

/* A user's text as it goes into a message: in double quotes, and shortened. */
struct quoted quote(const char *text);
