#include "client/ctl/report/comparison.h"

#include <sys/param.h>

uint64_t fragmentation_of(const struct comparison *comparison, const struct attempt *attempt)
{
    if (attempt->peak == MEMPLAN_NONE)
        return MEMPLAN_NONE;
    return attempt->peak - MIN(attempt->peak, comparison->bound);
}

const char *remark_on(const struct comparison *comparison, const struct attempt *attempt)
{
    static const char *const remarks[] = {
        [OUTCOME_NOT_RUN] = "not run",
        [OUTCOME_FINISHED] = "",
        [OUTCOME_INTERRUPTED] = "interrupted",
        [OUTCOME_TOO_LARGE] = "left to memplanctl compare",
    };
    return fragmentation_of(comparison, attempt) == 0 ? "optimal" : remarks[attempt->outcome];
}
