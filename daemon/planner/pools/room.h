/* The bytes that a pool has left in each section, as a tree of minima. They may be negative. */
#pragma once

#include "daemon/planner/pools/choosing.h"

struct room {
    struct room_node *nodes;
    size_t leaves, sections;
};

/* Starts at zero everywhere. False when out of memory. Free `nodes` afterwards. */
bool room_init(struct room *room, size_t sections);
void room_reset(struct room *room, const uint64_t *bytes);

void room_add(struct room *room, struct piece piece, int64_t bytes);
void room_take(struct room *room, const struct choosing *choosing, size_t item);
void room_give_back(struct room *room, const struct choosing *choosing, size_t item);
int64_t room_least_in(const struct room *room, struct piece piece);
bool room_has_space(struct room *room, const struct choosing *choosing, size_t item);

/* The bytes left in the section that has the fewest. */
int64_t room_least(const struct room *room);
uint32_t room_tightest_section(const struct room *room);
