/* What must be known of a request before any memory is spent on it. It refuses nothing. */
#pragma once

#include "daemon/plans/encoded_plan.h"
#include "daemon/plans/plan_cost.h"

struct plan_survey {
    unsigned char digest[DIGEST_BYTES]; /* of the params, but for `threads` and `progress` */
    struct plan_shape shape;
    uint64_t threads; /* 0 for all */
    uint64_t time_limit_ms;
    bool wants_progress;
};

/* `params` is the encoded `[params]` of a message that the frame scanner has passed. */
void plan_survey_take(struct plan_survey *survey, const char *params, size_t size);
