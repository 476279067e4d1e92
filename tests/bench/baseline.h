/* What benchmarks compare themselves with, measured in the same run. */
#pragma once

#include <stddef.h>

double now_ns(void);
/* Sorts the samples. */
double median(double *samples, size_t count);
/* The mean time to send a short message to another process over a Unix socket and get it back. */
double socket_round_trip_ns(unsigned trips);
