/* What release 0.2 added to memplan.h. It must compile with every later one, as C and as C++. */
#include <memplan.h>

#include <assert.h>

static_assert(MEMPLAN_MAX_POOLS >= 16, "MEMPLAN_MAX_POOLS");
static_assert(MEMPLAN_VERSION_AT_LEAST(0, 2), "MEMPLAN_VERSION_AT_LEAST");

#ifdef __cplusplus
extern "C" {
#endif

typedef struct memplan_share memplan_share;

memplan_connection *memplan_connect_rescue(const char *socket_path, memplan_error **error);
memplan_connection *memplan_connect_within(const char *socket_path, uint64_t milliseconds,
                                           memplan_error **error);
void memplan_problem_add_window(memplan_problem *problem, size_t index, uint64_t lower,
                                uint64_t upper, uint64_t from, uint64_t to);
void memplan_problem_add_overlap(memplan_problem *problem, size_t op, const char *output,
                                 const char *input, uint64_t lead);
void memplan_problem_set_op_type(memplan_problem *problem, size_t op, const char *type);
void memplan_problem_set_element_size(memplan_problem *problem, size_t index, uint64_t bytes);
void memplan_problem_set_workspace_element_size(memplan_problem *problem, size_t op,
                                                uint64_t bytes);
void memplan_options_set_patient(memplan_options *options, bool patient);
void memplan_options_set_identity(memplan_options *options, uint64_t identity);
size_t memplan_plan_save(const memplan_plan *plan, void *bytes, size_t capacity,
                         memplan_error **error);
memplan_plan *memplan_plan_load(const void *bytes, size_t size, memplan_error **error);
memplan_plan *memplan_verify_offsets(memplan_connection *connection, const memplan_problem *problem,
                                     const uint64_t *offsets, size_t count,
                                     memplan_indexes sequence, const memplan_options *options,
                                     memplan_error **error);
size_t memplan_problem_add_pool(memplan_problem *problem, const char *name, uint64_t capacity);
void memplan_problem_set_pool(memplan_problem *problem, size_t index, const char *pool);
void memplan_problem_set_accesses(memplan_problem *problem, size_t index, uint64_t accesses);
memplan_plan *memplan_verify_pools(memplan_connection *connection, const memplan_problem *problem,
                                   const size_t *pools, const uint64_t *offsets, size_t count,
                                   memplan_indexes sequence, const memplan_options *options,
                                   memplan_error **error);
size_t memplan_plan_pool_count(const memplan_plan *plan);
const char *memplan_plan_pool_name(const memplan_plan *plan, size_t pool);
uint64_t memplan_plan_pool_capacity(const memplan_plan *plan, size_t pool);
uint64_t memplan_plan_pool_peak(const memplan_plan *plan, size_t pool);
uint64_t memplan_plan_pool_traffic(const memplan_plan *plan, size_t pool);
size_t memplan_plan_pool_of(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_accesses(const memplan_plan *plan, size_t index);
uint64_t memplan_plan_spill(const memplan_plan *plan);
uint64_t memplan_plan_spill_bound(const memplan_plan *plan);
bool memplan_release_promptly(memplan_region *region, memplan_error **error);
bool memplan_remove_if(memplan_connection *connection, const char *name, uint64_t identity,
                       memplan_error **error);
uint64_t memplan_region_identity(const memplan_region *region);
memplan_share *memplan_share_content(memplan_connection *connection, void *bytes, size_t size,
                                     const char *label, const memplan_options *options,
                                     memplan_error **error);
uint64_t memplan_share_size(const memplan_share *share);
bool memplan_unshare(memplan_share *share, memplan_error **error);
bool memplan_unshare_discard(memplan_share *share, memplan_error **error);

#ifdef __cplusplus
}
#endif
