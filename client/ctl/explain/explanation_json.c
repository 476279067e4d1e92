#include "client/ctl/explain/explanation_json.h"

#include "client/ctl/explain/census.h"
#include "client/ctl/report/sorted.h"

#include <sys/param.h>

/* Steps may be timestamps, and steps times buffers is quadratic, so the output has limits. */
enum {
    MAX_REPEATED_STEPS = 100000,
    MAX_IDS = 10000000
};

struct listing {
    bool repeats;    /* each step of a run has an entry of its own */
    size_t most_ids; /* in one entry */
};

static uint32_t column_of(const struct picture *picture, const struct full_steps *steps)
{
    return (uint32_t)count_below(picture->steps, picture->column_count, steps->lower + 1) - 1;
}

static struct listing choose_listing(const struct explanation *explanation, struct census *census)
{
    double ids = 0, repeated_ids = 0;
    for (size_t i = 0; i < explanation->count; i++) {
        const struct full_steps *steps = &explanation->steps[i];
        census_move_to(census, column_of(census->picture, steps));
        ids += (double)census->count;
        repeated_ids += (double)census->count * (double)(steps->upper - steps->lower);
    }
    census_rewind(census);
    return (struct listing){
        .repeats = explanation->step_count - explanation->count <= MAX_REPEATED_STEPS &&
                   repeated_ids <= MAX_IDS,
        .most_ids = ids <= MAX_IDS ? SIZE_MAX : MAX(MAX_IDS / MAX(explanation->count, 1), 1)};
}

static void json_step(struct json *json, struct full_steps steps, const struct census *census,
                      size_t most_ids)
{
    const struct picture *picture = census->picture;
    bool is_label = !steps.type && steps.op && !memplan_plan_is_graph(picture->plan);
    yajl_gen_map_open(json->generator);
    json_number(json, "step", steps.lower);
    if (steps.upper - steps.lower > 1)
        json_number(json, "last_step", steps.upper - 1);
    json_text(json, "op", steps.op);
    json_text(json, "type", is_label ? steps.op : steps.type);
    json_number(json, "bytes", steps.bytes);
    json_key(json, "buffers");
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < MIN(census->count, most_ids); i++)
        json_item(json, picture->buffers[census_owner(census, i)].id);
    yajl_gen_array_close(json->generator);
    if (census->count > most_ids)
        json_number(json, "more_buffers", census->count - most_ids);
    yajl_gen_map_close(json->generator);
}

static bool json_steps(struct json *json, const struct explanation *explanation,
                       const struct picture *picture)
{
    AUTO_CENSUS census;
    if (!census_init(&census, picture))
        return false;
    struct listing listing = choose_listing(explanation, &census);
    json_key(json, "steps");
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < explanation->count; i++) {
        struct full_steps entry = explanation->steps[i];
        census_move_to(&census, column_of(picture, &entry));
        for (; entry.lower < explanation->steps[i].upper; entry.lower = entry.upper) {
            if (listing.repeats)
                entry.upper = entry.lower + 1;
            json_step(json, entry, &census, listing.most_ids);
        }
    }
    yajl_gen_array_close(json->generator);
    return true;
}

static void json_levers(struct json *json, const struct explanation *explanation)
{
    json_key(json, "levers");
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < explanation->lever_count; i++) {
        const struct lever *lever = &explanation->levers[i];
        yajl_gen_map_open(json->generator);
        json_text(json, "options", lever->options);
        json_number(json, "peak", lever->peak);
        json_text(json, "asks", lever->demand);
        json_text(json, "note", lever->outcome);
        yajl_gen_map_close(json->generator);
    }
    yajl_gen_array_close(json->generator);
}

static void json_heirs(struct json *json, const struct explanation *explanation,
                       const struct picture *picture)
{
    json_key(json, "in_place");
    yajl_gen_map_open(json->generator);
    for (size_t i = 0; i < explanation->shrink_count; i++) {
        uint32_t buffer = explanation->shrink[i].buffer;
        if (explanation->shrink[i].heir_count == 0)
            continue;
        json_item(json, picture->buffers[buffer].id);
        yajl_gen_array_open(json->generator);
        while ((buffer = heir_in_place_of(picture, buffer)) != NO_BUFFER)
            json_item(json, picture->buffers[buffer].id);
        yajl_gen_array_close(json->generator);
    }
    yajl_gen_map_close(json->generator);
}

bool json_explanation(struct json *json, const struct explanation *explanation,
                      const struct picture *picture)
{
    json_number(json, "peak", explanation->peak);
    json_number(json, "bound", picture->bound);
    json_number(json, "most_live", explanation->most_live);
    json_number(json, "capacity", explanation->capacity);
    if (!json_steps(json, explanation, picture))
        return false;
    json_key(json, "shrink");
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < explanation->shrink_count; i++)
        json_item(json, picture->buffers[explanation->shrink[i].buffer].id);
    yajl_gen_array_close(json->generator);
    json_heirs(json, explanation, picture);
    json_number(json, "most_live_without", explanation->most_live_without);
    json_levers(json, explanation);
    json_key(json, "remarks");
    yajl_gen_array_open(json->generator);
    for (size_t i = 0; i < explanation->remark_count; i++)
        json_item(json, explanation->remarks[i]);
    yajl_gen_array_close(json->generator);
    return true;
}
