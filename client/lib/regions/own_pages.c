#include "client/lib/regions/own_pages.h"

#include "client/lib/connection/mapping.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A line of /proc/self/maps. */
struct area {
    uintptr_t start, end;
    const char *rights, *name;
};

static bool parse_area(char *line, struct area *area)
{
    char *rest;
    area->start = strtoul(line, &rest, 16);
    if (*rest != '-')
        return false;
    area->end = strtoul(rest + 1, &rest, 16);
    area->rights = rest += strspn(rest, " ");
    for (int column = 0; column < 4; column++) {
        rest += strcspn(rest, " ");
        rest += strspn(rest, " ");
    }
    area->name = rest;
    return strlen(area->rights) >= 4;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* NULL if there is none. */
static const char *objection_to(const struct area *area)
{
    if (area->rights[3] != 'p' || strstr(area->name, "memfd:memplan-arena"))
        return "is shared already";
    if (starts_with(area->name, "/anon_hugepage"))
        return "is in reserved huge pages";
    if (area->name[0] == '/')
        return "is mapped from a file";
    if (!starts_with(area->rights, "rw-"))
        return "is read-only, inaccessible or executable";
    bool is_plain = area->name[0] == '\n' || area->name[0] == '\0' ||
                    starts_with(area->name, "[heap]") || starts_with(area->name, "[anon:");
    return is_plain ? NULL : "is the stack, or a device's";
}

static const char *find_objection(FILE *maps, struct mp_pages pages)
{
    uintptr_t next = (uintptr_t)pages.start, end = next + pages.size;
    const char *objection = NULL;
    char *line = NULL;
    size_t capacity = 0;
    struct area area;
    while (!objection && next < end && getline(&line, &capacity, maps) > 0 &&
           parse_area(line, &area) && area.start <= next) {
        if (area.end > next) {
            objection = objection_to(&area);
            next = area.end;
        }
    }
    free(line);
    return objection || next >= end ? objection : "is not all mapped";
}

bool mp_pages_check_ordinary(struct mp_pages pages, struct mp_error *error)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return mp_fail(error, MP_UNAVAILABLE,
                       "cannot tell what kind of memory this is: /proc/self/maps: %s",
                       strerror(errno));
    const char *objection = find_objection(maps, pages);
    fclose(maps);
    /* This does nothing to anonymous pages. The other way to ask, smaps, walks all of them. */
    if (!objection && msync(pages.start, pages.size, MS_INVALIDATE) < 0 && errno == EBUSY)
        objection = "is locked";
    return !objection ||
           mp_fail(error, MP_INVALID,
                   "the memory %s; only ordinary memory, as from malloc, can be shared by content",
                   objection);
}

/* Moving, unlike mapping in place, cannot fail with the old pages gone. */
static int move_over(char *fresh, struct mp_pages pages)
{
    if (mremap(fresh, pages.size, pages.size, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start) !=
        MAP_FAILED)
        return 0;
    int cause = errno;
    munmap(fresh, pages.size);
    return cause;
}

bool mp_pages_replace_if_equal(struct mp_pages pages, int file, uint64_t offset, bool *equal,
                               struct mp_error *error)
{
    /* Not yet writable: after mlockall(MCL_FUTURE) that would copy every page. */
    char *fresh = mmap(NULL, pages.size, PROT_READ, MAP_PRIVATE | MAP_NORESERVE | MAP_POPULATE,
                       file, (off_t)offset);
    if (fresh == MAP_FAILED)
        return mp_fail_mapping(error, "the shared pages", pages.size, errno);
    munlock(fresh, pages.size);
    *equal = memcmp(fresh, pages.start, pages.size) == 0;
    int cause = *equal && mprotect(fresh, pages.size, PROT_READ | PROT_WRITE) < 0 ? errno : 0;
    if (*equal && cause == 0)
        cause = move_over(fresh, pages);
    else
        munmap(fresh, pages.size);
    return cause == 0 || mp_fail_mapping(error, "the shared pages", pages.size, cause);
}

bool mp_pages_make_ordinary(struct mp_pages pages, bool keep_bytes, struct mp_error *error)
{
    char *fresh =
        mmap(NULL, pages.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return mp_fail_mapping(error, "private pages", pages.size, errno);
    munlock(fresh, pages.size);
    if (keep_bytes)
        memcpy(fresh, pages.start, pages.size);
    int cause = move_over(fresh, pages);
    return cause == 0 || mp_fail_mapping(error, "private pages", pages.size, cause);
}
