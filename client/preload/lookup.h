/* Finding the function that a call would have reached without this library. */
#pragma once

#include <stdint.h>

/*
 * A process may hold several copies of ggml and may unload them, so the answer depends on the
 * address of the caller. NULL if nothing that is loaded has the function.
 */
void *find_function(const char *name, const void *caller);

/* One thread's last answer for one name. It starts as zeros. */
struct lookup {
    void *function;
    uintptr_t start, end;     /* the callers that it holds for */
    unsigned long long epoch; /* and until which load or unload */
};

void *find_function_again(struct lookup *last, const char *name, const void *caller);
