/* What memplan.h said in release 0.1. It must compile with every later one, as C and as C++. */
#include <memplan.h>

#include <assert.h>

#define RELEASED(condition) static_assert(condition, #condition)

RELEASED(MEMPLAN_OK == 0);
RELEASED(MEMPLAN_INVALID == 1);
RELEASED(MEMPLAN_TOO_LARGE == 2);
RELEASED(MEMPLAN_NO_FIT == 3);
RELEASED(MEMPLAN_UNDECIDED == 4);
RELEASED(MEMPLAN_NO_MEMORY == 5);
RELEASED(MEMPLAN_DENIED == 6);
RELEASED(MEMPLAN_NOT_FOUND == 7);
RELEASED(MEMPLAN_EXISTS == 8);
RELEASED(MEMPLAN_TIMEOUT == 9);
RELEASED(MEMPLAN_STATE_LOST == 10);
RELEASED(MEMPLAN_MISPLACED == 11);
RELEASED(MEMPLAN_UNAVAILABLE == 12);
RELEASED(MEMPLAN_BROKEN == 13);
RELEASED(MEMPLAN_BUSY == 14);
RELEASED(MEMPLAN_KIND_TEMPORARY == 0);
RELEASED(MEMPLAN_KIND_INPUT == 1);
RELEASED(MEMPLAN_KIND_OUTPUT == 2);
RELEASED(MEMPLAN_KIND_PERSISTENT == 3);
RELEASED(MEMPLAN_KIND_EXTERNAL == 4);
RELEASED(MEMPLAN_ORDER_LISTED == 0);
RELEASED(MEMPLAN_ORDER_STREAMS == 1);
RELEASED(MEMPLAN_ORDER_ANY == 2);
RELEASED(MEMPLAN_ORDER_BEST == 3);
RELEASED(MEMPLAN_NO_INDEX == SIZE_MAX);
RELEASED(MEMPLAN_NONE == UINT64_MAX);
RELEASED(MEMPLAN_MAX_BUFFERS >= 2000000);
RELEASED(MEMPLAN_MAX_OPS >= 1000000);
RELEASED(MEMPLAN_RECONNECT_SECONDS == 30);
RELEASED(MEMPLAN_MAX_REQUESTS >= 128);
RELEASED(MEMPLAN_MAX_PARTICIPANTS >= 128);
RELEASED(MEMPLAN_DEAD_BYTE == 0xff);
RELEASED(sizeof(memplan_code) == sizeof(int));
RELEASED(sizeof(memplan_kind) == sizeof(int));
RELEASED(sizeof(memplan_order) == sizeof(int));
RELEASED(sizeof(memplan_indexes) == sizeof(void *) + sizeof(size_t));
RELEASED(offsetof(memplan_indexes, items) == 0);
RELEASED(offsetof(memplan_indexes, count) == sizeof(void *));

#if !MEMPLAN_VERSION_AT_LEAST(0, 1) || !defined MEMPLAN_VERSION_MAJOR || \
    !defined MEMPLAN_VERSION_MINOR || !defined MEMPLAN_VERSION_PATCH
#error "the version macros have changed"
#endif

bool released_uses(memplan_indexes list, memplan_buffer *buffer, memplan_error **error)
{
    const uint32_t **items = &list.items;
    size_t *count = &list.count;
    MEMPLAN_SCOPED_LOCK(data, buffer, error);
    return *items && *count && data;
}

#ifdef __cplusplus
extern "C" {
#endif

typedef struct memplan_buffer memplan_buffer;
typedef struct memplan_connection memplan_connection;
typedef struct memplan_error memplan_error;
typedef struct memplan_options memplan_options;
typedef struct memplan_participant memplan_participant;
typedef struct memplan_plan memplan_plan;
typedef struct memplan_problem memplan_problem;
typedef struct memplan_region memplan_region;
typedef struct memplan_request memplan_request;
typedef struct memplan_table memplan_table;
typedef void memplan_progress_fn(void *context, uint64_t peak, uint64_t bound, uint64_t elapsed_ms);
typedef void memplan_death_fn(void *context, size_t index);

const char *memplan_version(void);
const char *memplan_code_name(memplan_code code);
memplan_code memplan_error_code(const memplan_error *error);
const char *memplan_error_message(const memplan_error *error);
size_t memplan_error_buffer(const memplan_error *error);
void memplan_error_free(memplan_error *error);
void memplan_error_set(memplan_error **error, memplan_code code, const char *message);
memplan_connection *memplan_connect(const char *socket_path, memplan_error **error);
memplan_connection *memplan_connect_private(const char *mempland_path, memplan_error **error);
void memplan_disconnect(memplan_connection *connection);
void memplan_cancel(memplan_connection *connection);
bool memplan_guard(memplan_connection *connection, memplan_error **error);
bool memplan_use_arena(memplan_connection *connection, const char *name, memplan_error **error);
memplan_problem *memplan_problem_new(void);
void memplan_problem_free(memplan_problem *problem);
size_t memplan_problem_add_buffer(memplan_problem *problem, const char *id, uint64_t size,
                                  uint64_t lower, uint64_t upper);
void memplan_problem_set_alignment(memplan_problem *problem, size_t index, uint64_t alignment);
void memplan_problem_set_offset(memplan_problem *problem, size_t index, uint64_t offset);
void memplan_problem_add_gap(memplan_problem *problem, size_t index, uint64_t lower,
                             uint64_t upper);
size_t memplan_problem_add_tensor(memplan_problem *problem, const char *id, uint64_t size,
                                  memplan_kind kind);
void memplan_problem_set_view(memplan_problem *problem, size_t index, const char *of,
                              uint64_t offset);
void memplan_problem_add_chain(memplan_problem *problem, const char *const *ids, size_t count);
void memplan_problem_set_order(memplan_problem *problem, memplan_order order);
void memplan_problem_set_default_alignment(memplan_problem *problem, uint64_t alignment);
size_t memplan_problem_add_op(memplan_problem *problem, const char *id);
void memplan_problem_add_input(memplan_problem *problem, size_t op, const char *tensor);
void memplan_problem_add_output(memplan_problem *problem, size_t op, const char *tensor);
void memplan_problem_add_workspace(memplan_problem *problem, size_t op, uint64_t size);
void memplan_problem_add_shape_input(memplan_problem *problem, size_t op, const char *tensor);
void memplan_problem_add_in_place(memplan_problem *problem, size_t op, const char *output,
                                  const char *input);
void memplan_problem_add_after(memplan_problem *problem, size_t op, const char *earlier_op);
void memplan_problem_set_stream(memplan_problem *problem, size_t op, uint64_t stream);
memplan_options *memplan_options_new(void);
void memplan_options_free(memplan_options *options);
void memplan_options_set_strategy(memplan_options *options, const char *strategy);
void memplan_options_set_capacity(memplan_options *options, uint64_t bytes);
void memplan_options_set_time_limit(memplan_options *options, uint64_t milliseconds);
void memplan_options_set_threads(memplan_options *options, unsigned threads);
void memplan_options_set_progress(memplan_options *options, memplan_progress_fn *callback,
                                  void *context);
void memplan_options_set_keep(memplan_options *options, bool keep);
void memplan_options_set_zero(memplan_options *options, bool zero);
void memplan_options_set_wait(memplan_options *options, uint64_t milliseconds);
void memplan_options_set_group(memplan_options *options, const char *group, uint64_t slots);
void memplan_options_set_draft(memplan_options *options, bool draft);
memplan_plan *memplan_solve(memplan_connection *connection, const memplan_problem *problem,
                            const memplan_options *options, memplan_error **error);
memplan_plan *memplan_verify(memplan_connection *connection, const memplan_problem *problem,
                             const memplan_options *options, memplan_error **error);
memplan_plan *memplan_plan_copy(const memplan_plan *plan);
void memplan_plan_free(memplan_plan *plan);
uint64_t memplan_plan_peak(const memplan_plan *plan);
uint64_t memplan_plan_bound(const memplan_plan *plan);
bool memplan_plan_is_optimal(const memplan_plan *plan);
const char *memplan_plan_strategy(const memplan_plan *plan);
size_t memplan_plan_buffer_count(const memplan_plan *plan);
size_t memplan_plan_find(const memplan_plan *plan, const char *id);
const char *memplan_plan_id(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_size(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_offset(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_lower(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_upper(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_overlay(const memplan_plan *plan, uint64_t size, uint64_t alignment,
                              uint64_t step_a, uint64_t step_b);
uint64_t memplan_backward_step(uint64_t layers, uint64_t layer);
bool memplan_plan_is_graph(const memplan_plan *plan);
memplan_order memplan_plan_order(const memplan_plan *plan);
size_t memplan_plan_op_count(const memplan_plan *plan);
memplan_indexes memplan_plan_sequence(const memplan_plan *plan);
size_t memplan_plan_find_op(const memplan_plan *plan, const char *id);
const char *memplan_plan_op_id(const memplan_plan *plan, size_t op);
memplan_indexes memplan_plan_inputs(const memplan_plan *plan, size_t op);
memplan_indexes memplan_plan_outputs(const memplan_plan *plan, size_t op);
memplan_indexes memplan_plan_workspaces(const memplan_plan *plan, size_t op);
memplan_indexes memplan_plan_predecessors(const memplan_plan *plan, size_t op);
memplan_indexes memplan_plan_last_ops(const memplan_plan *plan, size_t index);
size_t memplan_plan_references(const memplan_plan *plan, size_t index);
size_t memplan_plan_base(const memplan_plan *plan, size_t index);
size_t memplan_plan_heir(const memplan_plan *plan, size_t index);
memplan_region *memplan_reserve(memplan_connection *connection, const memplan_plan *plan,
                                const char *name, const memplan_options *options,
                                memplan_error **error);
memplan_region *memplan_attach(memplan_connection *connection, const char *name,
                               const memplan_options *options, memplan_error **error);
memplan_region *memplan_get_or_create(memplan_connection *connection, const memplan_plan *plan,
                                      const char *name, const memplan_options *options,
                                      memplan_error **error);
bool memplan_publish(memplan_region *region, memplan_error **error);
bool memplan_region_is_published(const memplan_region *region);
bool memplan_copy_on_write(memplan_region *region, memplan_error **error);
bool memplan_release(memplan_region *region, memplan_error **error);
bool memplan_remove(memplan_connection *connection, const char *name, memplan_error **error);
const memplan_plan *memplan_region_plan(const memplan_region *region);
void *memplan_region_data(const memplan_region *region);
uint64_t memplan_region_size(const memplan_region *region);
void *memplan_region_at(const memplan_region *region, size_t index);
void *memplan_region_find(const memplan_region *region, const char *id);
memplan_request *memplan_request_reserve(memplan_connection *connection, const memplan_plan *plan,
                                         const char *name, const memplan_options *options,
                                         memplan_error **error);
memplan_request *memplan_request_attach(memplan_connection *connection, const char *name,
                                        const memplan_options *options, memplan_error **error);
memplan_request *memplan_request_get_or_create(memplan_connection *connection,
                                               const memplan_plan *plan, const char *name,
                                               const memplan_options *options,
                                               memplan_error **error);
int memplan_request_descriptor(const memplan_request *request);
bool memplan_request_ready(memplan_request *request);
memplan_region *memplan_request_finish(memplan_request *request, memplan_error **error);
void memplan_request_cancel(memplan_request *request);
memplan_buffer *memplan_buffer_at(memplan_region *region, size_t index, memplan_error **error);
memplan_buffer *memplan_buffer_find(memplan_region *region, const char *id, memplan_error **error);
memplan_buffer *memplan_buffer_wrap(void *data, size_t size, memplan_error **error);
memplan_buffer *memplan_buffer_view(const memplan_buffer *buffer, uint64_t offset, uint64_t size,
                                    memplan_error **error);
void memplan_buffer_free(memplan_buffer *buffer);
uint64_t memplan_buffer_size(const memplan_buffer *buffer);
bool memplan_buffer_is_read_only(const memplan_buffer *buffer);
bool memplan_buffer_belongs_to(const memplan_buffer *buffer, const memplan_connection *connection);
bool memplan_buffer_fill(memplan_buffer *buffer, uint8_t byte, memplan_error **error);
void *memplan_buffer_lock(memplan_buffer *buffer, memplan_error **error);
bool memplan_buffer_unlock(memplan_buffer *buffer, memplan_error **error);
memplan_participant *memplan_join(memplan_region *region, memplan_error **error);
bool memplan_leave(memplan_participant *participant, memplan_error **error);
bool memplan_reset_runs(memplan_region *region, memplan_error **error);
void memplan_set_checking(memplan_participant *participant, bool checking);
uint64_t memplan_next_run(const memplan_participant *participant);
bool memplan_start_run(memplan_participant *participant, uint64_t run, memplan_error **error);
bool memplan_await_run(memplan_participant *participant, uint64_t run, uint64_t timeout_ms,
                       memplan_error **error);
bool memplan_begin_op(memplan_participant *participant, uint64_t run, size_t op,
                      uint64_t timeout_ms, memplan_error **error);
bool memplan_end_op(memplan_participant *participant, size_t op, memplan_death_fn *on_death,
                    void *context, memplan_error **error);
memplan_table *memplan_status(memplan_connection *connection, memplan_error **error);
memplan_table *memplan_list_regions(memplan_connection *connection, memplan_error **error);
memplan_table *memplan_list_holds(memplan_connection *connection, memplan_error **error);
memplan_table *memplan_list_clients(memplan_connection *connection, memplan_error **error);
void memplan_table_free(memplan_table *table);
size_t memplan_table_rows(const memplan_table *table);
uint64_t memplan_table_number(const memplan_table *table, size_t row, const char *column);
const char *memplan_table_text(const memplan_table *table, size_t row, const char *column);
bool memplan_trim(memplan_connection *connection, uint64_t *bytes, memplan_error **error);
bool memplan_evict(memplan_connection *connection, uint64_t pid, uint64_t *clients,
                   memplan_error **error);

#ifdef __cplusplus
}
#endif
