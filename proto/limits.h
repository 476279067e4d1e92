/* The protocol's fixed limits. docs/limits.md states them. */
#pragma once

#include <stdint.h>

#define MP_PROTOCOL_VERSION 1
#define MP_SYSTEM_SOCKET "/run/memplan/socket"
#define MP_USER_SOCKET "memplan/socket" /* below $XDG_RUNTIME_DIR */

#define MP_MAX_NUMBER ((uint64_t)INT64_MAX)
/* Stands for an absent number: it is above every valid one. */
#define MP_NONE UINT64_MAX

#define MP_MAX_BUFFERS 2000000
#define MP_MAX_GAPS 2000000
#define MP_MAX_OPS 1000000
/* Under the orders "streams" and "any", where time and memory grow with the square. */
#define MP_MAX_CONCURRENT_OPS 20000
#define MP_MAX_CONCURRENT_BUFFERS 40000
#define MP_MAX_ID_BYTES 4096
#define MP_MAX_NAME_BYTES 255

#define MP_MAX_MESSAGE_BYTES ((uint64_t)128 << 20)
#define MP_MAX_MESSAGE_ITEMS 24000000
#define MP_MAX_MESSAGE_DEPTH 16
/* Requests of one connection that the daemon works on at once. */
#define MP_MAX_IN_FLIGHT 256

/* Room for a token or a plan id: 32 hex digits and a NUL. */
#define MP_KEY_SIZE 33
