#include "daemon/base/machine.h"

#include "proto/array.h"
#include "proto/limits.h"
#include "proto/numbers.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

enum {
    DEFAULT_OVERFLOW_ID = 65534,
    DEFAULT_PIPE_PAGES = 16384,
};

/* Where a cgroup version keeps its memory figures. */
struct hierarchy {
    const char *controller; /* as it stands in /proc/self/cgroup */
    const char *mount, *usage, *reclaimable[2];
    struct {
        const char *file, *prefix;
    } limits[2];
};

static const struct hierarchy hierarchies[] = {
    /* Past memory.high the kernel stalls whoever commits, and regions cannot be dropped. */
    {"::",
     "/sys/fs/cgroup",
     "memory.current",
     {"inactive_file ", "active_file "},
     {{"memory.max", ""}, {"memory.high", ""}}},
    /* The second limit covers the ancestors that a container hides. */
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.usage_in_bytes",
     {"total_inactive_file ", "total_active_file "},
     {{"memory.limit_in_bytes", ""}, {"memory.stat", "hierarchical_memory_limit "}}},
};

struct room {
    uint64_t total, left;
};

uint64_t machine_page_size(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t machine_whole_pages(uint64_t bytes)
{
    return align_up(bytes, machine_page_size());
}

unsigned machine_cores(void)
{
    return uv_available_parallelism();
}

/* The number after `prefix` on the first line that starts with it. */
static uint64_t read_figure(const char *folder, const char *name, const char *prefix,
                            uint64_t otherwise)
{
    char path[PATH_MAX + 64], line[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    if (!found)
        return otherwise;
    char *start = line + strlen(prefix), *end;
    uint64_t figure = strtoull(start, &end, 10);
    return end == start ? otherwise : figure;
}

static void narrow_to_cgroup(struct room *room, const struct hierarchy *hierarchy,
                             const char *folder)
{
    uint64_t limit = MP_NONE;
    for (size_t k = 0; k < MP_COUNT_OF(hierarchy->limits); k++)
        limit = smaller(limit, read_figure(folder, hierarchy->limits[k].file,
                                           hierarchy->limits[k].prefix, MP_NONE));
    /* Version 1 writes "no limit" as a huge number. */
    if (limit > MP_MAX_NUMBER / 2)
        return;
    uint64_t usage = read_figure(folder, hierarchy->usage, "", 0);
    uint64_t within_reach = limit +
                            read_figure(folder, "memory.stat", hierarchy->reclaimable[0], 0) +
                            read_figure(folder, "memory.stat", hierarchy->reclaimable[1], 0);
    room->total = smaller(room->total, limit);
    room->left = smaller(room->left, surplus(within_reach, usage));
}

/* Any ancestor's limit holds too. In a container, only the mount's root may exist. */
static void narrow_to_ancestors(struct room *room, const struct hierarchy *hierarchy,
                                const char *cgroup)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->mount, (int)strcspn(cgroup, "\n"), cgroup);
    while (strlen(folder) >= strlen(hierarchy->mount)) {
        narrow_to_cgroup(room, hierarchy, folder);
        *strrchr(folder, '/') = '\0';
    }
}

static struct room measure(void)
{
    struct room room = {.total = (uint64_t)sysconf(_SC_PHYS_PAGES) * machine_page_size()};
    room.left = read_figure("/proc", "meminfo", "MemAvailable:", room.total / 1024) * 1024;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return room;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        const char *controller = line + strcspn(line, ":");
        for (size_t i = 0; i < MP_COUNT_OF(hierarchies); i++) {
            size_t length = strlen(hierarchies[i].controller);
            if (strncmp(controller, hierarchies[i].controller, length) == 0)
                narrow_to_ancestors(&room, &hierarchies[i], controller + length);
        }
    }
    fclose(file);
    return room;
}

uint64_t machine_memory(void)
{
    return measure().total;
}

uint64_t machine_memory_left(void)
{
    return measure().left;
}

static uint64_t soft_limit(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
}

uint64_t machine_address_space(void)
{
    /* The kernel puts these bytes on the first stack, near the top of the addresses. */
    int bits = 64 - __builtin_clzll(getauxval(AT_RANDOM));
    return smaller((uint64_t)1 << bits, soft_limit(RLIMIT_AS));
}

uint64_t machine_largest_file(void)
{
    return soft_limit(RLIMIT_FSIZE);
}

uint64_t machine_pipe_pages(void)
{
    /* The kernel spares root, and takes 0 as no limit. */
    if (geteuid() == 0)
        return MP_NONE;
    uint64_t soft = read_figure("/proc/sys/fs", "pipe-user-pages-soft", "", DEFAULT_PIPE_PAGES);
    uint64_t hard = read_figure("/proc/sys/fs", "pipe-user-pages-hard", "", 0);
    return smaller(soft ? soft : MP_NONE, hard ? hard : MP_NONE);
}

static bool maps_every_id(const char *map_path)
{
    FILE *file = fopen(map_path, "re");
    /* A kernel without user namespaces has no maps. */
    if (!file)
        return errno == ENOENT && access("/proc/self", F_OK) == 0;
    uint64_t count = 0;
    char line[64];
    /* A line ends in the length of its range, and ranges never overlap. */
    while (fgets(line, sizeof line, file)) {
        const char *length = strrchr(line, ' ');
        count += length ? strtoull(length, NULL, 10) : 0;
    }
    fclose(file);
    return count == UINT32_MAX;
}

static uint64_t unmapped_id(const char *map_path, const char *setting)
{
    return maps_every_id(map_path)
               ? MP_NONE
               : read_figure("/proc/sys/kernel", setting, "", DEFAULT_OVERFLOW_ID);
}

struct unmapped_ids machine_unmapped_ids(void)
{
    return (struct unmapped_ids){unmapped_id("/proc/self/uid_map", "overflowuid"),
                                 unmapped_id("/proc/self/gid_map", "overflowgid")};
}
