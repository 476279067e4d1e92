#include "client/ctl/formats/plan_report.h"

#include "client/ctl/base/message.h"
#include "client/ctl/base/number.h"

bool has_own_bytes(const memplan_plan *plan, size_t index)
{
    return memplan_plan_base(plan, index) == index &&
           memplan_plan_offset(plan, index) != MEMPLAN_NONE;
}

const char *pool_name_of(const memplan_plan *plan, size_t index)
{
    size_t pool = memplan_plan_pool_of(plan, index);
    return pool == MEMPLAN_NO_INDEX ? NULL : memplan_plan_pool_name(plan, pool);
}

void print_label(FILE *stream, const char *label)
{
    fprintf(stream, "%-15s", label);
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100 * (double)part / (double)whole : 0;
}

/* Alignment and pins can make a plan larger than the sum of its sizes. */
static void print_saving(FILE *stream, const memplan_plan *plan)
{
    uint64_t total = 0, peak = memplan_plan_peak(plan);
    for (size_t i = 0; i < memplan_plan_buffer_count(plan); i++)
        total += has_own_bytes(plan, i) ? memplan_plan_size(plan, i) : 0;
    uint64_t saving = total > peak ? total - peak : 0;
    print_label(stream, "no reuse");
    fprintf(stream, "%s\n", format_bytes(total).text);
    print_label(stream, "saving");
    fprintf(stream, "%s, %.1f%%\n", format_bytes(saving).text, percent(saving, total));
}

static void print_pool(FILE *stream, const memplan_plan *plan, size_t pool)
{
    uint64_t peak = memplan_plan_pool_peak(plan, pool);
    uint64_t capacity = memplan_plan_pool_capacity(plan, pool);
    print_label(stream, "pool");
    print_escaped(stream, memplan_plan_pool_name(plan, pool));
    fprintf(stream, ": peak %s", format_bytes(peak).text);
    if (capacity != MEMPLAN_NONE)
        fprintf(stream, " of %s", format_count(capacity).text);
    fprintf(stream, ", traffic %s\n", format_count(memplan_plan_pool_traffic(plan, pool)).text);
}

static void print_pools(FILE *stream, const memplan_plan *plan)
{
    uint64_t spill = memplan_plan_spill(plan), bound = memplan_plan_spill_bound(plan);
    for (size_t pool = 0; pool < memplan_plan_pool_count(plan); pool++)
        print_pool(stream, plan, pool);
    print_label(stream, "spill");
    fprintf(stream, "%s, %.1f%% of the traffic%s\n", format_bytes(spill).text,
            percent(spill, spill + memplan_plan_pool_traffic(plan, 0)),
            spill == bound ? ", optimal" : "");
    print_label(stream, "spill bound");
    fprintf(stream, "%s\n", format_bytes(bound).text);
}

/* An offline plan is judged with the overlaps that it has, and others may do with fewer bytes. */
static bool has_fixed_overlaps(const memplan_plan *plan, const struct element_list *elements)
{
    return elements->kernels && !memplan_plan_is_graph(plan);
}

static bool is_optimal(const memplan_plan *plan, const struct element_list *elements)
{
    return memplan_plan_is_optimal(plan) && !has_fixed_overlaps(plan, elements);
}

static const char *scope_of_bound(const memplan_plan *plan, const struct element_list *elements)
{
    if (memplan_plan_pool_count(plan) > 1)
        return ", for this choice of pools";
    return has_fixed_overlaps(plan, elements) ? ", for this choice of overlaps" : "";
}

void print_plan_summary(FILE *stream, const memplan_plan *plan, const struct element_list *elements)
{
    uint64_t peak = memplan_plan_peak(plan), bound = memplan_plan_bound(plan);
    print_label(stream, "buffers");
    fprintf(stream, "%s\n", format_count(memplan_plan_buffer_count(plan)).text);
    if (memplan_plan_is_graph(plan)) {
        print_label(stream, "ops");
        fprintf(stream, "%s\n", format_count(memplan_plan_op_count(plan)).text);
    }
    print_label(stream, "strategy");
    print_escaped(stream, memplan_plan_strategy(plan));
    fputc('\n', stream);
    print_label(stream, "peak");
    fprintf(stream, "%s%s\n", format_bytes(peak).text,
            is_optimal(plan, elements) ? ", optimal" : "");
    print_label(stream, "bound");
    fprintf(stream, "%s%s\n", format_bytes(bound).text, scope_of_bound(plan, elements));
    /* Pools are fullest at different steps, so their sum is above the bound without any waste. */
    if (memplan_plan_pool_count(plan) == 0) {
        print_label(stream, "fragmentation");
        fprintf(stream, "%s, %.2f%% of the peak\n", format_bytes(peak - bound).text,
                percent(peak - bound, peak));
    }
    print_saving(stream, plan);
    if (memplan_plan_pool_count(plan) > 0)
        print_pools(stream, plan);
    if (elements->kernels) {
        print_label(stream, "safe only with");
        fprintf(stream, "%s\n", elements->kernels);
    }
}

static void json_ops(struct json *json, const char *key, const memplan_plan *plan,
                     memplan_indexes ops)
{
    json_key(json, key);
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < ops.count; i++)
        json_item(json, memplan_plan_op_id(plan, ops.items[i]));
    yajl_gen_array_close(json->generator);
}

static void json_pools(struct json *json, const memplan_plan *plan)
{
    json_key(json, "pools");
    yajl_gen_array_open(json->generator);
    for (size_t pool = 0; pool < memplan_plan_pool_count(plan); pool++) {
        yajl_gen_map_open(json->generator);
        json_text(json, "name", memplan_plan_pool_name(plan, pool));
        json_number(json, "capacity", memplan_plan_pool_capacity(plan, pool));
        json_number(json, "peak", memplan_plan_pool_peak(plan, pool));
        json_number(json, "traffic", memplan_plan_pool_traffic(plan, pool));
        yajl_gen_map_close(json->generator);
    }
    yajl_gen_array_close(json->generator);
    json_number(json, "spill", memplan_plan_spill(plan));
    json_number(json, "spill_bound", memplan_plan_spill_bound(plan));
}

static void json_elements(struct json *json, struct elements elements)
{
    if (elements.label)
        json_text(json, "label", elements.label);
    if (elements.type)
        json_text(json, "type", elements.type);
    if (!elements.shape)
        return;
    json_key(json, "shape");
    yajl_gen_array_open(json->generator);
    for (size_t axis = 0; axis < elements.rank; axis++)
        yajl_gen_integer(json->generator, (long long)elements.shape[axis]);
    yajl_gen_array_close(json->generator);
}

void json_plan(struct json *json, const memplan_plan *plan, const struct element_list *elements)
{
    json_number(json, "peak", memplan_plan_peak(plan));
    json_number(json, "bound", memplan_plan_bound(plan));
    json_flag(json, "optimal", is_optimal(plan, elements));
    json_text(json, "strategy", memplan_plan_strategy(plan));
    if (elements->kernels)
        json_text(json, "kernels", elements->kernels);
    bool is_pooled = memplan_plan_pool_count(plan) > 0;
    if (is_pooled)
        json_pools(json, plan);
    if (memplan_plan_is_graph(plan))
        json_ops(json, "order", plan, memplan_plan_sequence(plan));
    json_key(json, "buffers");
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < memplan_plan_buffer_count(plan); i++) {
        yajl_gen_map_open(json->generator);
        json_text(json, "id", memplan_plan_id(plan, i));
        json_number(json, "size", memplan_plan_size(plan, i));
        if (is_pooled)
            json_text(json, "pool", pool_name_of(plan, i));
        json_number(json, "offset", memplan_plan_offset(plan, i));
        json_number(json, "lower", memplan_plan_lower(plan, i));
        json_number(json, "upper", memplan_plan_upper(plan, i));
        if (memplan_plan_is_graph(plan)) {
            json_ops(json, "last_ops", plan, memplan_plan_last_ops(plan, i));
            json_number(json, "references", memplan_plan_references(plan, i));
        }
        json_elements(json, elements_of(elements, i));
        yajl_gen_map_close(json->generator);
    }
    yajl_gen_array_close(json->generator);
}
