/* A transformer block in ggml, with seeded weights, for the adapter's tests and benchmark. */
#pragma once

#include <ggml-cpu.h>

struct block {
    int width, cache_length; /* 0 for no KV cache */
    struct ggml_context *context;
    ggml_backend_buffer_t buffer;
    struct ggml_tensor *norms[2], *query, *key, *value, *mix, *gate, *up, *down;
    struct ggml_tensor *key_cache, *value_cache;
};

/* The graph for some tokens that follow `past` cached ones. Its tensors have no data yet. */
struct pass {
    int past;
    struct ggml_context *context;
    struct ggml_cgraph *graph;
    struct ggml_tensor *input, *positions, *mask, *output;
};

struct block block_new(int width, int cache_length);
void block_free(struct block *block);

struct pass pass_new(const struct block *block, int tokens, int past);
/* Sets seeded inputs and computes. Returns a copy of the output, to be freed, or NULL. */
float *pass_compute(const struct pass *pass, ggml_backend_t backend, uint64_t seed);
void pass_free(struct pass *pass);
