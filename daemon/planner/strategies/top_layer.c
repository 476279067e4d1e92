#include "daemon/planner/strategies/top_layer.h"

#include "daemon/planner/placers/skyline.h"
#include "daemon/planner/shared/random.h"
#include "daemon/planner/shared/range_max.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"

#include <string.h>

enum {
    /* A layer is about 1/this of the buffers. */
    THINNEST = 8,
    THICKEST = 4,
    SAMPLE_STRIDE = 61,
    PASSES = 12,
    SQUARINGS = 6, /* a section weighs its fullness to the 64th power */
};

/* The buffers from some offset up, as a problem whose sections change only where they do. */
struct layer {
    struct planning *whole;
    struct mp_problem problem;
    struct planning part; /* only what a skyline reads */
    uint32_t *origins;    /* per buffer: its index in the whole */
    uint64_t *floors;     /* per section: the top of the buffers below the layer */
    double *weights;      /* per section */
};

static void layer_clear(struct layer *layer)
{
    planning_clear(&layer->part);
    mp_problem_clear(&layer->problem);
    free(layer->origins);
    free(layer->floors);
    free(layer->weights);
}

/* The offset above which 1/share of a sample of the buffers lies. */
static bool find_level(const struct planning *whole, size_t share, uint64_t *level)
{
    size_t count = (whole->problem->count + SAMPLE_STRIDE - 1) / SAMPLE_STRIDE;
    MP_AUTO_FREE struct sort_item *items = mp_new_array(2 * count, sizeof *items);
    if (!items)
        return false;
    for (size_t k = 0; k < count; k++)
        items[k].key = whole->best[k * SAMPLE_STRIDE];
    sort_items(items, count);
    *level = items[count - 1 - count / share].key;
    return true;
}

static bool is_above(const struct planning *whole, size_t buffer, uint64_t level)
{
    return whole->best[buffer] > level && has_pieces(&whole->sections, buffer);
}

static bool allocate(struct layer *layer, uint64_t level)
{
    const struct planning *whole = layer->whole;
    size_t count = 0;
    for (size_t i = 0; i < whole->problem->count; i++)
        count += is_above(whole, i, level);
    size_t most_sections = 2 * count + 1;
    struct sections *sections = &layer->part.sections;
    layer->part = (struct planning){.problem = &layer->problem,
                                    .options = whole->options,
                                    .trial = mp_new_array(count, sizeof *whole->trial),
                                    .peak = whole->peak,
                                    .deadline_ms = whole->deadline_ms};
    sections->common_alignment = whole->sections.common_alignment;
    sections->load = mp_new_array(most_sections, sizeof *sections->load);
    sections->pieces = mp_new_array(count, sizeof *sections->pieces);
    sections->first_piece = mp_new_array(count + 1, sizeof *sections->first_piece);
    layer->problem.buffers = mp_new_array(count, sizeof *layer->problem.buffers);
    layer->origins = mp_new_array(count, sizeof *layer->origins);
    layer->floors = mp_new_array(most_sections, sizeof *layer->floors);
    layer->weights = mp_new_array(most_sections, sizeof *layer->weights);
    return layer->part.trial && sections->load && sections->pieces && sections->first_piece &&
           layer->problem.buffers && layer->origins && layer->floors && layer->weights;
}

static double weight_of(uint64_t height, uint64_t bound)
{
    double weight = (double)smaller(height, bound) / (double)bound;
    for (int k = 0; k < SQUARINGS; k++)
        weight *= weight;
    return weight;
}

/* Each of the whole's sections has a floor and a change of load. `merged` marks where a buffer of
 * the layer starts or ends, and becomes the layer's section there. */
static void merge_sections(struct layer *layer, const uint64_t *floors, const uint64_t *changes,
                           uint32_t *merged)
{
    struct sections *sections = &layer->part.sections;
    size_t count = layer->whole->sections.count;
    uint64_t load = 0;
    uint32_t at = 0;
    for (size_t s = 0; s < count; s++) {
        at += s > 0 && merged[s];
        merged[s] = at;
        load += changes[s];
        sections->load[at] = load;
        layer->floors[at] = larger(layer->floors[at], floors[s]);
        layer->weights[at] += weight_of(floors[s] + load, layer->whole->proved);
    }
    sections->count = merged[count] = at + 1;
    for (size_t k = 0; k < sections->piece_count; k++)
        sections->pieces[k] =
            (struct piece){merged[sections->pieces[k].first], merged[sections->pieces[k].end]};
}

static bool cut_layer(struct layer *layer, size_t share)
{
    const struct planning *whole = layer->whole;
    size_t count = whole->sections.count;
    MP_AUTO_FREE uint64_t *tops = mp_new_array(2 * count, sizeof *tops);
    MP_AUTO_FREE uint64_t *changes = mp_new_array(count + 1, sizeof *changes);
    MP_AUTO_FREE uint32_t *merged = mp_new_array(count + 1, sizeof *merged);
    uint64_t level;
    if (!tops || !changes || !merged || !find_level(whole, share, &level) ||
        !allocate(layer, level))
        return false;

    struct sections *sections = &layer->part.sections;
    for (uint32_t i = 0; i < whole->problem->count; i++) {
        if (!has_pieces(&whole->sections, i))
            continue;
        const struct mp_buffer *buffer = &whole->problem->buffers[i];
        struct piece span = whole_span(&whole->sections, i);
        if (!is_above(whole, i, level)) {
            range_max_raise(tops, count, span, whole->best[i] + buffer->size);
            continue;
        }
        size_t k = layer->problem.count++;
        layer->problem.buffers[k] = *buffer;
        layer->origins[k] = i;
        sections->pieces[k] = span;
        sections->first_piece[k + 1] = (uint32_t)++sections->piece_count;
        changes[span.first] += buffer->size;
        changes[span.end] -= buffer->size;
        merged[span.first] = merged[span.end] = 1;
    }
    range_max_finish(tops, count);
    merge_sections(layer, tops + count, changes, merged);
    return true;
}

/* No placement of the layer ends lower in this section. */
static uint64_t least_top(const struct layer *layer, size_t section)
{
    return layer->floors[section] + layer->part.sections.load[section];
}

static bool may_reach(const struct layer *layer, uint64_t goal)
{
    for (size_t s = 0; s < layer->part.sections.count; s++)
        if (least_top(layer, s) > goal)
            return false;
    return true;
}

/* Within a few percent, without libm: a double's bits are nearly its logarithm. */
static double fourth_root(double number)
{
    static const uint64_t bits_of_one = UINT64_C(0x3ff) << 52;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = bits_of_one + (bits - bits_of_one) / 4;
    memcpy(&number, &bits, sizeof bits);
    return number;
}

/* Sections gain weight if they lie under a buffer that is too high, and have little to spare. */
static void blame_sections(struct layer *layer, uint64_t goal, uint64_t *excess,
                           struct random *random)
{
    const struct sections *sections = &layer->part.sections;
    uint64_t bound = layer->whole->proved;
    memset(excess, 0, 2 * sections->count * sizeof *excess);
    for (size_t k = 0; k < layer->problem.count; k++) {
        uint64_t top = layer->part.trial[k] + layer->problem.buffers[k].size;
        if (top > goal)
            range_max_raise(excess, sections->count, sections->pieces[k], top - bound);
    }
    range_max_finish(excess, sections->count);
    for (size_t s = 0; s < sections->count; s++)
        if (excess[sections->count + s] > (bound - smaller(bound, least_top(layer, s))) / 2)
            layer->weights[s] *= 1 + 2 * random_uniform(random);
}

static void offer_layer(const struct layer *layer)
{
    struct planning *whole = layer->whole;
    if (planning_peak_of(&layer->part, layer->part.trial) >= whole->peak)
        return;
    memcpy(whole->trial, whole->best, whole->problem->count * sizeof *whole->trial);
    for (size_t k = 0; k < layer->problem.count; k++)
        whole->trial[layer->origins[k]] = layer->part.trial[k];
    planning_offer(whole, "auto");
}

static bool run_passes(struct layer *layer, struct skyline *skyline, uint64_t goal,
                       struct mp_error *error)
{
    const struct sections *sections = &layer->part.sections;
    MP_AUTO_FREE double *priorities = mp_new_array(layer->problem.count, sizeof *priorities);
    MP_AUTO_FREE double *before = mp_new_array(sections->count + 1, sizeof *before);
    MP_AUTO_FREE uint64_t *excess = mp_new_array(2 * sections->count, sizeof *excess);
    if (!skyline || !priorities || !before || !excess)
        return mp_fail_allocation(error);
    skyline_set_floors(skyline, layer->floors);

    struct random random = {0};
    for (int pass = 0; pass < PASSES && layer->whole->peak > goal; pass++) {
        for (size_t s = 0; s < sections->count; s++)
            before[s + 1] = before[s] + layer->weights[s];
        for (size_t k = 0; k < layer->problem.count; k++)
            priorities[k] = (before[sections->pieces[k].end] - before[sections->pieces[k].first]) *
                            (pass % 2 ? 1 : fourth_root((double)layer->problem.buffers[k].size));
        if (!skyline_pass(skyline, priorities, layer->part.trial, error))
            return false;
        offer_layer(layer);
        blame_sections(layer, goal, excess, &random);
    }
    return true;
}

bool plan_top_layer(struct planning *planning, uint64_t goal, struct mp_error *error)
{
    bool going = true, is_wanted = planning->peak > goal && planning->pin_count == 0;
    for (size_t share = THINNEST; going && is_wanted && share >= THICKEST; share /= 2) {
        struct layer layer = {planning};
        going = cut_layer(&layer, share) || mp_fail_allocation(error);
        if (going && may_reach(&layer, goal)) {
            struct skyline *skyline = skyline_new(&layer.part);
            going = run_passes(&layer, skyline, goal, error);
            skyline_free(skyline);
            is_wanted = false;
        }
        layer_clear(&layer);
    }
    return going;
}
