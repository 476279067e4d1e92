#include "client/preload/storage.h"

#include "client/preload/lookup.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Those that ggml takes from malloc. Host memory that is pinned for a GPU must keep its pages. */
static const char *const heap_kinds[] = {"CPU", "CPU_REPACK", "CPU_AARCH64", "CPU_KLEIDIAI", "AMX"};
static const char borrowed_kind[] = "CPU_Mapped";

typedef const char *name_fn(void *buffer);

/* An old ggml calls borrowed memory "CPU" too, and that has to outlive its buffer unchanged. */
static bool marks_borrowed_memory(name_fn *name_of, const void *code)
{
    void *(*borrow)(void *, size_t) = find_function("ggml_backend_cpu_buffer_from_ptr", code);
    void (*free_buffer)(void *) = find_function("ggml_backend_buffer_free", code);
    alignas(256) static char bytes[256];
    void *probe = borrow && free_buffer ? borrow(bytes, sizeof bytes) : NULL;
    if (!probe)
        return false;
    bool is_marked = strcmp(name_of(probe), borrowed_kind) == 0;
    free_buffer(probe);
    return is_marked;
}

struct storage storage_of(void *buffer, const void *code)
{
    name_fn *name_of = find_function("ggml_backend_buffer_name", code);
    size_t (*size_of)(void *) = find_function("ggml_backend_buffer_get_size", code);
    struct storage storage = {
        .size = SIZE_MAX,
        .obstacle = "this version of ggml is not recognised",
        .get_base = find_function("ggml_backend_buffer_get_base", code),
    };
    if (!name_of || !size_of || !storage.get_base || !marks_borrowed_memory(name_of, code))
        return storage;
    storage.size = size_of(buffer);
    const char *kind = name_of(buffer);
    for (size_t i = 0; i < sizeof heap_kinds / sizeof *heap_kinds; i++)
        if (strcmp(kind, heap_kinds[i]) == 0)
            storage.kind = heap_kinds[i];
    if (storage.kind)
        storage.obstacle = NULL;
    else if (strcmp(kind, borrowed_kind) == 0)
        storage.obstacle = "there is no need, as they are used straight from the file";
    else
        storage.obstacle = "they are in the memory of a GPU or another device";
    return storage;
}
