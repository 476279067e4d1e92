/* Where the settings come from: the defaults, then the file, then the flags. */
#pragma once

#include "daemon/config/settings.h"

struct settings_source {
    const char *path; /* or NULL */
    bool is_optional;
    uint64_t budget, cache, cache_idle_ms; /* MP_NONE unless a flag gives it */
};

/* May block. Clear the settings afterwards, even on failure. */
bool settings_load(struct settings *settings, const struct settings_source *source,
                   struct mp_error *error);
