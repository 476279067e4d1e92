#include "client/ctl/commands/support/levers.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/support/interrupt.h"
#include "client/ctl/commands/support/reimport.h"

#include <string.h>

enum lever_id {
    AUTO_STRATEGY,
    IGNORE_OFFSETS,
    LISTED_ORDER,
    BEST_ORDER,
    IN_PLACE,
    FUSE_QDQ,
    OVERLAP,
    LEVER_COUNT
};

/* Sets of levers are bit masks. */
#define PULL(lever) (1U << (lever))
#define IMPORTING (PULL(IN_PLACE) | PULL(FUSE_QDQ) | PULL(OVERLAP))

static const struct {
    const char *options, *demand, *tflite_demand;
} levers[LEVER_COUNT] = {
    [AUTO_STRATEGY] = {"--strategy auto", "nothing of the runtime"},
    [IGNORE_OFFSETS] = {"--ignore-offsets", "a runtime that takes new offsets for the pinned ones"},
    [LISTED_ORDER] = {"--order listed", "a runtime that runs one op at a time"},
    [BEST_ORDER] = {"--order best", "a runtime that runs one op at a time, in the plan's order",
                    "a model with its ops in the plan's order, since TFLite Micro runs them as "
                    "listed"},
    [IN_PLACE] = {"--in-place",
                  "elementwise kernels that may overwrite their input, and reshapes that copy "
                  "nothing",
                  "TFLite Micro's reference kernels; others, such as CMSIS-NN, can give wrong "
                  "results"},
    [FUSE_QDQ] = {"--fuse-qdq", "a runtime that runs DequantizeLinear, an operator and "
                                "QuantizeLinear as one integer kernel"},
    [OVERLAP] = {"--overlap reference", "TFLite Micro's reference kernels; others, such as "
                                        "CMSIS-NN, give wrong results"},
};
_Static_assert((int)LEVER_COUNT < (int)MAX_LEVERS, "each has a place, and so have all together");

static unsigned levers_for(const struct job *job)
{
    const struct input *input = &job->input;
    const struct input_settings *settings = &input->settings;
    const char *strategy = job->arguments->text[OPTION_STRATEGY];
    bool has_ops = input->is_graph || is_model(input->format);
    const bool applies[LEVER_COUNT] = {
        [AUTO_STRATEGY] = strategy && strcmp(strategy, "auto") != 0,
        [IGNORE_OFFSETS] = input->pin_count > 0,
        [LISTED_ORDER] = runs_at_once(input),
        [BEST_ORDER] = has_ops && input->order != MEMPLAN_ORDER_BEST,
        [IN_PLACE] = is_model(input->format) && !settings->in_place && !settings->overlaps,
        [FUSE_QDQ] = input->format == FORMAT_ONNX && !settings->fuses_qdq,
        [OVERLAP] = input->format == FORMAT_TFLITE && !settings->overlaps,
    };
    unsigned set = 0;
    for (int id = 0; id < LEVER_COUNT; id++)
        set |= applies[id] ? PULL(id) : 0;
    return set;
}

static struct lever describe(unsigned set, const struct input *input)
{
    struct lever lever = {
        .demand = "what each of these options needs", .peak = MEMPLAN_NONE, .outcome = "not run"};
    for (int id = 0; id < LEVER_COUNT; id++) {
        size_t used = strlen(lever.options);
        if (set & PULL(id))
            snprintf(lever.options + used, sizeof lever.options - used, "%s%s", used ? " " : "",
                     levers[id].options);
        if (set == PULL(id))
            lever.demand = input->format == FORMAT_TFLITE && levers[id].tflite_demand
                               ? levers[id].tflite_demand
                               : levers[id].demand;
    }
    return lever;
}

/* The levers that need no importer. The empty set undoes them. */
static void pull(struct job *job, const struct input *input, unsigned set)
{
    const char *strategy = job->arguments->text[OPTION_STRATEGY];
    memplan_options_set_strategy(job->options,
                                 strategy && !(set & PULL(AUTO_STRATEGY)) ? strategy : "auto");
    for (size_t i = 0; input->pin_count > 0 && i < input->count; i++)
        memplan_problem_set_offset(
            input->problem, i, set & PULL(IGNORE_OFFSETS) ? MEMPLAN_NONE : input->rows[i].offset);
    memplan_order order = set & PULL(LISTED_ORDER) ? MEMPLAN_ORDER_LISTED : input->order;
    if (input->is_graph)
        memplan_problem_set_order(input->problem,
                                  set & PULL(BEST_ORDER) ? MEMPLAN_ORDER_BEST : order);
}

/* False if the levers do not apply after all, as to a model that Vela compiled. */
static bool import_with(struct input *variant, struct job *job, unsigned set)
{
    struct input_settings settings = job->input.settings;
    settings.prefers_offsets = false;
    settings.in_place |= (set & PULL(IN_PLACE)) != 0;
    settings.fuses_qdq |= (set & PULL(FUSE_QDQ)) != 0;
    settings.overlaps |= (set & PULL(OVERLAP)) != 0;
    AUTO(char) *messages = NULL;
    return reimport(variant, &job->input, settings, job->connection, &messages) &&
           (set != PULL(FUSE_QDQ) || !have_one_graph(variant, &job->input));
}

static const char *judge(const memplan_plan *plan, const struct explanation *explanation)
{
    uint64_t peak = memplan_plan_peak(plan), capacity = explanation->capacity;
    if (was_interrupted() && !memplan_plan_is_optimal(plan))
        return "interrupted";
    if (explanation->has_collisions)
        return "no collisions";
    if (peak >= explanation->peak)
        return "no gain";
    if (explanation->peak <= capacity)
        return "";
    return peak <= capacity ? "fits" : "still too large";
}

/* Adds nothing to the explanation if the set does not apply. */
static enum exit_status try_set(struct explanation *explanation, struct job *job, unsigned set)
{
    __attribute__((cleanup(input_clear))) struct input variant = {0};
    bool imports = (set & IMPORTING) || (is_model(job->input.format) && !job->input.is_graph);
    if (imports && !was_interrupted() && !import_with(&variant, job, set) && !was_interrupted())
        return EXIT_DONE;
    struct lever *lever = &explanation->levers[explanation->lever_count++];
    *lever = describe(set, &job->input);
    if (was_interrupted())
        return EXIT_DONE;

    const struct input *input = imports ? &variant : &job->input;
    AUTO(memplan_error) *error = NULL;
    pull(job, input, set);
    AUTO(memplan_plan) *plan = solve_lowest(job, input->problem, explanation->capacity, &error);
    pull(job, input, 0);
    if (plan) {
        lever->peak = memplan_plan_peak(plan);
        lever->outcome = judge(plan, explanation);
    } else if (was_interrupted()) {
        lever->outcome = "interrupted";
    } else if (is_about_the_problem(error)) {
        explanation->lever_count--;
    } else {
        return report_error(error);
    }
    return EXIT_DONE;
}

enum exit_status try_levers(struct explanation *explanation, struct job *job)
{
    enum exit_status status = job_connect(job);
    unsigned candidates = levers_for(job), all = 0;
    for (int id = 0; id < LEVER_COUNT && status == EXIT_DONE; id++) {
        size_t count = explanation->lever_count;
        if (candidates & PULL(id))
            status = try_set(explanation, job, PULL(id));
        all |= explanation->lever_count > count ? PULL(id) : 0;
    }
    /* Each of these is a part of another. */
    if (all & PULL(BEST_ORDER))
        all &= ~PULL(LISTED_ORDER);
    if (all & PULL(OVERLAP))
        all &= ~PULL(IN_PLACE);
    return status == EXIT_DONE && __builtin_popcount(all) > 1 ? try_set(explanation, job, all)
                                                              : status;
}
