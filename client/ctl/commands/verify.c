#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/job.h"
#include "client/ctl/formats/plan_report.h"
#include "client/ctl/formats/saved_plan.h"

#include <inttypes.h>

/* `plan` is NULL for an invalid placement, and `message` then says why. */
static bool print_verdict_json(const struct input *input, const memplan_plan *plan,
                               const char *message)
{
    struct json json;
    if (!json_begin(&json, stdout))
        return false;
    yajl_gen_map_open(json.generator);
    json_flag(&json, "valid", plan != NULL);
    if (plan)
        json_plan(&json, plan, &input->elements);
    else
        json_text(&json, "message", message);
    yajl_gen_map_close(json.generator);
    json_end(&json);
    return true;
}

static enum exit_status conclude(const struct job *job, const memplan_plan *plan,
                                 const memplan_error *error)
{
    enum exit_status status = plan ? EXIT_DONE : job_report_error(job, error);
    if (status != EXIT_ERROR && (job->arguments->given & WITH(JSON)))
        return print_verdict_json(&job->input, plan, memplan_error_message(error)) ? status
                                                                                   : EXIT_ERROR;
    if (plan) {
        print_label(stdout, "placement");
        puts("valid");
        print_plan_summary(stdout, plan, &job->input.elements);
    }
    return status;
}

static enum exit_status refute(const struct job *job, const struct saved_plan *saved, size_t line,
                               const char *message)
{
    say_at(saved->name, line, "%s", message);
    bool wants_json = job->arguments->given & WITH(JSON);
    return !wants_json || print_verdict_json(&job->input, NULL, message) ? EXIT_REFUTED
                                                                         : EXIT_ERROR;
}

static enum exit_status verify_placed(const struct job *job)
{
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_plan) *plan =
        memplan_verify(job->connection, job->input.problem, job->options, &error);
    return conclude(job, plan, error);
}

static void set_pins(const struct input *input, bool pinned)
{
    for (size_t i = 0; input->pin_count > 0 && i < input->count; i++)
        memplan_problem_set_offset(input->problem, i,
                                   pinned ? input->rows[i].offset : MEMPLAN_NONE);
}

/*
 * The daemon names the workspaces and checks the problem. `basic` is the cheapest way to ask, but
 * needs one memory without a limit, in which the pins of several pools would collide.
 */
static enum exit_status read_saved(struct job *job, struct saved_plan *saved)
{
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_options) *options = memplan_options_new();
    if (!options && !fail_allocation())
        return EXIT_ERROR;
    memplan_options_set_strategy(options, "basic");
    set_pins(&job->input, !has_pools(&job->input));
    AUTO(memplan_plan) *known = memplan_solve(job->connection, job->input.problem, options, &error);
    set_pins(&job->input, true);
    input_declare_pools(&job->input);
    if (!known)
        return job_report_error(job, error);
    if (!saved_plan_read(saved, job->arguments->operands[1], known, &job->input.settings.pools))
        return EXIT_ERROR;
    if (saved->mismatch.text[0])
        return refute(job, saved, saved->mismatch.line, saved->mismatch.text);
    if (!saved->sequence && job->input.order == MEMPLAN_ORDER_BEST)
        return refute(job, saved, 0,
                      "the plan has no \"order\", and under the order best its offsets hold only "
                      "for the sequence of ops that they were made for");
    return EXIT_DONE;
}

/* Whoever uses the file allocates what it states. */
static bool understates_a_peak(struct saved_plan *saved, const memplan_plan *plan)
{
    for (size_t i = 0; i < memplan_plan_pool_count(plan); i++)
        if (saved->pool_peaks[i] < memplan_plan_pool_peak(plan, i))
            note_mismatch(&saved->mismatch, 0,
                          "the \"peak\" of pool %s is %" PRIu64 ", but its buffers need %" PRIu64
                          " bytes",
                          memplan_plan_pool_name(plan, i), saved->pool_peaks[i],
                          memplan_plan_pool_peak(plan, i));
    if (saved->peak < memplan_plan_peak(plan))
        note_mismatch(&saved->mismatch, 0,
                      "the plan's \"peak\" is %" PRIu64 ", but its buffers need %" PRIu64 " bytes",
                      saved->peak, memplan_plan_peak(plan));
    return saved->mismatch.text[0] != '\0';
}

static enum exit_status verify_saved(struct job *job)
{
    __attribute__((cleanup(saved_plan_clear))) struct saved_plan saved = {0};
    enum exit_status status = read_saved(job, &saved);
    if (status != EXIT_DONE)
        return status;
    const struct input *input = &job->input;
    memplan_indexes sequence = {saved.sequence, saved.sequence ? input->op_count : 0};
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_plan) *plan = memplan_verify_pools(
        job->connection, input->problem, has_pools(input) ? saved.pools : NULL, saved.offsets,
        input->count + input->workspace_count, sequence, job->options, &error);
    if (memplan_error_code(error) == MEMPLAN_MISPLACED)
        return refute(job, &saved, 0, memplan_error_message(error));
    if (plan && understates_a_peak(&saved, plan))
        return refute(job, &saved, 0, saved.mismatch.text);
    return conclude(job, plan, error);
}

static bool check_operands(const struct arguments *arguments)
{
    const char *plan = arguments->operands[1];
    uint64_t shaping = arguments->given & READING_OPTIONS & ~(WITH(ALIGN) | WITH(SIGNATURE));
    if (!plan && shaping)
        return fail("--%s is for checking a saved plan: memplanctl verify FILE PLAN.json",
                    first_option_name(shaping));
    if (plan && strcmp(plan, "-") == 0 && strcmp(arguments->operands[0], "-") == 0)
        return fail("only one of FILE and PLAN can be stdin");
    return true;
}

static enum exit_status run(const struct arguments *arguments)
{
    if (!check_operands(arguments))
        return EXIT_USAGE;
    struct input_settings settings = input_settings_of(arguments);
    settings.needs_offsets = !arguments->operands[1];
    settings.defers_pools = !settings.needs_offsets;
    AUTO_JOB job;
    enum exit_status status = job_read(&job, arguments, settings);
    if (status == EXIT_DONE)
        status = job_connect(&job);
    if (status != EXIT_DONE)
        return status;
    return settings.needs_offsets ? verify_placed(&job) : verify_saved(&job);
}

const struct command verify_command = {
    .name = "verify",
    .operands = {"FILE"},
    .optional_operand = "PLAN",
    .summary = "Check a placement made by anyone",
    .details = "On its own, FILE is a CSV with an offset in every row, or a TFLite model with an\n"
               "offline plan. With PLAN, the JSON that plan writes, FILE is anything that plan\n"
               "takes, such as a graph or a model: give it the same --order, --dim and so on.\n"
               "Either may be - for stdin. A placement in pools needs its --pool options too.\n\n"
               "If two buffers share bytes that both need, an offset is not aligned, the peak is\n"
               "above the capacity or PLAN has other buffers than FILE, this says where, and the\n"
               "exit status is 3.\n\n"
               "Without --socket, a private daemon does the work.",
    .options = WITH(CAPACITY) | WITH(POOL) | READING_OPTIONS | WITH(JSON),
    .run = run,
};
