#include "tests/bench/ggml_block.h"

#include <math.h>
#include <stdlib.h>

enum {
    HEAD_WIDTH = 64,
    HIDDEN_FACTOR = 3,
    MOST_TENSORS = 128
};

static struct ggml_context *new_context(void)
{
    size_t size = MOST_TENSORS * ggml_tensor_overhead() + ggml_graph_overhead();
    return ggml_init((struct ggml_init_params){.mem_size = size, .no_alloc = true});
}

static void fill(struct ggml_tensor *tensor, uint64_t *state, float scale)
{
    float *values = tensor->data;
    for (int64_t i = 0, count = ggml_nelements(tensor); i < count; i++) {
        *state = *state * 6364136223846793005U + 1442695040888963407U;
        values[i] = scale * ((float)(*state >> 40) / (1 << 23) - 1);
    }
}

struct block block_new(int width, int cache_length)
{
    struct block block = {width, cache_length, new_context()};
    struct ggml_context *c = block.context;
    for (int i = 0; i < 2; i++)
        block.norms[i] = ggml_new_tensor_1d(c, GGML_TYPE_F32, width);
    struct ggml_tensor **squares[] = {&block.query, &block.key, &block.value, &block.mix};
    for (int i = 0; i < 4; i++)
        *squares[i] = ggml_new_tensor_2d(c, GGML_TYPE_F32, width, width);
    block.gate = ggml_new_tensor_2d(c, GGML_TYPE_F32, width, HIDDEN_FACTOR * width);
    block.up = ggml_dup_tensor(c, block.gate);
    block.down = ggml_new_tensor_2d(c, GGML_TYPE_F32, HIDDEN_FACTOR * width, width);
    if (cache_length) {
        block.key_cache = ggml_new_tensor_2d(c, GGML_TYPE_F16, width, cache_length);
        block.value_cache = ggml_new_tensor_2d(c, GGML_TYPE_F16, cache_length, width);
    }
    block.buffer = ggml_backend_alloc_ctx_tensors_from_buft(c, ggml_backend_cpu_buffer_type());
    ggml_backend_buffer_clear(block.buffer, 0);
    uint64_t state = 1;
    for (struct ggml_tensor *t = ggml_get_first_tensor(c); t; t = ggml_get_next_tensor(c, t))
        if (t->type == GGML_TYPE_F32)
            fill(t, &state, ggml_is_vector(t) ? 1 : 2 / sqrtf((float)t->ne[0]));
    return block;
}

void block_free(struct block *block)
{
    ggml_backend_buffer_free(block->buffer);
    ggml_free(block->context);
}

static struct ggml_tensor *normed(struct ggml_context *c, struct ggml_tensor *x,
                                  struct ggml_tensor *weight)
{
    return ggml_mul(c, ggml_rms_norm(c, x, 1e-5F), weight);
}

static struct ggml_tensor *in_heads(struct ggml_context *c, struct ggml_tensor *x)
{
    return ggml_reshape_3d(c, x, HEAD_WIDTH, x->ne[0] / HEAD_WIDTH, x->ne[1]);
}

/* Stores the new keys by their row numbers, and gives all that are cached. */
static struct ggml_tensor *cached_keys(const struct block *block, const struct pass *pass,
                                       struct ggml_tensor *keys)
{
    struct ggml_context *c = pass->context;
    struct ggml_tensor *cache = block->key_cache;
    struct ggml_tensor *rows = ggml_reshape_2d(c, keys, block->width, keys->ne[2]);
    ggml_build_forward_expand(pass->graph, ggml_set_rows(c, cache, rows, pass->positions));
    return in_heads(c, ggml_view_2d(c, cache, block->width, pass->mask->ne[0], cache->nb[1], 0));
}

/* Stores the new values through a view, and gives all that are cached, transposed. */
static struct ggml_tensor *cached_values(const struct block *block, const struct pass *pass,
                                         struct ggml_tensor *values)
{
    struct ggml_context *c = pass->context;
    struct ggml_tensor *cache = block->value_cache;
    struct ggml_tensor *place = ggml_view_2d(c, cache, values->ne[1], block->width, cache->nb[1],
                                             (size_t)pass->past * cache->nb[0]);
    ggml_build_forward_expand(pass->graph, ggml_cpy(c, ggml_transpose(c, values), place));
    return ggml_view_3d(c, cache, pass->mask->ne[0], HEAD_WIDTH, block->width / HEAD_WIDTH,
                        cache->nb[1], HEAD_WIDTH * cache->nb[1], 0);
}

static struct ggml_tensor *attention(const struct block *block, const struct pass *pass,
                                     struct ggml_tensor *x)
{
    struct ggml_context *c = pass->context;
    struct ggml_tensor *q = in_heads(c, ggml_mul_mat(c, block->query, x));
    struct ggml_tensor *k = in_heads(c, ggml_mul_mat(c, block->key, x));
    struct ggml_tensor *v = ggml_mul_mat(c, block->value, x);
    q = ggml_rope(c, q, pass->positions, HEAD_WIDTH, GGML_ROPE_TYPE_NEOX);
    k = ggml_rope(c, k, pass->positions, HEAD_WIDTH, GGML_ROPE_TYPE_NEOX);
    if (block->cache_length) {
        k = cached_keys(block, pass, k);
        v = cached_values(block, pass, v);
    } else {
        v = ggml_cont(c, ggml_permute(c, in_heads(c, v), 1, 2, 0, 3));
    }
    struct ggml_tensor *scores =
        ggml_mul_mat(c, ggml_permute(c, k, 0, 2, 1, 3), ggml_permute(c, q, 0, 2, 1, 3));
    scores = ggml_soft_max_ext(c, scores, pass->mask, 1 / sqrtf(HEAD_WIDTH), 0);
    struct ggml_tensor *heads = ggml_permute(c, ggml_mul_mat(c, v, scores), 0, 2, 1, 3);
    return ggml_mul_mat(c, block->mix, ggml_cont_2d(c, heads, block->width, x->ne[1]));
}

static struct ggml_tensor *feed_forward(const struct block *block, struct ggml_context *c,
                                        struct ggml_tensor *x)
{
    struct ggml_tensor *gate = ggml_silu(c, ggml_mul_mat(c, block->gate, x));
    return ggml_mul_mat(c, block->down, ggml_mul(c, gate, ggml_mul_mat(c, block->up, x)));
}

struct pass pass_new(const struct block *block, int tokens, int past)
{
    struct ggml_context *c = new_context();
    struct pass pass = {past, c, ggml_new_graph(c)};
    pass.input = ggml_new_tensor_2d(c, GGML_TYPE_F32, block->width, tokens);
    pass.positions = ggml_new_tensor_1d(c, GGML_TYPE_I32, tokens);
    pass.mask = ggml_new_tensor_2d(c, GGML_TYPE_F32, past + tokens, tokens);
    ggml_set_input(pass.input);
    ggml_set_input(pass.positions);
    ggml_set_input(pass.mask);
    struct ggml_tensor *x = pass.input;
    x = ggml_add(c, attention(block, &pass, normed(c, x, block->norms[0])), x);
    pass.output = ggml_add(c, feed_forward(block, c, normed(c, x, block->norms[1])), x);
    ggml_set_output(pass.output);
    ggml_build_forward_expand(pass.graph, pass.output);
    return pass;
}

float *pass_compute(const struct pass *pass, ggml_backend_t backend, uint64_t seed)
{
    fill(pass->input, &seed, 1);
    int32_t *positions = pass->positions->data;
    float *mask = pass->mask->data;
    for (int token = 0; token < pass->mask->ne[1]; token++) {
        positions[token] = pass->past + token;
        for (int seen = 0; seen < pass->mask->ne[0]; seen++)
            *mask++ = seen <= positions[token] ? 0 : -INFINITY;
    }
    if (ggml_backend_graph_compute(backend, pass->graph) != GGML_STATUS_SUCCESS)
        return NULL;
    float *copy = malloc(ggml_nbytes(pass->output));
    if (copy)
        ggml_backend_tensor_get(pass->output, copy, 0, ggml_nbytes(pass->output));
    return copy;
}

void pass_free(struct pass *pass)
{
    ggml_free(pass->context);
}
