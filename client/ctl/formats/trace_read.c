/* Pairs one device's allocations with its frees. */
#include "client/ctl/formats/trace_format.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/formats/snapshot.h"
#include "client/ctl/formats/trace_times.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* As PyTorch writes it: "cpu", "cuda:0". */
static struct formatted name_device(const struct trace_device *device)
{
    static const char *const types[] = {"cpu", "cuda", "mkldnn",       "opengl", "opencl", "ideep",
                                        "hip", "fpga", "maia",         "xla",    "vulkan", "metal",
                                        "xpu", "mps",  "meta",         "hpu",    "ve",     "lazy",
                                        "ipu", "mtia", "privateuseone"};
    struct formatted name;
    int length = (uint64_t)device->type < COUNT_OF(types)
                     ? snprintf(name.text, sizeof name.text, "%s", types[device->type])
                     : snprintf(name.text, sizeof name.text, "type%" PRId64, device->type);
    if (device->id >= 0)
        snprintf(name.text + length, sizeof name.text - (size_t)length, ":%" PRId64, device->id);
    return name;
}

/* "cuda" stands for any of its devices. */
static bool is_wanted(const struct trace_device *device, const char *wanted)
{
    if (!wanted)
        return device->allocations > 0;
    struct formatted name = name_device(device);
    size_t length = strlen(wanted);
    return strncasecmp(name.text, wanted, length) == 0 &&
           (name.text[length] == '\0' || name.text[length] == ':');
}

static bool refuse_devices(const struct input *input, const struct trace *trace, size_t matches)
{
    char list[1024] = "";
    for (size_t i = 0, used = 0; i < trace->device_count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s (%s allocation%s)",
                                 i > 0 ? ", " : "", name_device(&trace->devices[i]).text,
                                 format_count(trace->devices[i].allocations).text,
                                 trace->devices[i].allocations == 1 ? "" : "s");
    if (matches > 1)
        return fail_at(input->name, 0, "the trace has several devices; pick one with --device: %s",
                       list);
    return fail_at(input->name, 0, "the trace has no device %s; it has %s",
                   quote(input->settings.device).text, list);
}

static bool keep_one_device(const struct input *input, struct trace *trace)
{
    size_t matches = 0, chosen = 0;
    for (size_t i = 0; i < trace->device_count; i++)
        if (is_wanted(&trace->devices[i], input->settings.device)) {
            chosen = i;
            matches++;
        }
    bool has_history = matches == 1 ? trace->devices[chosen].allocations > 0
                                    : matches > 1 || (input->settings.device && trace->count > 0);
    if (input->format == FORMAT_SNAPSHOT && !has_history)
        return fail_at(
            input->name, 0,
            "the snapshot has no history of allocations%s, so no lifetimes; " RECORD_HISTORY,
            input->settings.device ? " on that device" : "");
    if (trace->count == 0 || (matches == 0 && !input->settings.device))
        return fail_at(input->name, 0,
                       "the trace has no [memory] events that allocate; record it with "
                       "torch.profiler.profile(profile_memory=True), then export_chrome_trace");
    if (matches != 1)
        return refuse_devices(input, trace, matches);
    size_t kept = 0;
    for (size_t i = 0; i < trace->count; i++)
        if (trace->events[i].device == chosen && trace->events[i].bytes != 0)
            trace->events[kept++] = trace->events[i];
    trace->count = kept;
    return true;
}

/* Without addresses, only its size tells which block a free means. */
static int compare_blocks(const struct memory_event *a, const struct memory_event *b)
{
    if (a->has_address != b->has_address)
        return COMPARE(a->has_address, b->has_address);
    return a->has_address ? COMPARE(a->address, b->address)
                          : COMPARE(llabs(a->bytes), llabs(b->bytes));
}

static int by_block(const void *first, const void *second, void *all)
{
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    const struct memory_event *events = all;
    int order = compare_blocks(&events[a], &events[b]);
    return order != 0 ? order : COMPARE(a, b);
}

/*
 * Gives each allocation the step of its free, and each free that has an allocation 0. A free means
 * the latest block that is still live.
 */
static void pair(const struct trace *trace, uint32_t *steps, uint32_t *uppers)
{
    struct memory_event *events = trace->events;
    for (uint32_t step = 0; step < trace->count; step++) {
        steps[step] = step;
        uppers[step] = (uint32_t)trace->count;
    }
    qsort_r(steps, trace->count, sizeof *steps, by_block, events);
    /* The part of `steps` that has been passed is the stack of live blocks. */
    size_t live = 0;
    for (size_t i = 0; i < trace->count; i++) {
        uint32_t step = steps[i];
        if (live > 0 && compare_blocks(&events[steps[live - 1]], &events[step]) != 0)
            live = 0;
        if (events[step].bytes > 0) {
            steps[live++] = step;
        } else if (live > 0) {
            uppers[steps[--live]] = step;
            uppers[step] = 0;
        }
    }
}

static bool add_block(struct input *input, const struct memory_event *event, size_t lower,
                      size_t upper)
{
    return input_add(input, &(struct input_buffer){.size = (uint64_t)llabs(event->bytes),
                                                   .lower = lower,
                                                   .upper = upper,
                                                   .alignment = MEMPLAN_NONE,
                                                   .offset = MEMPLAN_NONE,
                                                   .line = event->line});
}

/* A snapshot's blocks that are older than its history get a step of their own before it. */
static bool add_snapshot_blocks(struct input *input, const struct trace *trace,
                                const uint32_t *uppers)
{
    const struct memory_event *events = trace->events;
    size_t end = 0, older_count = 0;
    for (size_t step = 0; step < trace->count; step++) {
        end += isfinite(events[step].time) != 0;
        older_count += events[step].bytes < 0 && uppers[step] != 0;
    }
    size_t shift = older_count > 0;
    for (size_t step = 0; step < end; step++)
        if (events[step].bytes > 0 &&
            !add_block(input, &events[step], step + shift, MIN(uppers[step], end) + shift))
            return false;
    if (older_count > 0)
        say_at(input->name, 0,
               "note: blocks that are older than the history, such as weights, are live from step "
               "0: the %s from id %zu on",
               format_count(older_count).text, input->count);
    for (size_t step = 0; step < trace->count; step++)
        if (events[step].bytes < 0 && uppers[step] != 0 &&
            !add_block(input, &events[step], 0, MIN(step, end) + shift))
            return false;
    return true;
}

static bool add_blocks(struct input *input, const struct trace *trace, const uint32_t *uppers)
{
    bool has_addresses = true;
    for (size_t step = 0; step < trace->count; step++) {
        const struct memory_event *event = &trace->events[step];
        has_addresses &= event->has_address;
        if (event->bytes < 0)
            continue;
        const char *label = operator_at(&trace->operators, event->thread, event->time);
        if (!add_block(input, event, step, uppers[step]) ||
            (label && !set_label(&input->elements, input->count - 1, label)))
            return false;
    }
    if (trace->operators.overflowed)
        say_at(input->name, 0, "note: too many operators to label the buffers; record fewer steps");
    if (!has_addresses)
        say_at(input->name, 0,
               "note: the trace has no addresses, so each free is taken for the latest block of "
               "its size; a newer PyTorch records them");
    return true;
}

static bool add_lifetimes(struct input *input, struct trace *trace)
{
    put_in_order(trace, input->name);
    operators_sort(&trace->operators);
    uint32_t *scratch = calloc(2 * trace->count + 1, sizeof *scratch);
    if (!scratch)
        return fail_allocation();
    uint32_t *uppers = scratch + trace->count;
    pair(trace, scratch, uppers);
    bool added =
        (input->format == FORMAT_SNAPSHOT ? add_snapshot_blocks : add_blocks)(input, trace, uppers);
    input->has_alignments = input->settings.alignment > 1;
    free(scratch);
    return added;
}

bool read_trace(struct input *input, struct lines *lines)
{
    struct trace trace = {.operators.names = &input->elements};
    bool read = (input->format == FORMAT_SNAPSHOT ? read_snapshot_events
                                                  : read_memory_events)(&trace, lines) &&
                keep_one_device(input, &trace) && add_lifetimes(input, &trace);
    free(trace.events);
    free(trace.operators.spans);
    return read;
}
