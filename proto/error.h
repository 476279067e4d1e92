/* Error codes and the sentences that go with them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The order is part of the library's ABI: add at the end. */
#define MP_ERROR_CODES(X)         \
    X(OK, "ok")                   \
    X(INVALID, "invalid")         \
    X(TOO_LARGE, "too-large")     \
    X(NO_FIT, "no-fit")           \
    X(UNDECIDED, "undecided")     \
    X(NO_MEMORY, "no-memory")     \
    X(DENIED, "denied")           \
    X(NOT_FOUND, "not-found")     \
    X(EXISTS, "exists")           \
    X(TIMEOUT, "timeout")         \
    X(STATE_LOST, "state-lost")   \
    X(MISPLACED, "misplaced")     \
    X(UNAVAILABLE, "unavailable") \
    X(BROKEN, "broken")           \
    X(BUSY, "busy")

enum mp_code {
#define MP_ENUMERATOR(symbol, name) MP_##symbol,
    MP_ERROR_CODES(MP_ENUMERATOR)
#undef MP_ENUMERATOR
};

#define MP_NO_INDEX SIZE_MAX

struct mp_error {
    enum mp_code code;
    size_t buffer; /* the buffer at fault, or MP_NO_INDEX */
    char message[1024];
};

struct mp_quoted {
    char text[128];
};

const char *mp_code_name(enum mp_code code);
/* A name that this version does not know is MP_INVALID. */
enum mp_code mp_code_from_name(const char *name, size_t length);

void mp_error_set(struct mp_error *error, enum mp_code code, size_t buffer, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Lets the compiler and the analyser see that a failure is false. */
static inline bool mp_false(void)
{
    return false;
}

/* These fill in the error and are false, to be used as `return mp_fail(...)`. */
#define mp_fail(error, code, ...) (mp_error_set(error, code, MP_NO_INDEX, __VA_ARGS__), mp_false())
#define mp_fail_at(error, code, buffer, ...) \
    (mp_error_set(error, code, buffer, __VA_ARGS__), mp_false())
#define mp_fail_allocation(error) mp_fail(error, MP_NO_MEMORY, "out of memory")

/* A user's text as it goes into a message: in double quotes, shortened, controls escaped. */
struct mp_quoted mp_quote_bytes(const char *text, size_t length);
struct mp_quoted mp_quote(const char *text);
