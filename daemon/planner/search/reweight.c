#include "daemon/planner/search/reweight.h"

#include "daemon/planner/placers/skyline.h"
#include "daemon/planner/shared/random.h"
#include "daemon/planner/shared/range_max.h"
#include "proto/array.h"

static const double weight_kept = 0.98; /* of what exceeds 1, in each pass */
static const double head_start = 10;    /* lets a section with no weight yet catch up quickly */
/* Sums of weights must keep the precision to tell short buffers apart. */
static const double heaviest = 1e9;

struct reweight {
    const struct planning *planning;
    struct skyline *skyline;
    struct random random;
    double *weight, *weight_before; /* per section */
    uint64_t *excess;               /* a range_max tree */
    double *priorities;             /* per buffer */
    uint64_t *offsets;
};

struct reweight *reweight_new(const struct planning *planning, uint64_t seed)
{
    size_t sections = planning->sections.count, count = planning->problem->count;
    struct reweight *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    *self = (struct reweight){
        .planning = planning,
        .skyline = skyline_new(planning),
        .random = {seed},
        .weight = mp_new_array(sections, sizeof *self->weight),
        .weight_before = mp_new_array(sections + 1, sizeof *self->weight_before),
        .excess = mp_new_array(2 * sections, sizeof *self->excess),
        .priorities = mp_new_array(count, sizeof *self->priorities),
        .offsets = mp_new_array(count, sizeof *self->offsets),
    };
    if (!self->skyline || !self->weight || !self->weight_before || !self->excess ||
        !self->priorities || !self->offsets) {
        reweight_free(self);
        return NULL;
    }
    for (size_t s = 0; s < sections; s++)
        self->weight[s] = 1;
    memcpy(self->offsets, planning->best, count * sizeof *self->offsets);
    return self;
}

void reweight_free(struct reweight *self)
{
    if (!self)
        return;
    skyline_free(self->skyline);
    free(self->weight);
    free(self->weight_before);
    free(self->excess);
    free(self->priorities);
    free(self->offsets);
    free(self);
}

/* Finds how far each section of the last pass went over the target, and returns the most. */
static uint64_t measure_excess(struct reweight *self, uint64_t target)
{
    const struct mp_problem *problem = self->planning->problem;
    const struct sections *sections = &self->planning->sections;
    memset(self->excess, 0, 2 * sections->count * sizeof *self->excess);
    uint64_t worst = 1;
    for (size_t i = 0; i < problem->count; i++) {
        uint64_t top = self->offsets[i] + problem->buffers[i].size;
        if (top > target && has_pieces(sections, i)) {
            range_max_raise(self->excess, sections->count, whole_span(sections, i), top - target);
            worst = larger(worst, top - target);
        }
    }
    range_max_finish(self->excess, sections->count);
    return worst;
}

static void update_weights(struct reweight *self, uint64_t target)
{
    size_t count = self->planning->sections.count;
    double worst = (double)measure_excess(self, target);
    for (size_t s = 0; s < count; s++) {
        double share = (double)self->excess[count + s] / worst, weight = self->weight[s];
        weight = 1 + (weight - 1) * weight_kept +
                 random_uniform(&self->random) * (weight + head_start) * share * share;
        self->weight[s] = weight < heaviest ? weight : heaviest;
        self->weight_before[s + 1] = self->weight_before[s] + self->weight[s];
    }
}

const uint64_t *reweight_pass(struct reweight *self, uint64_t target)
{
    const struct sections *sections = &self->planning->sections;
    update_weights(self, target);
    for (size_t i = 0; i < self->planning->problem->count; i++) {
        if (has_pieces(sections, i)) {
            struct piece span = whole_span(sections, i);
            self->priorities[i] = self->weight_before[span.end] - self->weight_before[span.first];
        }
    }
    struct mp_error stopped;
    return skyline_pass(self->skyline, self->priorities, self->offsets, &stopped) ? self->offsets
                                                                                  : NULL;
}
