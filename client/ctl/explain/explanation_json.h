/* An explanation for programs. */
#pragma once

#include "client/ctl/base/json.h"
#include "client/ctl/report/explanation.h"
#include "client/ctl/report/picture.h"

/* Its members of the open object. */
bool json_explanation(struct json *json, const struct explanation *explanation,
                      const struct picture *picture);
