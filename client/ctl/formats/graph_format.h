/* Graphs as JSON. docs/graphs.md describes the format. */
#pragma once

#include "client/ctl/formats/input.h"
#include "client/ctl/formats/lines.h"

bool read_graph(struct input *input, struct lines *lines);

/* Gives a memplan_order. */
bool parse_order(const char *text, uint64_t *order);
#define ORDER_CHOICES "listed, streams, any or best"
