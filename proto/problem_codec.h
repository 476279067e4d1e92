/* A problem as the protocol's `buffers` map. */
#pragma once

#include "proto/problem.h"
#include "proto/reader.h"
#include "proto/writer.h"

/* Leaves out the columns that hold only defaults. Returns the map, for more columns. */
struct mp_map mp_put_problem(struct mp_writer *writer, const struct mp_problem *problem);
void mp_put_names(struct mp_writer *writer, const struct mp_names *names);

/*
 * Fills an empty problem and checks it. The caller clears it, after a failure too. Of the columns
 * `pool` and `accesses`, only the lengths are checked.
 */
bool mp_read_problem(const msgpack_object *map, struct mp_problem *problem, struct mp_error *error);
