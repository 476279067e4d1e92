/* Which operator each thread of a trace was running, and when. Times are in microseconds. */
#pragma once

#include "client/ctl/formats/elements.h"

/* All zero but `names` is empty. Free `spans`. */
struct operators {
    struct element_list *names; /* keeps them */
    struct operator_span *spans;
    size_t count, capacity;
    bool overflowed; /* then it is empty, and stays so */
};

/* Passes over what is no operator, or runs inside the one before it. */
bool operators_add(struct operators *operators, const char *name, uint32_t thread,
                   long double start, long double duration);
/* Comes between adding and finding. */
void operators_sort(struct operators *operators);
/* The outermost, since the innermost is nearly always aten::empty. NULL for none. */
const char *operator_at(const struct operators *operators, uint32_t thread, long double time);
