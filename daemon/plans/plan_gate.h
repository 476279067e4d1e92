/*
 * Decides which jobs run. Nothing tells a search from small work in advance, so a job starts on
 * trial, in places and memory that searches cannot fill. One that outlasts its trial is a search.
 */
#pragma once

#include "daemon/config/settings.h"

/* Of one uid's jobs, or of all. */
struct plan_load {
    uint64_t waiting, trials, searches;
    uint64_t bytes;
    uint64_t heavy_bytes;           /* of the searches, and of large jobs on trial */
    const struct gate_pass *senior; /* has waited longest for this memory, or NULL */
};

struct gate_pass {
    void (*start)(struct gate_pass *pass);
    uid_t uid;
    struct plan_load *load; /* the uid's */
    uint64_t bytes;
    uint64_t arrival; /* of its first entry */
    bool is_search, is_heavy;
    enum {
        PASS_OUTSIDE,
        PASS_WAITING,
        PASS_RUNNING
    } place;
    struct gate_pass *prev, *next;
};

struct plan_gate {
    const struct settings *settings;
    struct plan_load load;
    struct gate_pass *waiting; /* searches as they came, then the others from the smallest up */
    struct gate_pass *running;
    uint64_t last_arrival;
};

/* The memory that the uid's jobs may have together, and the most of it for one. */
uint64_t gate_limit(const struct plan_gate *gate, uid_t uid);
uint64_t gate_most_for_one(const struct plan_gate *gate, uid_t uid);

/* Nothing starts before gate_admit, which must follow either. */
void gate_enter(struct plan_gate *gate, struct gate_pass *pass);
void gate_leave(struct plan_gate *gate, struct gate_pass *pass);
void gate_admit(struct plan_gate *gate);
/* Lets a job on trial go on as a search, if there is room for one. */
bool gate_promote(struct plan_gate *gate, struct gate_pass *pass);
