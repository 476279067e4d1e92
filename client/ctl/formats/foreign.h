/* Files that people try and that cannot be planned. */
#pragma once

#include "client/ctl/formats/lines.h"

/* What such a file is and what to give instead, or NULL. No line of it has been read. */
const char *explain_foreign(const struct lines *lines);
