/* What a ggml graph needs of a plan: its tensors, what each lies in, and when each is live. */
#pragma once

#include "client/ggml/kernels.h"

#include <memplan.h>

struct entry {
    struct ggml_tensor *tensor;
    struct entry *base; /* the outermost tensor that it lies in, or itself */
    size_t offset;      /* within the base */
    size_t size;
    size_t index; /* as a buffer of the plan; MEMPLAN_NO_INDEX if its bytes are the caller's */
    size_t step;  /* of the node that makes it, counted from 1; 0 if none does */
    size_t reads;
    bool is_viewed;
    /* A base's three cover all that lies in it. */
    size_t last_step;
    bool from_start, to_end;
    /* The sources whose bytes it may take over, or NULL. */
    const struct entry *overwrites[OVERWRITABLE_SOURCES];
};

struct survey {
    struct ggml_tensor **nodes;
    struct entry *entries; /* each comes after what it lies in */
    size_t count, planned_count, node_count;
    struct entry **slots; /* a hash table by tensor */
    unsigned slot_bits;
};

/* Takes time linear in the nodes. Clear the survey even if this fails. */
bool survey_take(struct survey *survey, struct ggml_cgraph *graph, memplan_error **error);
void survey_clear(struct survey *survey);
/* For a node of the graph, or a source of one. */
struct entry *survey_find(const struct survey *survey, const struct ggml_tensor *tensor);
/* What the CPU backend wants of a tensor's address. */
size_t survey_alignment(void);

static inline bool is_planned(const struct entry *entry)
{
    return entry->index != MEMPLAN_NO_INDEX;
}
