/*
 * Count in pages. Under a budget of B, a region of s pages ends at or below C(s) = B (1 + log2 s).
 * That is Robson's bound for first fit (1977), but it holds for any choice under the ceilings:
 *
 * Suppose that a request for n pages finds every start from 0 to C(n) - n blocked. A region of s
 * pages blocks at most s + n - 1 starts, so share its size among them: each gets s / (s + n - 1),
 * which grows with s. A start below B thus gets at least 1 / n. A start at C(t) can only be blocked
 * by a region of more than t pages, and gets at least t / (t + n - 1). Up to C(n) that adds up to
 *
 *     B / n + integral from 1 to n of t / (t + n - 1) dC(t)  =  B (1 / n + log2 (2 - 1 / n))  >=  B
 *
 * of which less than n falls above the last start. So more than B - n pages are in use, and the
 * request was not within the budget.
 *
 * An aligned region fits wherever its size and the padding that it may need would, so it counts as
 * both together.
 */
#include "daemon/memory/ceiling.h"

#include "daemon/base/machine.h"

#include <math.h>

uint64_t ceiling_of(uint64_t budget, uint64_t size, uint64_t alignment)
{
    uint64_t page = machine_page_size();
    uint64_t budget_pages = budget / page, pages = (size + alignment - page) / page;
    return (uint64_t)ceil((double)budget_pages * (1 + log2((double)pages))) * page;
}

uint64_t ceiling_highest(uint64_t budget)
{
    return ceiling_of(budget, budget, machine_page_size());
}

uint64_t ceiling_budget_within(uint64_t addresses)
{
    uint64_t budget = 0;
    for (uint64_t step = (uint64_t)1 << 47; step >= machine_page_size(); step /= 2)
        if (ceiling_highest(budget + step) <= addresses)
            budget += step;
    return budget;
}
