#include "tests/bench/sharing_trace.h"

#include <err.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define HEADER "id,lower,upper,size"

static void *allocated(void *memory)
{
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

/* Moves past the next comma and the number after it. */
static uint64_t next_number(char **at, const char *path)
{
    char *comma = strchr(*at, ',');
    uint64_t number = comma ? strtoull(comma + 1, at, 10) : 0;
    if (!comma || *at == comma + 1)
        errx(1, "%s: a row is not " HEADER, path);
    return number;
}

static void read_trace(struct trace *trace, const char *path, size_t eighths)
{
    char line[8192];
    FILE *file = fopen(path, "r");
    if (!file)
        err(1, "%s", path);
    if (!fgets(line, sizeof line, file) || strncmp(line, HEADER, strlen(HEADER)) != 0)
        errx(1, "%s does not start with " HEADER "; convert it with memplanctl plan -o", path);
    *trace = (struct trace){0};
    snprintf(trace->name, sizeof trace->name, eighths == 8 ? "%.40s" : "%.40s at %zu/8",
             basename(path), eighths);
    for (size_t capacity = 0; fgets(line, sizeof line, file); trace->count++) {
        if (trace->count == capacity) {
            capacity = 2 * capacity + 64;
            trace->buffers =
                allocated(reallocarray(trace->buffers, capacity, sizeof *trace->buffers));
        }
        struct traced_buffer *buffer = &trace->buffers[trace->count];
        char *at = line;
        buffer->lower = next_number(&at, path);
        buffer->upper = next_number(&at, path);
        buffer->size = next_number(&at, path) * eighths / 8;
    }
    fclose(file);
}

void read_traces(struct trace *traces, size_t count, char **paths, size_t path_count)
{
    glob_t found = {0};
    for (size_t i = 0; i < path_count; i++) {
        struct stat status;
        char pattern[4096];
        bool is_folder = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        snprintf(pattern, sizeof pattern, "%s%s", paths[i], is_folder ? "/*.csv" : "");
        if (glob(pattern, i > 0 ? GLOB_APPEND : 0, NULL, &found) != 0)
            errx(1, "there is no CSV at %s", paths[i]);
    }
    for (size_t i = 0; i < count && found.gl_pathc > 0; i++)
        read_trace(&traces[i], found.gl_pathv[i % found.gl_pathc], 8 - i / found.gl_pathc % 8);
    globfree(&found);
}

memplan_problem *trace_problem(const struct trace *trace)
{
    memplan_problem *problem = memplan_problem_new();
    for (size_t i = 0; i < trace->count; i++)
        memplan_problem_add_buffer(problem, NULL, trace->buffers[i].size, trace->buffers[i].lower,
                                   trace->buffers[i].upper);
    return problem;
}

struct event {
    uint64_t step;
    bool is_birth;
    size_t buffer;
};

/* Lifetimes are half-open, so a step's deaths come before its births. */
static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->step != b->step ? (a->step > b->step) - (a->step < b->step)
                              : a->is_birth - b->is_birth;
}

static void write_pattern(uint64_t *words, uint64_t size, uint64_t first)
{
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = first + i;
    memcpy(words + size / sizeof *words, &first, size % sizeof *words);
}

static bool has_pattern(const uint64_t *words, uint64_t size, uint64_t first)
{
    uint64_t differences = 0;
    for (size_t i = 0; i < size / sizeof *words; i++)
        differences |= words[i] ^ (first + i);
    return !differences && memcmp(words + size / sizeof *words, &first, size % sizeof *words) == 0;
}

uint64_t replay_trace(const struct trace *trace, const memplan_region *region, uint64_t salt)
{
    struct event *events = allocated(calloc(2 * trace->count + 1, sizeof *events));
    void **places = allocated(calloc(trace->count + 1, sizeof *places));
    for (size_t i = 0; i < trace->count; i++) {
        events[2 * i] = (struct event){trace->buffers[i].lower, true, i};
        events[2 * i + 1] = (struct event){trace->buffers[i].upper, false, i};
    }
    qsort(events, 2 * trace->count, sizeof *events, compare_events);

    uint64_t checked = 0;
    for (const struct event *event = events; event < events + 2 * trace->count; event++) {
        size_t i = event->buffer;
        uint64_t size = trace->buffers[i].size, first = (salt << 32 | i) * 0x9e3779b97f4a7c15U;
        if (event->is_birth) {
            places[i] = region ? memplan_region_at(region, i) : allocated(malloc(size ? size : 1));
            write_pattern(places[i], size, first);
            continue;
        }
        if (!places[i] || !has_pattern(places[i], size, first))
            errx(1, "%s: buffer %zu was damaged", trace->name, i);
        checked += size;
        if (!region)
            free(places[i]);
    }
    free((void *)places);
    free(events);
    return checked;
}
