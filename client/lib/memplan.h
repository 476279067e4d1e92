/*
 * libmemplan: describe buffers, have mempland pack them, and use them in shared memory.
 *
 * Errors. A call that can fail returns NULL or false and takes `memplan_error **error` last. Pass
 * NULL, or the address of a pointer that starts as NULL. The first error stays there until you free
 * it, and such a call fails on a NULL handle too (MEMPLAN_INVALID), so a run of calls needs only
 * one check. Destructors are the exception: for NULL they do nothing, and succeed.
 *
 * A call that takes no error accepts a NULL handle. It changes nothing and, unless its comment says
 * otherwise, gives NULL, false, an empty list, 0 for a count, MEMPLAN_NO_INDEX for an index and
 * MEMPLAN_NONE for any other number. So does a query for an id or an index that is not there.
 *
 * Ownership. A handle that a call returns is yours to end, with the destructor named beside its
 * type, unless it is const. Strings, lists and bytes belong to the handle that they came from.
 * Unless its comment says so, no call keeps a pointer that you pass, so handles may be ended in any
 * order.
 *
 * Blocking. A call waits for the daemon or for another process only if its comment says so. That
 * includes up to MEMPLAN_RECONNECT_SECONDS for a daemon that restarts. No signal interrupts it.
 *
 * Threads. Connections, plans, regions, buffers, participants and tables may be used from several
 * threads at once. A problem or a set of options may not be used while it is being changed.
 *
 * Fork. A child inherits neither the connection nor the mapping. There, calls on the parent's
 * connection fail with MEMPLAN_UNAVAILABLE, its regions' pointers are NULL, and destructors only
 * free memory. Plans stay usable. Connect anew. Published regions are the exception: they stay
 * valid in the child until it releases them, exits or calls exec, whatever the parent does.
 *
 * Later versions add calls and enumerators, and change none. Expect error codes that you do not
 * know. The one public struct and the callbacks' parameters never grow. A call is from release 0.1
 * unless its comment or its section's heading says "Since"; see MEMPLAN_VERSION_AT_LEAST.
 */
#ifndef MEMPLAN_H
#define MEMPLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct memplan_buffer memplan_buffer;           /* memplan_buffer_free */
typedef struct memplan_connection memplan_connection;   /* memplan_disconnect */
typedef struct memplan_error memplan_error;             /* memplan_error_free */
typedef struct memplan_options memplan_options;         /* memplan_options_free */
typedef struct memplan_participant memplan_participant; /* memplan_leave */
typedef struct memplan_plan memplan_plan;               /* memplan_plan_free */
typedef struct memplan_problem memplan_problem;         /* memplan_problem_free */
typedef struct memplan_region memplan_region;           /* memplan_release */
typedef struct memplan_request memplan_request;         /* memplan_request_finish or _cancel */
typedef struct memplan_share memplan_share;             /* memplan_unshare or _discard */
typedef struct memplan_table memplan_table;             /* memplan_table_free */

/* No such index. */
#define MEMPLAN_NO_INDEX SIZE_MAX
/* No offset, no capacity; as a wait or a timeout, for ever. Valid numbers are below 2^63. */
#define MEMPLAN_NONE UINT64_MAX

#define MEMPLAN_MAX_BUFFERS 2000000
#define MEMPLAN_MAX_OPS 1000000
#define MEMPLAN_MAX_POOLS 16 /* Since 0.2. */

/* The release that this header is from, for #if. */
#define MEMPLAN_VERSION_MAJOR 0
#define MEMPLAN_VERSION_MINOR 2
#define MEMPLAN_VERSION_PATCH 0
#define MEMPLAN_VERSION_AT_LEAST(major, minor) \
    (MEMPLAN_VERSION_MAJOR > (major) ||        \
     (MEMPLAN_VERSION_MAJOR == (major) && MEMPLAN_VERSION_MINOR >= (minor)))

/* The release of the library that is running, such as "1.2.0". It is never freed. */
const char *memplan_version(void);

/* ---- Errors ---- */

typedef enum memplan_code {
    MEMPLAN_OK = 0,
    MEMPLAN_INVALID = 1,      /* the call makes no sense */
    MEMPLAN_TOO_LARGE = 2,    /* it is past a stated limit */
    MEMPLAN_NO_FIT = 3,       /* proved: no plan fits the capacity */
    MEMPLAN_UNDECIDED = 4,    /* no fit was found, but one may exist */
    MEMPLAN_NO_MEMORY = 5,    /* the budget, the machine or this process is out of memory */
    MEMPLAN_DENIED = 6,       /* this user may not do that */
    MEMPLAN_NOT_FOUND = 7,    /* no such name */
    MEMPLAN_EXISTS = 8,       /* the name is taken */
    MEMPLAN_TIMEOUT = 9,      /* a wait ran out */
    MEMPLAN_STATE_LOST = 10,  /* the daemon no longer knows this client; its mappings stay valid */
    MEMPLAN_MISPLACED = 11,   /* memplan_verify found the placement invalid */
    MEMPLAN_UNAVAILABLE = 12, /* the daemon cannot be reached or started */
    MEMPLAN_BROKEN = 13,      /* a participant died, or left in the middle of an op */
    MEMPLAN_BUSY = 14,        /* a buffer is locked, or a request has no outcome yet */
} memplan_code;

/* The protocol's name for a code, such as "no-fit", or "unknown". It is never freed. */
const char *memplan_code_name(memplan_code code);
/* MEMPLAN_OK for NULL. */
memplan_code memplan_error_code(const memplan_error *error);
/* One sentence, without control characters. It lasts as long as the error. "" for NULL. */
const char *memplan_error_message(const memplan_error *error);
/* The index of the buffer at fault, or MEMPLAN_NO_INDEX. */
size_t memplan_error_buffer(const memplan_error *error);
void memplan_error_free(memplan_error *error);
/*
 * For code that builds on this library: fails as its calls do, keeping an error that is already
 * there. The message is copied, up to 1,023 bytes. MEMPLAN_OK stands for MEMPLAN_INVALID.
 */
void memplan_error_set(memplan_error **error, memplan_code code, const char *message);

/* ---- Connections ---- */

/* How long a call waits for a daemon that restarts, before it is MEMPLAN_UNAVAILABLE. */
#define MEMPLAN_RECONNECT_SECONDS 30

/*
 * Blocks. A NULL path means $MEMPLAN_SOCKET, else $XDG_RUNTIME_DIR/memplan/socket if it exists,
 * else /run/memplan/socket.
 */
memplan_connection *memplan_connect(const char *socket_path, memplan_error **error);
/*
 * The same, but it also works for a user who is at the limit of connections. While that lasts, only
 * memplan_list_clients and memplan_evict are answered. It does not wait to hear from the daemon.
 * Since 0.2.
 */
memplan_connection *memplan_connect_rescue(const char *socket_path, memplan_error **error);
/*
 * As memplan_connect, for a program that can do without the daemon. If a blocking call, a solve
 * included, has no answer so long after any wait that it asked for, or a restart takes so long, all
 * calls are MEMPLAN_UNAVAILABLE from then on. Regions stay valid. MEMPLAN_NONE is no limit.
 * Since 0.2.
 */
memplan_connection *memplan_connect_within(const char *socket_path, uint64_t milliseconds,
                                           memplan_error **error);
/*
 * Starts a daemon for this connection alone, which ends with it. Blocks. A NULL path means
 * $MEMPLAND, else the mempland that was installed with this library, else the one on $PATH.
 */
memplan_connection *memplan_connect_private(const char *mempland_path, memplan_error **error);
/*
 * Regions that are still held stay valid; the connection ends when the last is released. Ending it
 * blocks until a private daemon has exited.
 */
void memplan_disconnect(memplan_connection *connection);
/*
 * Makes each memplan_solve that is under way on the connection return its best plan so far, or
 * MEMPLAN_UNDECIDED if it has none within the capacity. Waits for a region end with
 * MEMPLAN_TIMEOUT. Later calls are not affected. Call it from another thread or from a progress
 * callback, but not from a signal handler. It awaits no reply: it blocks only if the socket is
 * full.
 */
void memplan_cancel(memplan_connection *connection);
/*
 * Guard mode: bytes that the connection does not hold are inaccessible, so a stray pointer or a use
 * after release faults. Call it before the connection's first reserve, attach or remove has begun.
 */
bool memplan_guard(memplan_connection *connection, memplan_error **error);
/*
 * Uses an arena that the daemon's configuration names, in place of the user's own. Call it before
 * the connection's first reserve, attach or remove has begun, which is where an unknown or
 * forbidden name fails.
 */
bool memplan_use_arena(memplan_connection *connection, const char *name, memplan_error **error);

/* ---- Problems ---- */

/*
 * NULL if out of memory. The calls that build a problem report nothing: it remembers their first
 * failure, and memplan_solve and memplan_verify report that.
 */
memplan_problem *memplan_problem_new(void);
void memplan_problem_free(memplan_problem *problem);
/*
 * Adds a buffer that is live in steps [lower, upper) and aligned to 64 bytes. Returns its index,
 * counted from 0, or MEMPLAN_NO_INDEX. Ids are distinct UTF-8; NULL stands for the index in
 * decimal.
 */
size_t memplan_problem_add_buffer(memplan_problem *problem, const char *id, uint64_t size,
                                  uint64_t lower, uint64_t upper);
/* Its offset will be a multiple of this; so will its address, for powers of two up to 2 MiB. */
void memplan_problem_set_alignment(memplan_problem *problem, size_t index, uint64_t alignment);
/* Pins the buffer at an offset. MEMPLAN_NONE frees it again. */
void memplan_problem_set_offset(memplan_problem *problem, size_t index, uint64_t offset);
/* In steps [lower, upper) the buffer needs no bytes, and its contents are lost. */
void memplan_problem_add_gap(memplan_problem *problem, size_t index, uint64_t lower,
                             uint64_t upper);
/*
 * A gap in which the buffer still needs its bytes [from, to). The others' contents are lost.
 * Since 0.2.
 */
void memplan_problem_add_window(memplan_problem *problem, size_t index, uint64_t lower,
                                uint64_t upper, uint64_t from, uint64_t to);

/* ---- Graphs ---- */

/*
 * In place of buffers with lifetimes, a problem may be a graph: tensors, and ops that use them. Ids
 * may be used before they are added. docs/graphs.md has the rules. The plan's buffers are the
 * tensors, then the workspaces. Both are aligned to 64 bytes, except for views and the later
 * members of a chain.
 */
typedef enum memplan_kind {
    MEMPLAN_KIND_TEMPORARY = 0,
    MEMPLAN_KIND_INPUT = 1,      /* live from the start */
    MEMPLAN_KIND_OUTPUT = 2,     /* live to the end */
    MEMPLAN_KIND_PERSISTENT = 3, /* both */
    MEMPLAN_KIND_EXTERNAL = 4,   /* the caller's own memory: it gets no offset */
} memplan_kind;

typedef enum memplan_order {
    MEMPLAN_ORDER_LISTED = 0,  /* one op at a time, as added */
    MEMPLAN_ORDER_STREAMS = 1, /* in order within a stream, and the streams at once */
    MEMPLAN_ORDER_ANY = 2,     /* at once, as far as the dependencies allow */
    MEMPLAN_ORDER_BEST = 3,    /* one at a time, in an order that the planner picks */
} memplan_order;

/* Returns its index as a buffer, or MEMPLAN_NO_INDEX. */
size_t memplan_problem_add_tensor(memplan_problem *problem, const char *id, uint64_t size,
                                  memplan_kind kind);
/* The tensor lies inside another, and takes no bytes of its own. */
void memplan_problem_set_view(memplan_problem *problem, size_t index, const char *of,
                              uint64_t offset);
/* The tensors are placed in this order with no gap. */
void memplan_problem_add_chain(memplan_problem *problem, const char *const *ids, size_t count);
void memplan_problem_set_order(memplan_problem *problem, memplan_order order);
/* Replaces the 64 bytes for buffers, tensors and workspaces that have no alignment of their own. */
void memplan_problem_set_default_alignment(memplan_problem *problem, uint64_t alignment);

/* Returns the op's index, counted from 0, or MEMPLAN_NO_INDEX. */
size_t memplan_problem_add_op(memplan_problem *problem, const char *id);
void memplan_problem_add_input(memplan_problem *problem, size_t op, const char *tensor);
void memplan_problem_add_output(memplan_problem *problem, size_t op, const char *tensor);
/* Scratch that lives for this op only. Its id is OP/workspace0, OP/workspace1 and so on. */
void memplan_problem_add_workspace(memplan_problem *problem, size_t op, uint64_t size);
/* The op runs after the tensor's producer, but does not read its bytes. */
void memplan_problem_add_shape_input(memplan_problem *problem, size_t op, const char *tensor);
/* Permits one of the op's outputs to overwrite one of its inputs, where that is safe. */
void memplan_problem_add_in_place(memplan_problem *problem, size_t op, const char *output,
                                  const char *input);
/* The same, if the output starts at least `lead` bytes below the input. Since 0.2. */
void memplan_problem_add_overlap(memplan_problem *problem, size_t op, const char *output,
                                 const char *input, uint64_t lead);
/* The op starts only after another has finished. */
void memplan_problem_add_after(memplan_problem *problem, size_t op, const char *earlier_op);
void memplan_problem_set_stream(memplan_problem *problem, size_t op, uint64_t stream);
/* What the op computes, such as "Conv". It changes no plan. Since 0.2. */
void memplan_problem_set_op_type(memplan_problem *problem, size_t op, const char *type);
/* A tensor's offset is a multiple of this as well as of its alignment. Since 0.2. */
void memplan_problem_set_element_size(memplan_problem *problem, size_t index, uint64_t bytes);
/* The same for each of an op's workspaces. Since 0.2. */
void memplan_problem_set_workspace_element_size(memplan_problem *problem, size_t op,
                                                uint64_t bytes);

/* ---- Options ---- */

/*
 * NULL if out of memory. Check for that: a call takes NULL options as the defaults. Each call reads
 * the options that concern it, and those for memplan_reserve concern memplan_get_or_create too.
 */
memplan_options *memplan_options_new(void);
void memplan_options_free(memplan_options *options);

/* For memplan_solve: "auto" (the default), "best", "basic" or a classic strategy. */
void memplan_options_set_strategy(memplan_options *options, const char *strategy);
/* For memplan_solve and memplan_verify: any plan within this many bytes will do, and no other. */
void memplan_options_set_capacity(memplan_options *options, uint64_t bytes);
/*
 * For memplan_solve: search by the clock. The plan may then differ from run to run. MEMPLAN_NONE,
 * the default, limits the work instead.
 */
void memplan_options_set_time_limit(memplan_options *options, uint64_t milliseconds);
/* For memplan_solve: the most threads to use. 0, the default, is all that the daemon allows. */
void memplan_options_set_threads(memplan_options *options, unsigned threads);

/* `peak` is the lowest so far, or MEMPLAN_NONE before there is a plan. */
typedef void memplan_progress_fn(void *context, uint64_t peak, uint64_t bound, uint64_t elapsed_ms);
/*
 * For memplan_solve: calls back about every 100 ms, in the solving thread, with no lock held. On
 * that connection, the callback may call only memplan_cancel. The options keep both pointers.
 */
void memplan_options_set_progress(memplan_options *options, memplan_progress_fn *callback,
                                  void *context);

/* For memplan_reserve: the named region outlasts its holders, until memplan_remove. */
void memplan_options_set_keep(memplan_options *options, bool keep);
/* For memplan_reserve: the bytes start as zero. Otherwise they are unspecified. */
void memplan_options_set_zero(memplan_options *options, bool zero);
/*
 * For memplan_reserve, memplan_attach and memplan_get_or_create: wait this long for the memory, the
 * slot or the name, then fail with MEMPLAN_TIMEOUT. 0, the default, does not wait, and MEMPLAN_NONE
 * waits for ever.
 */
void memplan_options_set_wait(memplan_options *options, uint64_t milliseconds);
/*
 * For memplan_reserve: wait for bytes or a slot that this connection holds, too, since another
 * thread or task will release them. Without it, and with a daemon of release 0.1.0, that is
 * MEMPLAN_NO_MEMORY at once. Since 0.2.
 */
void memplan_options_set_patient(memplan_options *options, bool patient);
/* For memplan_reserve: at most `slots` regions of the group are out at a time. NULL is no group. */
void memplan_options_set_group(memplan_options *options, const char *group, uint64_t slots);
/* For memplan_reserve: nobody can attach to the named region until memplan_publish. */
void memplan_options_set_draft(memplan_options *options, bool draft);
/*
 * For memplan_attach: only the region with this memplan_region_identity will do. Once its name is
 * gone or another's, that is MEMPLAN_NOT_FOUND. MEMPLAN_NONE, the default, is whichever has the
 * name. Since 0.2.
 */
void memplan_options_set_identity(memplan_options *options, uint64_t identity);

/* ---- Plans ---- */

/* Packs the problem. Blocks. */
memplan_plan *memplan_solve(memplan_connection *connection, const memplan_problem *problem,
                            const memplan_options *options, memplan_error **error);
/*
 * Checks a placement made by anyone: every buffer's offset is set. A valid one is returned as a
 * plan, which can be reserved; an invalid one is MEMPLAN_MISPLACED. For a graph, there is
 * memplan_verify_offsets. Blocks.
 */
memplan_plan *memplan_verify(memplan_connection *connection, const memplan_problem *problem,
                             const memplan_options *options, memplan_error **error);
/* Keeps a plan, such as a region's, until the copy is freed too. It takes no time or memory. */
memplan_plan *memplan_plan_copy(const memplan_plan *plan);
void memplan_plan_free(memplan_plan *plan);
/*
 * Turns a plan into bytes, from which memplan_plan_load makes the same plan in any process, with no
 * daemon. Returns their number, or 0 on failure, and writes them only if they fit in `capacity`.
 * Since 0.2.
 */
size_t memplan_plan_save(const memplan_plan *plan, void *bytes, size_t capacity,
                         memplan_error **error);
/*
 * Reads what this or an earlier release saved. What it cannot read is MEMPLAN_INVALID. Since 0.2.
 */
memplan_plan *memplan_plan_load(const void *bytes, size_t size, memplan_error **error);

/* The bytes that the plan needs. */
uint64_t memplan_plan_peak(const memplan_plan *plan);
/* No plan for the problem needs fewer. Fragmentation is the peak minus this. */
uint64_t memplan_plan_bound(const memplan_plan *plan);
/* Whether the peak is proved minimal. */
bool memplan_plan_is_optimal(const memplan_plan *plan);
/* The strategy that made it. */
const char *memplan_plan_strategy(const memplan_plan *plan);

size_t memplan_plan_buffer_count(const memplan_plan *plan);
/* A buffer's index; then, by index, its id, its bytes and its steps [lower, upper). */
size_t memplan_plan_find(const memplan_plan *plan, const char *id);
const char *memplan_plan_id(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_size(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_offset(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_lower(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_upper(const memplan_plan *plan, size_t index);

/*
 * Finds room for scratch that is needed at two steps only: the lowest multiple of `alignment` at
 * which `size` bytes end within the peak and are clear of every buffer live at either step. A
 * buffer is not live in its gaps, but for their windows. Nothing is reserved. MEMPLAN_NONE if there
 * is no room, the alignment is 0, the plan has pools or is for ops that run at once, or this
 * process is out of memory.
 */
uint64_t memplan_plan_overlay(const memplan_plan *plan, uint64_t size, uint64_t alignment,
                              uint64_t step_a, uint64_t step_b);
/*
 * The step at which a layer runs backward, if layer i runs forward at step i: 2 * layers - 1 -
 * layer. MEMPLAN_NONE if there is no such layer, or the steps would pass 2^63 - 1.
 */
uint64_t memplan_backward_step(uint64_t layers, uint64_t layer);

/* ---- A graph's plan ---- */

/*
 * Indexes of buffers or of ops. They last as long as the plan. An empty list's items may be NULL.
 */
typedef struct memplan_indexes {
    const uint32_t *items;
    size_t count;
} memplan_indexes;

/*
 * As memplan_verify, for any problem, with the offsets given apart: one for each buffer, or for
 * each tensor and then each workspace. An external tensor's is MEMPLAN_NONE, and a pinned buffer's
 * is its pin. `sequence` is the ops in the order that was planned for, or empty for the listed
 * order. Only MEMPLAN_ORDER_BEST allows another. Blocks. Since 0.2.
 */
memplan_plan *memplan_verify_offsets(memplan_connection *connection, const memplan_problem *problem,
                                     const uint64_t *offsets, size_t count,
                                     memplan_indexes sequence, const memplan_options *options,
                                     memplan_error **error);

/* Whether the problem was a graph. If not, there are no ops and the lists below are empty. */
bool memplan_plan_is_graph(const memplan_plan *plan);
/* MEMPLAN_ORDER_LISTED for NULL, and if it is no graph. */
memplan_order memplan_plan_order(const memplan_plan *plan);
size_t memplan_plan_op_count(const memplan_plan *plan);
/* Every op, in the order that was planned for. The op at position i is step i + 1. */
memplan_indexes memplan_plan_sequence(const memplan_plan *plan);
/* An op's index, and its id. */
size_t memplan_plan_find_op(const memplan_plan *plan, const char *id);
const char *memplan_plan_op_id(const memplan_plan *plan, size_t op);
/* An op's buffers. */
memplan_indexes memplan_plan_inputs(const memplan_plan *plan, size_t op);
memplan_indexes memplan_plan_outputs(const memplan_plan *plan, size_t op);
memplan_indexes memplan_plan_workspaces(const memplan_plan *plan, size_t op);
/* The ops that must finish before it starts, for the plan to be safe. Theirs are implied. */
memplan_indexes memplan_plan_predecessors(const memplan_plan *plan, size_t op);
/* The buffer's users that precede no other; a view has its base's. None if it lives to the end. */
memplan_indexes memplan_plan_last_ops(const memplan_plan *plan, size_t index);
/* Their number; 1 if there are none, for the end or the start of the run. */
size_t memplan_plan_references(const memplan_plan *plan, size_t index);
/* The outermost tensor that a view lies in. Any other buffer is its own base. */
size_t memplan_plan_base(const memplan_plan *plan, size_t index);
/* The buffer that takes over this one's bytes, in place or by an overlap, or MEMPLAN_NO_INDEX. */
size_t memplan_plan_heir(const memplan_plan *plan, size_t index);

/* ---- Pools. Since 0.2. ---- */

/*
 * A pool is a memory with addresses of its own. Add the fastest first. memplan_solve then chooses a
 * pool for each buffer, so that the least traffic (size times accesses) lies outside the first,
 * then outside the first two, and so on. An offset counts from its pool's start, and the plan's
 * peak is the sum of the pools' peaks. Its bound holds only for plans that give each buffer the
 * same pool. Such a plan cannot be reserved, and takes no memplan_options_set_capacity.
 *
 * The name is 1 to 32 letters, digits and _, and distinct even in capitals. A capacity of
 * MEMPLAN_NONE is no limit. Returns the pool's index, counted from 0, or MEMPLAN_NO_INDEX.
 */
size_t memplan_problem_add_pool(memplan_problem *problem, const char *name, uint64_t capacity);
/*
 * The buffer or tensor must lie in this pool, which may be added later. NULL or "" frees it again.
 * A pinned buffer needs a pool, and so every buffer does for memplan_verify. In a problem without
 * pools, this call and the next have no effect.
 */
void memplan_problem_set_pool(memplan_problem *problem, size_t index, const char *pool);
/* How often its bytes are passed over. The default is 1, or in a graph the ops that use it. */
void memplan_problem_set_accesses(memplan_problem *problem, size_t index, uint64_t accesses);
/*
 * As memplan_verify_offsets, with the index of a pool beside each offset. An external tensor's is
 * MEMPLAN_NO_INDEX. NULL `pools` stands for those of memplan_problem_set_pool. Blocks.
 */
memplan_plan *memplan_verify_pools(memplan_connection *connection, const memplan_problem *problem,
                                   const size_t *pools, const uint64_t *offsets, size_t count,
                                   memplan_indexes sequence, const memplan_options *options,
                                   memplan_error **error);

/* 0 for a plan without pools. */
size_t memplan_plan_pool_count(const memplan_plan *plan);
/* By a pool's index: its name, its limit, the bytes that it needs, and its buffers' traffic. */
const char *memplan_plan_pool_name(const memplan_plan *plan, size_t pool);
uint64_t memplan_plan_pool_capacity(const memplan_plan *plan, size_t pool);
uint64_t memplan_plan_pool_peak(const memplan_plan *plan, size_t pool);
uint64_t memplan_plan_pool_traffic(const memplan_plan *plan, size_t pool);
/* The pool that a buffer lies in. MEMPLAN_NO_INDEX for an external tensor, and without pools. */
size_t memplan_plan_pool_of(const memplan_plan *plan, size_t index);
/* In a graph with pools, the accesses that a buffer's traffic counts. Otherwise MEMPLAN_NONE. */
uint64_t memplan_plan_accesses(const memplan_plan *plan, size_t index);
/* The traffic outside the first pool, and a proved bound on it. MEMPLAN_NONE without pools. */
uint64_t memplan_plan_spill(const memplan_plan *plan);
uint64_t memplan_plan_spill_bound(const memplan_plan *plan);

/* ---- Regions ---- */

/*
 * Gets the plan's bytes, committed, so that using them cannot fault. With a name (else NULL), other
 * processes can attach. The plan may come from another connection. Blocks.
 */
memplan_region *memplan_reserve(memplan_connection *connection, const memplan_plan *plan,
                                const char *name, const memplan_options *options,
                                memplan_error **error);
/* Becomes one more holder of a named region, read-only if that is published. Blocks. */
memplan_region *memplan_attach(memplan_connection *connection, const char *name,
                               const memplan_options *options, memplan_error **error);
/*
 * Attaches to the published region of this name and plan, or else reserves it as a draft. If
 * memplan_region_is_published is then false, fill it and publish it. While another has the draft,
 * this waits as the options allow, and takes over if that one gives up. Blocks.
 */
memplan_region *memplan_get_or_create(memplan_connection *connection, const memplan_plan *plan,
                                      const char *name, const memplan_options *options,
                                      memplan_error **error);
/* Lets others attach to a draft. Its pointers stay valid, and become read-only. Blocks. */
bool memplan_publish(memplan_region *region, memplan_error **error);
bool memplan_region_is_published(const memplan_region *region);
/*
 * A write to a published region faults. After this, one through this handle goes to a copy of its
 * page, which no other handle or process sees and the budget does not count. Pointers stay valid.
 */
bool memplan_copy_on_write(memplan_region *region, memplan_error **error);
/*
 * Ends the hold and frees the handle, even on failure; its pointers die. Only MEMPLAN_BUSY, while a
 * buffer of it is locked, leaves the handle valid. A buffer's handle or a participant puts off the
 * end of the hold until it is ended too. Blocks.
 */
bool memplan_release(memplan_region *region, memplan_error **error);
/*
 * The same, but it waits only a moment for a daemon that is down, and then succeeds. A thread of
 * the library's, with all signals blocked, tells the daemon once that is back; neither exit nor
 * dlclose need wait for it. For destructors, and for a program's end. Since 0.2.
 */
bool memplan_release_promptly(memplan_region *region, memplan_error **error);
/* Removes a name. The region's holders keep its bytes until they release it. Blocks. */
bool memplan_remove(memplan_connection *connection, const char *name, memplan_error **error);
/*
 * The same, but MEMPLAN_NOT_FOUND unless the name is still that of the region with this identity.
 * With MEMPLAN_NONE it is memplan_remove. Blocks. Since 0.2.
 */
bool memplan_remove_if(memplan_connection *connection, const char *name, uint64_t identity,
                       memplan_error **error);
/*
 * Tells the region from others that had or will have its name. It is the same for all holders, and
 * after a restart. MEMPLAN_NONE from a daemon of release 0.1.0. Since 0.2.
 */
uint64_t memplan_region_identity(const memplan_region *region);

/*
 * The region's plan. It lasts as long as the handle. An attached region's plan can be reserved only
 * from the same daemon.
 */
const memplan_plan *memplan_region_plan(const memplan_region *region);
/* The first byte, and the length: the peak rounded up to pages, or 0 for NULL. */
void *memplan_region_data(const memplan_region *region);
uint64_t memplan_region_size(const memplan_region *region);
/* A buffer's first byte, by index or by id. NULL if there is none, or it is external. */
void *memplan_region_at(const memplan_region *region, size_t index);
void *memplan_region_find(const memplan_region *region, const char *id);

/* ---- Sharing by content. Since 0.2. ---- */

/*
 * Makes the whole pages inside [bytes, bytes + size) the same pages as those of every process of
 * the arena that shares equal bytes, from the same offset within a page. They keep their address,
 * and a later write goes to a private copy of its page. They stay valid in a forked child, and
 * without the daemon. Unshare them before you free, resize, lock or madvise them.
 *
 * The memory must be private, anonymous, writable and not locked, as malloc's is. During this call
 * and memplan_unshare, other threads may read it but not write. On failure it is as it was. The
 * label is UTF-8 for people, and starts the names of new regions. Of the options, it reads `keep`,
 * and the wait, which is for room in the budget. Blocks, also while another fills the same bytes.
 */
memplan_share *memplan_share_content(memplan_connection *connection, void *bytes, size_t size,
                                     const char *label, const memplan_options *options,
                                     memplan_error **error);
/* The bytes that are shared: all the whole pages, unless memory ran out in undoing that. Or 0. */
uint64_t memplan_share_size(const memplan_share *share);
/*
 * Makes the memory private again, with the same contents, and frees the handle. It needs no daemon,
 * and works in a forked child. After MEMPLAN_NO_MEMORY a part is still shared, and the handle
 * stays.
 */
bool memplan_unshare(memplan_share *share, memplan_error **error);
/* The same without the copy, for memory that is about to be freed: the shared pages become zero. */
bool memplan_unshare_discard(memplan_share *share, memplan_error **error);

/* ---- Requests: waiting for a region in your own event loop ---- */

/* On one connection at a time. */
#define MEMPLAN_MAX_REQUESTS 128

/*
 * As memplan_reserve, memplan_attach and memplan_get_or_create, but they return a request. End it
 * by finishing or cancelling. One thread may use it at a time. The first on a connection blocks
 * while the arena is opened. After that, these and memplan_request_ready block only if the socket
 * is full, or 255 of the connection's calls are unanswered.
 */
memplan_request *memplan_request_reserve(memplan_connection *connection, const memplan_plan *plan,
                                         const char *name, const memplan_options *options,
                                         memplan_error **error);
memplan_request *memplan_request_attach(memplan_connection *connection, const char *name,
                                        const memplan_options *options, memplan_error **error);
memplan_request *memplan_request_get_or_create(memplan_connection *connection,
                                               const memplan_plan *plan, const char *name,
                                               const memplan_options *options,
                                               memplan_error **error);
/*
 * Readable when memplan_request_ready has work to do, and from the outcome on. Only poll it, and
 * stop before the request ends, which closes it. -1 for NULL.
 */
int memplan_request_descriptor(const memplan_request *request);
/* Moves the request along, and tells whether its outcome is there. True for NULL. */
bool memplan_request_ready(memplan_request *request);
/*
 * Gives the outcome and frees the handle. Before that it is MEMPLAN_BUSY, and the handle stays.
 * Blocks only to give back a region that it could not map.
 */
memplan_region *memplan_request_finish(memplan_request *request, memplan_error **error);
/* Leaves the queue, releases a region granted meanwhile, and frees the handle. Blocks. */
void memplan_request_cancel(memplan_request *request);

/* ---- Buffer handles ---- */

/*
 * A handle on one of a region's buffers, by index or by id. It keeps the region held, even past
 * memplan_release, so its bytes are never someone else's. Threads may share a handle.
 */
memplan_buffer *memplan_buffer_at(memplan_region *region, size_t index, memplan_error **error);
memplan_buffer *memplan_buffer_find(memplan_region *region, const char *id, memplan_error **error);
/* A handle on your own memory, which must outlast it and its views. Never counted or freed. */
memplan_buffer *memplan_buffer_wrap(void *data, size_t size, memplan_error **error);
/* A handle on a part of another, which it may outlast. It takes no bytes of its own. */
memplan_buffer *memplan_buffer_view(const memplan_buffer *buffer, uint64_t offset, uint64_t size,
                                    memplan_error **error);
/* Drops the handle's locks. Blocks if it ends the hold on a region that was released before. */
void memplan_buffer_free(memplan_buffer *buffer);

/* 0 for NULL. */
uint64_t memplan_buffer_size(const memplan_buffer *buffer);
/* Whether its region is published, and not copied on write. */
bool memplan_buffer_is_read_only(const memplan_buffer *buffer);
/* Whether its region was got through this connection. Wrapped memory belongs to none. */
bool memplan_buffer_belongs_to(const memplan_buffer *buffer, const memplan_connection *connection);
/* Sets every byte. MEMPLAN_DENIED if it is read-only. */
bool memplan_buffer_fill(memplan_buffer *buffer, uint8_t byte, memplan_error **error);

/*
 * Gives the first byte. Locks are counted, and until each is unlocked, memplan_release refuses the
 * region with MEMPLAN_BUSY. A lock shuts out no other thread or process.
 */
void *memplan_buffer_lock(memplan_buffer *buffer, memplan_error **error);
/* MEMPLAN_INVALID if this handle holds no lock. */
bool memplan_buffer_unlock(memplan_buffer *buffer, memplan_error **error);

/*
 * Declares `void *const name`: the locked buffer's first byte, or NULL on failure. The lock ends
 * with the scope, which the handle must outlast. For C and C++, with GCC or Clang.
 */
#define MEMPLAN_SCOPED_LOCK(name, buffer, error)                                           \
    __attribute__((cleanup(memplan_scope_end))) memplan_buffer *name##_locked_ = (buffer); \
    void *const name = memplan_scope_begin(&name##_locked_, (error))

/* For that macro alone. */
static inline void *memplan_scope_begin(memplan_buffer **locked, memplan_error **error)
{
    void *data = memplan_buffer_lock(*locked, error);
    if (!data)
        *locked = NULL;
    return data;
}

static inline void memplan_scope_end(memplan_buffer **locked)
{
    memplan_buffer_unlock(*locked, NULL);
}

/* ---- Runs ---- */

/*
 * In a run, every op of a graph's region is begun and ended once, by any thread of any participant.
 * Runs are numbered from 0 and follow one another. The daemon has no part in them. A timeout is in
 * milliseconds, or MEMPLAN_NONE to wait for ever; a call that times out changes nothing. Once a
 * participant has died, calls fail with MEMPLAN_BROKEN, and those that wait do so within a second.
 * docs/runs.md has more.
 */
#define MEMPLAN_MAX_PARTICIPANTS 128
/* What checking mode fills dead buffers with. As a float or a double, it is a NaN. */
#define MEMPLAN_DEAD_BYTE 0xff

/* Threads may share a participant. It keeps the region held, even past memplan_release. Blocks. */
memplan_participant *memplan_join(memplan_region *region, memplan_error **error);
/* Frees the handle, even on failure. An op left begun breaks the run. Blocks. */
bool memplan_leave(memplan_participant *participant, memplan_error **error);
/* Puts the runs back to how they were when reserved. No live process may be joined. Blocks. */
bool memplan_reset_runs(memplan_region *region, memplan_error **error);
/* Switches checking mode, for every participant: dead buffers are filled with MEMPLAN_DEAD_BYTE. */
void memplan_set_checking(memplan_participant *participant, bool checking);

/* How many runs have started, which is the number of the next. */
uint64_t memplan_next_run(const memplan_participant *participant);
/* Resets the counts and lets the ops begin. The run before must have ended. Fill inputs first. */
bool memplan_start_run(memplan_participant *participant, uint64_t run, memplan_error **error);
/* Blocks until all the run's ops have ended. Read its outputs before filling the next inputs. */
bool memplan_await_run(memplan_participant *participant, uint64_t run, uint64_t timeout_ms,
                       memplan_error **error);

/* Blocks until the run has started and the op's predecessors have ended. */
bool memplan_begin_op(memplan_participant *participant, uint64_t run, size_t op,
                      uint64_t timeout_ms, memplan_error **error);
typedef void memplan_death_fn(void *context, size_t index);
/*
 * Ends an op that this participant began. Before any successor can begin, it calls `on_death`,
 * unless that is NULL, for each buffer whose last ops have now all ended.
 */
bool memplan_end_op(memplan_participant *participant, size_t op, memplan_death_fn *on_death,
                    void *context, memplan_error **error);

/* ---- Looking at the daemon ---- */

/*
 * Each blocks and returns a table whose columns are the keys that docs/protocol.md lists for that
 * method. A later daemon may add columns. The status is one row.
 */
memplan_table *memplan_status(memplan_connection *connection, memplan_error **error);
memplan_table *memplan_list_regions(memplan_connection *connection, memplan_error **error);
memplan_table *memplan_list_holds(memplan_connection *connection, memplan_error **error);
memplan_table *memplan_list_clients(memplan_connection *connection, memplan_error **error);
void memplan_table_free(memplan_table *table);

size_t memplan_table_rows(const memplan_table *table);
/* A number, or 0 or 1 for a flag. MEMPLAN_NONE if the cell holds neither. */
uint64_t memplan_table_number(const memplan_table *table, size_t row, const char *column);
/* Lasts as long as the table. NULL if the cell holds no text. Escape it before printing it. */
const char *memplan_table_text(const memplan_table *table, size_t row, const char *column);

/* ---- Taking memory back ---- */

/* Gives the arena's cached pages back to the kernel, and counts them unless given NULL. Blocks. */
bool memplan_trim(memplan_connection *connection, uint64_t *bytes, memplan_error **error);
/*
 * Takes their turns, names and budget from the clients with that pid, and counts them unless given
 * NULL. Their addresses go to nobody while they live, and they keep the published regions that they
 * have mapped. Blocks.
 */
bool memplan_evict(memplan_connection *connection, uint64_t pid, uint64_t *clients,
                   memplan_error **error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
