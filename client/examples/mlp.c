/*
 * Trains a small multilayer perceptron twice with the same code: in a region, and on malloc. Layer
 * i runs forward at step i, and backward at memplan_backward_step. Its weighted sums are not kept
 * in between but computed again, in scratch that memplan_plan_overlay finds among idle bytes.
 */
#include <memplan.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LAYERS = 6,
    BATCH = 128,
    HIDDEN = 24,
    ITERATIONS = 100
};
static const size_t widths[LAYERS + 1] = {4, HIDDEN, HIDDEN, HIDDEN, HIDDEN, HIDDEN, 1};
static const float learning_rate = 0.1f;

/* A layer's buffers. Buffer number ROLES * layer + role has that role in that layer. */
enum role {
    WEIGHTS,  /* a row for each output, with the bias last */
    OUTPUT,   /* a row for each sample */
    GRADIENT, /* of the loss, by the output */
    ROLES
};
enum {
    SAMPLES = ROLES * LAYERS,
    BUFFERS
};

struct network {
    float *buffers[BUFFERS];
    float *scratch[LAYERS];
};

/* ---- Training, which knows nothing of where the bytes are ---- */

static float *buffer(const struct network *network, size_t layer, enum role role)
{
    return network->buffers[ROLES * layer + role];
}

static float *input_of(const struct network *network, size_t layer)
{
    return layer ? buffer(network, layer - 1, OUTPUT) : network->buffers[SAMPLES];
}

static void randomise(float *values, size_t count, float scale, uint32_t *state)
{
    for (size_t i = 0; i < count; i++) {
        *state = *state * 1664525 + 1013904223;
        values[i] = scale * ((float)(*state >> 16) / 32768 - 1);
    }
}

/* The activation is softsign: x / damping(x). */
static float damping(float x)
{
    return x < 0 ? 1 - x : 1 + x;
}

static float *weighted_sums(const struct network *network, size_t layer)
{
    size_t in = widths[layer], out = widths[layer + 1];
    const float *input = input_of(network, layer);
    float *sums = network->scratch[layer];
    for (size_t i = 0; i < BATCH; i++)
        for (size_t j = 0; j < out; j++) {
            const float *row = buffer(network, layer, WEIGHTS) + j * (in + 1);
            float sum = row[in];
            for (size_t k = 0; k < in; k++)
                sum += row[k] * input[i * in + k];
            sums[i * out + j] = sum;
        }
    return sums;
}

static void forward(const struct network *network, size_t layer)
{
    const float *sums = weighted_sums(network, layer);
    for (size_t i = 0; i < BATCH * widths[layer + 1]; i++)
        buffer(network, layer, OUTPUT)[i] = sums[i] / damping(sums[i]);
}

/* Returns the mean squared error, and sets the last layer's gradient. */
static float measure_loss(const struct network *network)
{
    float loss = 0;
    for (size_t i = 0; i < BATCH; i++) {
        const float *x = input_of(network, 0) + i * widths[0];
        float miss = buffer(network, LAYERS - 1, OUTPUT)[i] - (x[0] * x[1] + x[2] - x[3]) / 4;
        buffer(network, LAYERS - 1, GRADIENT)[i] = 2 * miss / BATCH;
        loss += miss * miss / BATCH;
    }
    return loss;
}

/* `deltas` are the loss's gradient by the weighted sums. */
static void pass_gradient_back(const struct network *network, size_t layer, const float *deltas)
{
    size_t in = widths[layer], out = widths[layer + 1];
    const float *weights = buffer(network, layer, WEIGHTS);
    for (size_t i = 0; i < BATCH; i++)
        for (size_t k = 0; k < in; k++) {
            float sum = 0;
            for (size_t j = 0; j < out; j++)
                sum += deltas[i * out + j] * weights[j * (in + 1) + k];
            buffer(network, layer - 1, GRADIENT)[i * in + k] = sum;
        }
}

static void update_weights(const struct network *network, size_t layer, const float *deltas)
{
    size_t in = widths[layer], out = widths[layer + 1];
    const float *input = input_of(network, layer);
    for (size_t i = 0; i < BATCH; i++)
        for (size_t j = 0; j < out; j++) {
            float *row = buffer(network, layer, WEIGHTS) + j * (in + 1);
            float step = learning_rate * deltas[i * out + j];
            for (size_t k = 0; k < in; k++)
                row[k] -= step * input[i * in + k];
            row[in] -= step;
        }
}

static void backward(const struct network *network, size_t layer)
{
    float *deltas = weighted_sums(network, layer);
    for (size_t i = 0; i < BATCH * widths[layer + 1]; i++)
        deltas[i] = buffer(network, layer, GRADIENT)[i] / (damping(deltas[i]) * damping(deltas[i]));
    if (layer > 0)
        pass_gradient_back(network, layer, deltas);
    update_weights(network, layer, deltas);
}

static void train(const struct network *network, float losses[ITERATIONS])
{
    uint32_t state = 1;
    for (size_t layer = 0; layer < LAYERS; layer++)
        randomise(buffer(network, layer, WEIGHTS), (widths[layer] + 1) * widths[layer + 1], 0.5f,
                  &state);
    for (size_t i = 0; i < ITERATIONS; i++) {
        randomise(input_of(network, 0), BATCH * widths[0], 1, &state);
        for (size_t layer = 0; layer < LAYERS; layer++)
            forward(network, layer);
        losses[i] = measure_loss(network);
        for (size_t layer = LAYERS; layer-- > 0;)
            backward(network, layer);
    }
}

/* ---- Memory ---- */

static uint64_t batch_bytes(size_t width)
{
    return BATCH * width * sizeof(float);
}

/* The loss is measured as the last layer's backward step begins. */
static memplan_problem *describe_buffers(void)
{
    memplan_problem *problem = memplan_problem_new();
    uint64_t end = memplan_backward_step(LAYERS, 0) + 1;
    for (size_t layer = 0; layer < LAYERS; layer++) {
        size_t in = widths[layer], out = widths[layer + 1];
        uint64_t back = memplan_backward_step(LAYERS, layer);
        uint64_t next_back = layer + 1 < LAYERS ? memplan_backward_step(LAYERS, layer + 1) : back;
        memplan_problem_add_buffer(problem, NULL, (in + 1) * out * sizeof(float), 0, end);
        memplan_problem_add_buffer(problem, NULL, batch_bytes(out), layer, next_back + 1);
        memplan_problem_add_buffer(problem, NULL, batch_bytes(out), next_back, back + 1);
    }
    memplan_problem_add_buffer(problem, NULL, batch_bytes(widths[0]), 0, end);
    return problem;
}

/*
 * Finds each layer's scratch. The deepest layers run when memory is fullest, so theirs may find no
 * room. It then becomes a buffer, with a gap between its two steps, and the problem is solved
 * again.
 */
static memplan_plan *plan_with_scratch(memplan_connection *connection, memplan_problem *problem,
                                       uint64_t offsets[LAYERS], memplan_error **error)
{
    size_t own_buffer[LAYERS] = {0};
    memplan_plan *plan = memplan_solve(connection, problem, NULL, error);
    for (size_t layer = LAYERS; plan && layer-- > 0;) {
        uint64_t size = batch_bytes(widths[layer + 1]), back = memplan_backward_step(LAYERS, layer);
        offsets[layer] = own_buffer[layer] ? memplan_plan_offset(plan, own_buffer[layer])
                                           : memplan_plan_overlay(plan, size, 64, layer, back);
        if (offsets[layer] != MEMPLAN_NONE)
            continue;
        own_buffer[layer] = memplan_problem_add_buffer(problem, NULL, size, layer, back + 1);
        if (layer + 1 < back)
            memplan_problem_add_gap(problem, own_buffer[layer], layer + 1, back);
        memplan_plan_free(plan);
        plan = memplan_solve(connection, problem, NULL, error);
        layer = LAYERS; /* the offsets have changed */
    }
    return plan;
}

static void train_in_region(const memplan_region *region, const uint64_t scratch_offsets[LAYERS],
                            float losses[ITERATIONS])
{
    struct network network;
    for (size_t i = 0; i < BUFFERS; i++)
        network.buffers[i] = memplan_region_at(region, i);
    for (size_t layer = 0; layer < LAYERS; layer++)
        network.scratch[layer] =
            (void *)((char *)memplan_region_data(region) + scratch_offsets[layer]);
    train(&network, losses);
}

static float *allocate(uint64_t size, uint64_t *total)
{
    float *block = malloc(size);
    if (!block)
        err(1, "cannot allocate");
    *total += size;
    return block;
}

/* With a block for each buffer, and one for all the scratch. Returns their bytes. */
static uint64_t train_on_malloc(const memplan_plan *plan, float losses[ITERATIONS])
{
    struct network network;
    uint64_t total = 0;
    float *scratch = allocate(batch_bytes(HIDDEN), &total);
    for (size_t i = 0; i < BUFFERS; i++)
        network.buffers[i] = allocate(memplan_plan_size(plan, i), &total);
    for (size_t layer = 0; layer < LAYERS; layer++)
        network.scratch[layer] = scratch;
    train(&network, losses);
    for (size_t i = 0; i < BUFFERS; i++)
        free(network.buffers[i]);
    free(scratch);
    return total;
}

int main(void)
{
    memplan_error *error = NULL;
    uint64_t scratch_offsets[LAYERS] = {0};
    memplan_connection *connection = memplan_connect_private(NULL, &error);
    memplan_problem *problem = describe_buffers();
    memplan_plan *plan = plan_with_scratch(connection, problem, scratch_offsets, &error);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, &error);
    if (!region)
        errx(1, "%s", memplan_error_message(error));

    float planned[ITERATIONS], plain[ITERATIONS];
    train_in_region(region, scratch_offsets, planned);
    uint64_t malloc_peak = train_on_malloc(plan, plain);
    int identical = 0;
    for (size_t i = 0; i < ITERATIONS; i++)
        identical += planned[i] == plain[i];

    printf("in a region: loss %.9g to %.9g, peak %" PRIu64 " bytes\n", planned[0],
           planned[ITERATIONS - 1], memplan_plan_peak(plan));
    printf("on malloc:   loss %.9g to %.9g, peak %" PRIu64 " bytes, with a block per buffer\n",
           plain[0], plain[ITERATIONS - 1], malloc_peak);
    printf("%d of %d losses are identical; the overlay found scratch for %zu of %d layers\n",
           identical, ITERATIONS, LAYERS - (memplan_plan_buffer_count(plan) - BUFFERS), LAYERS);

    memplan_release(region, NULL);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    memplan_disconnect(connection);
    return identical == ITERATIONS ? 0 : 1;
}
