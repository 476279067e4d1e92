#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/base/output.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/levers.h"
#include "client/ctl/commands/support/progress.h"
#include "client/ctl/commands/support/strategies.h"
#include "client/ctl/explain/explain.h"
#include "client/ctl/report/page.h"
#include "client/ctl/report/svg.h"

#include <string.h>

enum {
    MAX_BUFFERS_FOR_CLASSIC = 100000,
    MAX_PAIRS_FOR_CLASSIC = 250000000
};

/* They can take quadratic time. Counts, unlike a clock, give the same page on every run. */
static bool suits_classic_strategies(const struct picture *picture)
{
    return picture->count <= MAX_BUFFERS_FOR_CLASSIC &&
           picture->pairs_live_together <= MAX_PAIRS_FOR_CLASSIC;
}

static bool names_a_format(const char *path)
{
    return has_extension(path, "html") || has_extension(path, "htm") ||
           has_extension(path, "svg") || strcmp(path, "-") == 0;
}

/* Of any placement in these pools, or MEMPLAN_NONE if no plan for them is found. */
static enum exit_status find_spill_bound(struct job *job, uint64_t *bound)
{
    for (size_t i = 0; i < job->input.count; i++) {
        memplan_problem_set_offset(job->input.problem, i, MEMPLAN_NONE);
        memplan_problem_set_pool(job->input.problem, i, NULL);
    }
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_plan) *plan =
        solve_watched(job->connection, job->input.problem, job->options, &error);
    memplan_code code = memplan_error_code(error);
    *bound = plan ? memplan_plan_spill_bound(plan) : MEMPLAN_NONE;
    return plan || code == MEMPLAN_NO_FIT || code == MEMPLAN_UNDECIDED
               ? EXIT_DONE
               : job_report_error(job, error);
}

/* Leaves `plan` NULL for a file that is drawn as it is. */
static enum exit_status find_offsets(struct job *job, struct comparison *comparison,
                                     memplan_plan **plan)
{
    if (!is_placed(&job->input)) {
        enum exit_status status = job_solve(job, plan);
        if (*plan)
            enter_plan(comparison, *plan);
        return status;
    }
    if (job->arguments->given & WITH(STRATEGY)) {
        say_at(job->input.name, 0,
               "every buffer has an offset, so --strategy has nothing to place; add "
               "--ignore-offsets to plan it afresh");
        return EXIT_USAGE;
    }
    return has_pools(&job->input) ? check_placement(job, NULL) : enter_placement(comparison, job);
}

static void say_faults(const struct album *album, const char *file)
{
    const struct picture *picture = &album->whole;
    if (picture->colliding_count > 0)
        say_at(file, 0, "note: %s buffers collide; they are marked",
               format_count(picture->colliding_count).text);
    if (picture->misaligned_count > 0)
        say_at(file, 0, "note: %s %s", format_count(picture->misaligned_count).text,
               picture->misaligned_count == 1 ? "buffer is misaligned; it is marked"
                                              : "buffers are misaligned; they are marked");
    for (picture = album->pictures; picture < album->pictures + album->count; picture++)
        if (picture_is_overfull(picture))
            say_at(file, 0, "note: pool %s is over its capacity by %s", picture->pool,
                   format_bytes(picture->peak - picture->capacity).text);
}

static enum exit_status draw(struct job *job, struct output *output)
{
    bool as_svg = has_extension(output->path, "svg");
    struct comparison comparison = {0};
    AUTO(memplan_plan) *plan = NULL;
    enum exit_status status = find_offsets(job, &comparison, &plan);
    if (status != EXIT_DONE)
        return status;
    AUTO_ALBUM album = {0};
    if (!album_build(&album, &job->input, plan))
        return EXIT_ERROR;
    /* With pools the aim is the spill, of which the strategies' peaks say nothing. */
    bool compares = !as_svg && !album_has_pools(&album);
    if (compares)
        status = compare_strategies(&comparison, job, suits_classic_strategies(&album.whole));
    if (!plan && album_has_pools(&album))
        status = find_spill_bound(job, &album.spill_bound);
    if (status != EXIT_DONE)
        return status;
    album.whole.bound = comparison.bound;
    if (!explain_album(&album, &job->input))
        return EXIT_ERROR;
    if (compares && (status = try_levers(album.explanations, job)) != EXIT_DONE)
        return status;

    if (!output_open(output))
        return EXIT_ERROR;
    bool complete = as_svg ? write_svg(output->stream, &album)
                           : write_page(output->stream, &album, &comparison);
    if (!output_close(output, complete))
        return EXIT_ERROR;
    say_faults(&album, job->input.name);
    return EXIT_DONE;
}

static enum exit_status run(const struct arguments *arguments)
{
    const char *path = arguments->text[OPTION_OUTPUT];
    if (!names_a_format(path)) {
        say_at(path, 0, "a report is a page or a picture; name the output *.html or *.svg");
        return EXIT_USAGE;
    }
    struct output output;
    if (!output_prepare(&output, path))
        return EXIT_ERROR;
    if (!output_spares(&output, arguments->operands[0]))
        return EXIT_USAGE;
    AUTO_JOB job = {0};
    enum exit_status status = read_with_offsets(&job, arguments);
    return status == EXIT_DONE ? draw(&job, &output) : status;
}

const struct command report_command = {
    .name = "report",
    .operands = {"FILE"},
    .summary = "Draw a plan, as a page to explore or as a picture",
    .details = "FILE is as for plan. OUT.html, or - for stdout, is one page that needs no\n"
               "network, with zoom, search and the strategies side by side. OUT.svg is the\n"
               "picture alone. With --pool, both have one picture for each pool.\n\n"
               "If every buffer has an offset, the file is drawn as it is. Buffers that collide\n"
               "or are misaligned are marked, and the exit status is still 0.\n\n"
               "Only auto heeds --time-limit. Ctrl-C draws the best plan so far, and skips\n"
               "the strategies and options that have not been tried yet.",
    .options = COMPARISON_OPTIONS | WITH(STRATEGY) | WITH(POOL) | WITH(OUTPUT),
    .required_options = WITH(OUTPUT),
    .run = run,
};
