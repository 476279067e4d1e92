/* A plan for people and for programs. */
#pragma once

#include "client/ctl/base/json.h"
#include "client/ctl/formats/elements.h"

/* False for a view and for an external tensor. */
bool has_own_bytes(const memplan_plan *plan, size_t index);

/* NULL without pools, and for an external tensor. */
const char *pool_name_of(const memplan_plan *plan, size_t index);

/* Buffers, peak, bound, fragmentation and the saving against no reuse, a line each; then the pools.
 */
void print_plan_summary(FILE *stream, const memplan_plan *plan,
                        const struct element_list *elements);
/* The start of one more such line. */
void print_label(FILE *stream, const char *label);

/* The plan's members of the open object. */
void json_plan(struct json *json, const memplan_plan *plan, const struct element_list *elements);
