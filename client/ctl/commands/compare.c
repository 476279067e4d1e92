#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/json.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/strategies.h"

#include <libsmartcols.h>

static const struct {
    const char *title;
    int flags;
} columns[] = {
    {"STRATEGY", 0},
    {"PEAK", SCOLS_FL_RIGHT},
    {"BYTES", SCOLS_FL_RIGHT},
    {"FRAGMENTATION", SCOLS_FL_RIGHT},
    {"OVER BOUND", SCOLS_FL_RIGHT},
    {"TIME", SCOLS_FL_RIGHT},
    {"NOTE", 0},
};

static bool add_line(struct libscols_table *view, const struct comparison *comparison,
                     const struct attempt *attempt)
{
    struct formatted peak = {"-"}, bytes = {"-"}, fragmentation = {"-"}, share = {"-"},
                     time = {"-"};
    if (attempt->peak != MEMPLAN_NONE) {
        uint64_t excess = fragmentation_of(comparison, attempt);
        peak = format_size(attempt->peak);
        bytes = format_count(attempt->peak);
        fragmentation = format_size(excess);
        snprintf(share.text, sizeof share.text, "%.2f%%",
                 excess > 0 ? 100 * (double)excess / (double)comparison->bound : 0);
    }
    if (attempt->microseconds != MEMPLAN_NONE)
        snprintf(time.text, sizeof time.text, "%.3f s", (double)attempt->microseconds / 1e6);
    const char *cells[COUNT_OF(columns)] = {attempt->strategy,
                                            peak.text,
                                            bytes.text,
                                            fragmentation.text,
                                            share.text,
                                            time.text,
                                            remark_on(comparison, attempt)};
    struct libscols_line *line = scols_table_new_line(view, NULL);
    for (size_t i = 0; line && i < COUNT_OF(cells); i++)
        if (scols_line_set_data(line, i, cells[i]) != 0)
            return false;
    return line != NULL;
}

static bool print_table(const struct comparison *comparison)
{
    struct libscols_table *view = scols_new_table();
    bool built = view && scols_table_set_termforce(view, SCOLS_TERMFORCE_NEVER) == 0;
    for (size_t i = 0; built && i < COUNT_OF(columns); i++)
        built = scols_table_new_column(view, columns[i].title, 0, columns[i].flags) != NULL;
    for (size_t i = 0; built && i < comparison->count; i++)
        built = add_line(view, comparison, &comparison->attempts[i]);
    built = built && scols_print_table(view) == 0;
    scols_unref_table(view);
    if (!built)
        return fail_allocation();
    printf("\nbound %s\n", format_bytes(comparison->bound).text);
    return true;
}

static bool print_json(const struct comparison *comparison)
{
    struct json json;
    if (!json_begin(&json, stdout))
        return false;
    yajl_gen_map_open(json.generator);
    json_number(&json, "bound", comparison->bound);
    json_key(&json, "strategies");
    yajl_gen_array_open(json.generator);
    for (size_t i = 0; i < comparison->count; i++) {
        const struct attempt *attempt = &comparison->attempts[i];
        yajl_gen_map_open(json.generator);
        json_text(&json, "strategy", attempt->strategy);
        json_number(&json, "peak", attempt->peak);
        json_number(&json, "fragmentation", fragmentation_of(comparison, attempt));
        json_number(&json, "microseconds", attempt->microseconds);
        json_text(&json, "note", remark_on(comparison, attempt));
        yajl_gen_map_close(json.generator);
    }
    yajl_gen_array_close(json.generator);
    yajl_gen_map_close(json.generator);
    json_end(&json);
    return true;
}

static enum exit_status run(const struct arguments *arguments)
{
    AUTO_JOB job = {0};
    struct comparison comparison = {0};
    enum exit_status status = read_with_offsets(&job, arguments);
    if (status == EXIT_DONE && is_placed(&job.input)) {
        status = enter_placement(&comparison, &job);
        if (status == EXIT_DONE && comparison.count == STRATEGY_COUNT)
            say_at(job.input.name, 0,
                   "note: its own offsets are invalid, so they are not listed; memplanctl verify "
                   "says why");
    }
    if (status == EXIT_DONE)
        status = compare_strategies(&comparison, &job, true);
    if (status != EXIT_DONE)
        return status;
    bool json = arguments->given & WITH(JSON);
    return (json ? print_json : print_table)(&comparison) ? EXIT_DONE : EXIT_ERROR;
}

const struct command compare_command = {
    .name = "compare",
    .operands = {"FILE"},
    .summary = "Plan with every strategy, and list their peaks and times",
    .details =
        "FILE is as for plan. Fragmentation is the peak minus the bound. If every buffer\n"
        "has an offset, the strategies ignore them, and the row \"file\" gives their peak.\n\n"
        "Only auto heeds --time-limit. Ctrl-C skips the strategies that have not run yet.",
    .options = COMPARISON_OPTIONS | WITH(JSON),
    .run = run,
};
