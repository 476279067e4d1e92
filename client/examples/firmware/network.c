/*
 * Runs the small image classifier of network.json as firmware would: from two static arrays, with
 * no heap, no daemon and no libmemplan. The Makefile makes plan.h, which says where each tensor is.
 */
#include "plan.h"

#include <assert.h>
#include <stdint.h>
#include <stdio.h>

enum {
    FRAMES = 4
};

/* On a board, a section attribute would put each array in its memory. */
static _Alignas(PLAN_SRAM_ALIGNMENT) int8_t sram[PLAN_SRAM_PEAK];
static _Alignas(PLAN_PSRAM_ALIGNMENT) int8_t psram[PLAN_PSRAM_PEAK];

/* A square of pixels, row by row, with each pixel's channels together. */
struct tensor {
    int8_t *values;
    int side, channels;
};

/* The build fails if this file and the graph disagree on a size. */
#define TENSOR(name, ID, side, channels)                                                   \
    static_assert(PLAN_##ID##_SIZE == (side) * (side) * (channels), "the size of " #name); \
    static const struct tensor name = {                                                    \
        (PLAN_##ID##_POOL == PLAN_POOL_SRAM ? sram : psram) + PLAN_##ID##_OFFSET, side, channels}

TENSOR(image, IMAGE, 32, 3);
TENSOR(stem, STEM, 32, 8);
TENSOR(active, ACTIVE, 32, 8);
TENSOR(branch, BRANCH, 32, 8);
TENSOR(sum, SUM, 32, 8);
TENSOR(half, HALF, 16, 8);
TENSOR(features, FEATURES, 16, 16);
TENSOR(quarter, QUARTER, 8, 16);
TENSOR(scores, SCORES, 1, 10);

/* ---- Kernels, which know nothing of where the bytes are ---- */

static int count(struct tensor tensor)
{
    return tensor.side * tensor.side * tensor.channels;
}

static int8_t *pixel(struct tensor tensor, int y, int x)
{
    return &tensor.values[(y * tensor.side + x) * tensor.channels];
}

static int8_t saturate(int32_t value)
{
    if (value < INT8_MIN)
        return INT8_MIN;
    return (int8_t)(value > INT8_MAX ? INT8_MAX : value);
}

/* From -127 to 127. It stands in for trained weights, which would be in flash, and for a camera. */
static int32_t noise(uint32_t source, uint32_t index)
{
    uint32_t bits = (index + (source << 20)) * 2654435761U;
    bits = (bits ^ bits >> 15) * 2654435761U;
    return (int32_t)(bits >> 16) % 255 - 127;
}

static int32_t dot(const int8_t *values, int length, uint32_t layer, int first_weight)
{
    int32_t total = 0;
    for (int i = 0; i < length; i++)
        total += values[i] * noise(layer, (uint32_t)(first_weight + i));
    return total;
}

/* One filter of 3 by 3 pixels. Beyond the edges are zeros. */
static int32_t filter_at(struct tensor in, int y, int x, uint32_t layer, int filter)
{
    int32_t total = 0;
    for (int tap = 0; tap < 9; tap++) {
        int row = y + tap / 3 - 1, column = x + tap % 3 - 1;
        if (row >= 0 && row < in.side && column >= 0 && column < in.side)
            total +=
                dot(pixel(in, row, column), in.channels, layer, (9 * filter + tap) * in.channels);
    }
    return total;
}

static void convolve(struct tensor out, struct tensor in, uint32_t layer)
{
    for (int y = 0; y < out.side; y++)
        for (int x = 0; x < out.side; x++)
            for (int filter = 0; filter < out.channels; filter++)
                pixel(out, y, x)[filter] = saturate(filter_at(in, y, x, layer, filter) / 768);
}

/* This and add read each value before they write it, so the graph lets them work in place. */
static void relu(struct tensor out, struct tensor in)
{
    for (int i = 0; i < count(out); i++)
        out.values[i] = (int8_t)(in.values[i] > 0 ? in.values[i] : 0);
}

static void add(struct tensor out, struct tensor a, struct tensor b)
{
    for (int i = 0; i < count(out); i++)
        out.values[i] = saturate(a.values[i] + b.values[i]);
}

/* The mean of each 2 by 2 pixels. */
static void shrink(struct tensor out, struct tensor in)
{
    for (int y = 0; y < out.side; y++)
        for (int x = 0; x < out.side; x++)
            for (int channel = 0; channel < out.channels; channel++) {
                int32_t total = 0;
                for (int i = 0; i < 4; i++)
                    total += pixel(in, 2 * y + i / 2, 2 * x + i % 2)[channel];
                pixel(out, y, x)[channel] = (int8_t)(total / 4);
            }
}

static void dense(struct tensor out, struct tensor in, uint32_t layer)
{
    for (int i = 0; i < count(out); i++)
        out.values[i] = saturate(dot(in.values, count(in), layer, i * count(in)) / 1024);
}

/* ---- The network ---- */

/* The offsets are safe only if the ops run in the graph's order. */
static void classify(void)
{
    convolve(stem, image, 1);
    relu(active, stem);
    convolve(branch, active, 2);
    add(sum, active, branch);
    shrink(half, sum);
    convolve(features, half, 3);
    shrink(quarter, features);
    dense(scores, quarter, 4);
}

int main(void)
{
    for (uint32_t frame = 0; frame < FRAMES; frame++) {
        /* Other tensors reuse the input's bytes, so it is written anew before each run. */
        for (int i = 0; i < count(image); i++)
            image.values[i] = (int8_t)noise(100 + frame, (uint32_t)i);
        classify();
        printf("scores:");
        for (int i = 0; i < count(scores); i++)
            printf(" %d", scores.values[i]);
        printf("\n");
    }
    printf("%zu bytes of SRAM and %zu of PSRAM\n", sizeof sram, sizeof psram);
    return 0;
}
