#include "client/lib/connection/options.h"

#include <stdio.h>
#include <stdlib.h>

memplan_options *memplan_options_new(void)
{
    memplan_options *options = malloc(sizeof *options);
    if (options)
        *options =
            (memplan_options){.capacity = MP_NONE, .time_limit_ms = MP_NONE, .identity = MP_NONE};
    return options;
}

void memplan_options_free(memplan_options *options)
{
    free(options);
}

void memplan_options_set_strategy(memplan_options *options, const char *strategy)
{
    if (!options)
        return;
    options->has_strategy = strategy != NULL;
    /* A name that has to be cut is no strategy's, before or after. */
    if (strategy)
        snprintf(options->strategy, sizeof options->strategy, "%s", strategy);
}

void memplan_options_set_capacity(memplan_options *options, uint64_t bytes)
{
    if (options)
        options->capacity = bytes;
}

void memplan_options_set_time_limit(memplan_options *options, uint64_t milliseconds)
{
    if (options)
        options->time_limit_ms = milliseconds;
}

void memplan_options_set_threads(memplan_options *options, unsigned threads)
{
    if (options)
        options->threads = threads;
}

void memplan_options_set_progress(memplan_options *options, memplan_progress_fn *callback,
                                  void *context)
{
    if (!options)
        return;
    options->on_progress = callback;
    options->progress_context = context;
}

void memplan_options_set_keep(memplan_options *options, bool keep)
{
    if (options)
        options->keep = keep;
}

void memplan_options_set_zero(memplan_options *options, bool zero)
{
    if (options)
        options->zero = zero;
}

void memplan_options_set_draft(memplan_options *options, bool draft)
{
    if (options)
        options->draft = draft;
}

void memplan_options_set_identity(memplan_options *options, uint64_t identity)
{
    if (options)
        options->identity = identity;
}

void memplan_options_set_wait(memplan_options *options, uint64_t milliseconds)
{
    if (options)
        options->wait_ms = milliseconds < INT64_MAX ? milliseconds : INT64_MAX;
}

void memplan_options_set_patient(memplan_options *options, bool patient)
{
    if (options)
        options->patient = patient;
}

void memplan_options_set_group(memplan_options *options, const char *group, uint64_t slots)
{
    if (!options)
        return;
    options->has_group = group != NULL;
    options->slots = slots;
    if (group)
        snprintf(options->group, sizeof options->group, "%s", group);
}

/* Defaults are left out, so that an older daemon refuses only an option that is really used. */

void mp_put_verify_options(struct mp_call *call, const memplan_options *options)
{
    if (options && options->capacity != MP_NONE)
        mp_put_number(mp_param(call, "capacity"), options->capacity);
}

void mp_put_plan_options(struct mp_call *call, const memplan_options *options)
{
    call->cancellable = true;
    if (!options)
        return;
    mp_put_verify_options(call, options);
    if (options->has_strategy)
        mp_put_text(mp_param(call, "strategy"), options->strategy);
    if (options->time_limit_ms != MP_NONE)
        mp_put_number(mp_param(call, "time_limit_ms"), options->time_limit_ms);
    if (options->threads > 0)
        mp_put_number(mp_param(call, "threads"), options->threads);
    if (options->on_progress)
        mp_put_flag(mp_param(call, "progress"), true);
    call->on_progress = options->on_progress;
    call->progress_context = options->progress_context;
}

static void put_wait(struct mp_call *call, const memplan_options *options)
{
    if (!options || options->wait_ms == 0)
        return;
    call->cancellable = true;
    mp_call_put_wait(call, options->wait_ms);
}

void mp_put_attach_options(struct mp_call *call, const memplan_options *options)
{
    put_wait(call, options);
    if (options && options->identity != MP_NONE)
        mp_put_number(mp_param(call, "identity"), options->identity);
}

void mp_put_reserve_options(struct mp_call *call, const memplan_options *options)
{
    put_wait(call, options);
    if (options && options->has_group) {
        mp_put_text(mp_param(call, "group"), options->group);
        mp_put_number(mp_param(call, "slots"), options->slots);
    }
    if (options && options->keep)
        mp_put_flag(mp_param(call, "keep"), true);
    if (options && options->zero)
        mp_put_flag(mp_param(call, "zero"), true);
}
