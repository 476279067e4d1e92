/* The command line. */
#pragma once

#include "daemon/config/load.h"

#include <limits.h>

/* A number that it does not give is MP_NONE. */
struct arguments {
    char socket_path[PATH_MAX];
    mode_t socket_mode;
    struct settings_source source;
    bool only_checks_config, is_private;
    uint64_t fd_store_size;
};

/* Exits after --help, --version or a usage error. */
void arguments_parse(struct arguments *arguments, int argc, char **argv);
