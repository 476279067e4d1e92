/* The daemon's parts, lowest first. Each knows only those before it. */
#pragma once

#include "daemon/arguments.h"
#include "daemon/rpc/server.h"

struct daemon {
    uv_loop_t *loop;
    struct arguments arguments;
    struct supervisor supervisor;
    struct settings settings;
    struct memory memory;
    struct plans plans;
    struct state state;
    struct ledger ledger;
    struct server server;

    unsigned reloads_wanted;
    bool audits; /* checks all its counters and its ledger in every turn of the loop */
};
