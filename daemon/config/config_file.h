/* Reads the configuration file, which docs/service.md describes. */
#pragma once

#include "daemon/config/settings.h"

#include <stdio.h>

/* Lays the file over `settings`. An error names the path, the line and the cause. */
bool config_file_read(struct settings *settings, FILE *file, const char *path,
                      struct mp_error *error);
