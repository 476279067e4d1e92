/*
 * How high in its arena a region may lie. Small regions stay low, so that they cannot break up the
 * addresses that large ones need, and then a request within the budget always finds room.
 */
#pragma once

#include <stdint.h>

/* A region ends at or below this. Any place under it will do, so warm pages can decide. */
uint64_t ceiling_of(uint64_t budget, uint64_t size, uint64_t alignment);
/* The addresses that a budget needs. */
uint64_t ceiling_highest(uint64_t budget);
/* The largest budget for which so many addresses are enough. */
uint64_t ceiling_budget_within(uint64_t addresses);
