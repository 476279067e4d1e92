/* Checks that a plan is safe for a graph as it is now, whoever made the plan. */
#pragma once

#include "client/ggml/survey.h"

bool match_plan(const struct survey *survey, const memplan_plan *plan, memplan_error **error);
