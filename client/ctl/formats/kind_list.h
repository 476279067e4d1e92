/* The kinds that --external and --persistent give to a graph's tensors. */
#pragma once

#include <memplan.h>

#define MAX_KIND_PATTERNS 256

/* All zero is empty. */
struct kind_list {
    struct kind_pattern {
        const char *glob;
        memplan_kind kind;
        bool has_matched;
    } items[MAX_KIND_PATTERNS];
    size_t count;
};

static inline const char *kind_flag(memplan_kind kind)
{
    return kind == MEMPLAN_KIND_EXTERNAL ? "--external" : "--persistent";
}

/* Each fails with a message. `file` is the input's name. */
bool kind_list_add(struct kind_list *list, const char *glob, memplan_kind kind);
/* Changes *kind if a pattern matches the id. */
bool kind_list_apply(struct kind_list *list, const char *file, const char *id, memplan_kind *kind);
bool kind_list_check_matched(const struct kind_list *list, const char *file);
