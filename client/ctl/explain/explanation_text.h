/* An explanation for people. */
#pragma once

#include "client/ctl/report/explanation.h"
#include "client/ctl/report/picture.h"

/* To stdout. Long lists are cut short. */
bool print_explanation(const struct explanation *explanation, const struct picture *picture);
