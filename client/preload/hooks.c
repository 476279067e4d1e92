/*
 * The functions of ggml that this library stands in for. They take only pointers and an enum.
 *
 * A buffer is named as weights before it is filled, and is shared when a graph is first built on
 * it. A moment that says nothing of the buffer, such as a new scheduler, would not do: another
 * thread may be halfway through loading a second model, and would lose what it writes.
 */
#include "client/preload/lookup.h"
#include "client/preload/weights.h"

#include <stddef.h>

enum {
    USAGE_WEIGHTS = 1
};

/* How a ggml_tensor begins. `buffer` is only compared, so with another layout nothing is shared. */
struct tensor {
    int type;
    void *buffer;
};

#pragma GCC visibility push(default)
void ggml_backend_buffer_set_usage(void *buffer, int usage);
void ggml_backend_buffer_free(void *buffer);
void *ggml_get_rows(void *context, struct tensor *table, void *rows);
void *ggml_mul_mat(void *context, struct tensor *matrix, void *input);
void *ggml_mul_mat_id(void *context, struct tensor *matrices, void *input, void *ids);
#pragma GCC visibility pop

#define FIND_REAL(hook)                      \
    static _Thread_local struct lookup last; \
    __typeof__(hook) *real = find_function_again(&last, #hook, __builtin_return_address(0))

void ggml_backend_buffer_set_usage(void *buffer, int usage)
{
    FIND_REAL(ggml_backend_buffer_set_usage);
    if (!real)
        return;
    real(buffer, usage);
    if (usage == USAGE_WEIGHTS)
        weights_add(buffer, real);
    else
        weights_remove(buffer, true);
}

void ggml_backend_buffer_free(void *buffer)
{
    FIND_REAL(ggml_backend_buffer_free);
    weights_remove(buffer, false);
    if (real)
        real(buffer);
}

void *ggml_get_rows(void *context, struct tensor *table, void *rows)
{
    FIND_REAL(ggml_get_rows);
    weights_use(table->buffer);
    return real ? real(context, table, rows) : NULL;
}

void *ggml_mul_mat(void *context, struct tensor *matrix, void *input)
{
    FIND_REAL(ggml_mul_mat);
    weights_use(matrix->buffer);
    return real ? real(context, matrix, input) : NULL;
}

void *ggml_mul_mat_id(void *context, struct tensor *matrices, void *input, void *ids)
{
    FIND_REAL(ggml_mul_mat_id);
    weights_use(matrices->buffer);
    return real ? real(context, matrices, input, ids) : NULL;
}
