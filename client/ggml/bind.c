/* Points a graph's tensors into a region, and takes the pointers out again. */
#include "client/ggml/fail.h"
#include "client/ggml/match.h"
#include "client/ggml/memplan-ggml.h"

#include <ggml-backend.h>
#include <stdlib.h>

/* A tensor that was changed, and the data to give back to it. It had no buffer. */
struct change {
    struct ggml_tensor *tensor;
    void *data;
};

struct memplan_ggml_binding {
    memplan_buffer *lock; /* keeps the region from being released under the tensors */
    ggml_backend_buffer_t buffer;
    size_t count;
    struct change changes[];
};

static bool check_externals(const struct survey *survey, memplan_error **error)
{
    for (size_t i = 0; i < survey->count; i++) {
        const struct entry *entry = &survey->entries[i];
        if (!is_planned(entry) && entry->base == entry && entry->size && !entry->tensor->data)
            return FAIL(error, MEMPLAN_INVALID,
                        "ggml tensor \"%s\" has a buffer but no data; allocate it before binding",
                        entry->tensor->name);
    }
    return true;
}

static bool open_region(memplan_ggml_binding *binding, memplan_region *region,
                        memplan_error **error)
{
    if (memplan_region_is_published(region))
        return FAIL(error, MEMPLAN_DENIED,
                    "a published region is read-only; reserve another for the ggml graph");
    binding->lock = memplan_buffer_at(region, 0, error);
    if (!memplan_buffer_lock(binding->lock, error))
        return false;
    binding->buffer =
        ggml_backend_cpu_buffer_from_ptr(memplan_region_data(region), memplan_region_size(region));
    if (!binding->buffer)
        return FAIL_ALLOCATION(error);
    ggml_backend_buffer_set_usage(binding->buffer, GGML_BACKEND_BUFFER_USAGE_COMPUTE);
    return true;
}

static enum ggml_status point_view(struct ggml_tensor *view)
{
    const struct ggml_tensor *viewed = view->view_src;
    if (viewed->buffer && viewed->data)
        return ggml_backend_view_init(view);
    /* A tensor in a context's own memory has no buffer. */
    view->data = viewed->data ? (char *)viewed->data + view->view_offs : NULL;
    return GGML_STATUS_SUCCESS;
}

static enum ggml_status point_tensor(struct ggml_tensor *tensor, ggml_backend_buffer_t buffer,
                                     void *address)
{
    if (ggml_backend_buffer_get_size(buffer) > 0)
        return ggml_backend_tensor_alloc(buffer, tensor, address);
    /* Every tensor is empty, and ggml would abort at any address in a buffer of no bytes. */
    tensor->buffer = buffer;
    tensor->data = address;
    return GGML_STATUS_SUCCESS;
}

static bool point(memplan_ggml_binding *binding, const struct entry *entry,
                  const memplan_region *region, memplan_error **error)
{
    struct ggml_tensor *tensor = entry->tensor;
    if (!is_planned(entry) && (!tensor->view_src || tensor->buffer))
        return true;
    /* A view that was made during an earlier turn still points there. */
    binding->changes[binding->count++] =
        (struct change){tensor, is_planned(entry) ? NULL : tensor->data};
    tensor->buffer = NULL;
    enum ggml_status status =
        tensor->view_src
            ? point_view(tensor)
            : point_tensor(tensor, binding->buffer, memplan_region_at(region, entry->base->index));
    return status == GGML_STATUS_SUCCESS ||
           FAIL(error, MEMPLAN_INVALID, "ggml could not set up tensor \"%s\": %s", tensor->name,
                ggml_status_to_string(status));
}

static bool check(struct survey *survey, struct ggml_cgraph *graph, const memplan_region *region,
                  memplan_error **error)
{
    if (!region)
        return FAIL(error, MEMPLAN_INVALID, "the region is NULL");
    return survey_take(survey, graph, error) &&
           match_plan(survey, memplan_region_plan(region), error) && check_externals(survey, error);
}

memplan_ggml_binding *memplan_ggml_bind(struct ggml_cgraph *graph, memplan_region *region,
                                        memplan_error **error)
{
    __attribute__((cleanup(survey_clear))) struct survey survey = {0};
    if (!check(&survey, graph, region, error))
        return NULL;
    memplan_ggml_binding *binding =
        calloc(1, sizeof *binding + survey.count * sizeof *binding->changes);
    bool bound = binding ? open_region(binding, region, error) : FAIL_ALLOCATION(error);
    for (size_t i = 0; bound && i < survey.count; i++)
        bound = point(binding, &survey.entries[i], region, error);
    if (bound)
        return binding;
    memplan_ggml_unbind(binding);
    return NULL;
}

void memplan_ggml_unbind(memplan_ggml_binding *binding)
{
    if (!binding)
        return;
    for (size_t i = 0; i < binding->count; i++) {
        binding->changes[i].tensor->data = binding->changes[i].data;
        binding->changes[i].tensor->buffer = NULL;
    }
    ggml_backend_buffer_free(binding->buffer);
    memplan_buffer_free(binding->lock);
    free(binding);
}
