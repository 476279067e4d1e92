/* What libFuzzer calls in each target. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static inline FILE *stream_of(const uint8_t *data, size_t size)
{
    FILE *stream = fmemopen((void *)data, size, "r");
    REQUIRE(stream);
    return stream;
}
