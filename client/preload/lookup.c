#include "client/preload/lookup.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>

/* A search for the loaded object that holds `address`, or without one for number `skip`. */
struct object {
    uintptr_t address;
    size_t skip;
    uintptr_t start, end;
    char path[PATH_MAX];
};

static bool holds_address(const struct dl_phdr_info *info, struct object *object)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
        uintptr_t end = start + info->dlpi_phdr[i].p_memsz;
        if (info->dlpi_phdr[i].p_type == PT_LOAD && start <= object->address &&
            object->address < end) {
            object->start = start;
            object->end = end;
            return true;
        }
    }
    return false;
}

/* The loader's list is locked meanwhile, so this must not call dlopen. */
static int match_object(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct object *object = data;
    if (object->address ? !holds_address(info, object) : object->skip-- > 0)
        return 0;
    snprintf(object->path, sizeof object->path, "%s", info->dlpi_name);
    return 1;
}

static int read_epoch(struct dl_phdr_info *info, size_t size, void *epoch)
{
    (void)size;
    *(unsigned long long *)epoch = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

static bool is_hook(const void *function)
{
    static const char marker;
    Dl_info ours, its;
    return dladdr(&marker, &ours) && dladdr(function, &its) && ours.dli_fbase == its.dli_fbase;
}

/* Looks in an object and in what it links. */
static void *find_in(const char *path, const char *name)
{
    void *handle = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    void *function = dlsym(handle, name);
    dlclose(handle);
    return function && !is_hook(function) ? function : NULL;
}

static struct lookup look_up(const char *name, const void *caller)
{
    struct lookup found = {.function = dlsym(RTLD_NEXT, name), .end = UINTPTR_MAX};
    if (found.function)
        return found;
    struct object object = {.address = (uintptr_t)caller};
    if (dl_iterate_phdr(match_object, &object))
        found.function = find_in(object.path, name);
    found.start = object.start;
    found.end = object.end;
    /* After a tail call, the return address is in an object that need not link ggml. */
    object.address = 0;
    for (size_t i = 0; !found.function; i++) {
        object.skip = i;
        if (!dl_iterate_phdr(match_object, &object))
            break;
        found.function = find_in(object.path, name);
    }
    dlerror(); /* our misses are not the program's */
    return found;
}

void *find_function(const char *name, const void *caller)
{
    return look_up(name, caller).function;
}

void *find_function_again(struct lookup *last, const char *name, const void *caller)
{
    unsigned long long epoch = 0;
    dl_iterate_phdr(read_epoch, &epoch);
    if (epoch != last->epoch || (uintptr_t)caller < last->start || (uintptr_t)caller >= last->end) {
        *last = look_up(name, caller);
        last->epoch = epoch;
    }
    return last->function;
}
