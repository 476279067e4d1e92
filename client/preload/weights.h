/* The process's buffers of weights, from being named as such until they are freed. */
#pragma once

#include <stdbool.h>

/* It may still be empty. `code` is any address in its ggml. */
void weights_add(void *buffer, const void *code);
/* A graph is being built on it, so it is full. Any other pointer is ignored. */
void weights_use(void *buffer);
/* Makes it private memory again. Any other pointer is ignored. */
void weights_remove(void *buffer, bool keep_contents);
