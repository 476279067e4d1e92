/* What kind of memory a ggml buffer has, asked of ggml's functions and not read from its structs.
 */
#pragma once

#include <stddef.h>

struct storage {
    size_t size;
    const char *obstacle; /* why it cannot be shared, or NULL */
    const char *kind;     /* ggml's name for it, if it can */
    void *(*get_base)(void *buffer);
};

/* `code` is any address in the ggml that made the buffer. */
struct storage storage_of(void *buffer, const void *code);
