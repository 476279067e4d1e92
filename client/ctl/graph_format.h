/* Graphs as JSON. docs/graphs.md describes the format. */
#pragma once

#include "client/ctl/input.h"
#include "client/ctl/lines.h"

bool read_graph(struct input *input, struct lines *lines);

/* Gives a memplan_order or a memplan_kind. */
bool parse_order(const char *text, uint64_t *order);
bool parse_kind(const char *text, uint64_t *kind);
#define ORDER_CHOICES "listed, streams, any or best"
#define KIND_CHOICES "temporary, input, output, persistent or external"
