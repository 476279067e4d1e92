/* A plan as macros for C and C++. docs/header.md describes them. */
#pragma once

#include "client/ctl/formats/c_names.h"

bool names_c_header(const char *path);
/* `options` are those that shaped the plan, each after a space. */
bool write_c_header(FILE *stream, const struct input *input, const memplan_plan *plan,
                    const char *prefix, const char *options);
