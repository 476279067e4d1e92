#include "client/ctl/formats/kind_list.h"

#include "client/ctl/base/message.h"

#include <fnmatch.h>
#include <string.h>

bool kind_list_add(struct kind_list *list, const char *glob, memplan_kind kind)
{
    if (list->count == MAX_KIND_PATTERNS)
        return fail("--external and --persistent may be given %d times at most; let a * stand for "
                    "many tensors",
                    MAX_KIND_PATTERNS);
    list->items[list->count++] = (struct kind_pattern){glob, kind};
    return true;
}

bool kind_list_apply(struct kind_list *list, const char *file, const char *id, memplan_kind *kind)
{
    const struct kind_pattern *earlier = NULL;
    for (size_t i = 0; i < list->count; i++) {
        struct kind_pattern *pattern = &list->items[i];
        /* An id such as x[0] names itself, though as a glob it would not. */
        if (strcmp(pattern->glob, id) != 0 && fnmatch(pattern->glob, id, 0) != 0)
            continue;
        if (earlier && earlier->kind != pattern->kind)
            return fail_at(file, 0, "tensor %s matches both %s %s and %s %s; narrow one of them",
                           quote(id).text, kind_flag(earlier->kind), quote(earlier->glob).text,
                           kind_flag(pattern->kind), quote(pattern->glob).text);
        pattern->has_matched = true;
        *kind = pattern->kind;
        earlier = pattern;
    }
    return true;
}

bool kind_list_check_matched(const struct kind_list *list, const char *file)
{
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i].has_matched)
            return fail_at(file, 0,
                           "%s %s matches no tensor; a pattern covers the whole id, and plan "
                           "--json lists the ids",
                           kind_flag(list->items[i].kind), quote(list->items[i].glob).text);
    return true;
}
