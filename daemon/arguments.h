/* The command line. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A number that it does not give is MP_NONE. */
struct arguments {
    char socket_path[PATH_MAX];
    mode_t socket_mode;
    const char *config_path; /* or NULL */
    bool config_is_optional, only_checks_config, is_private;
    uint64_t budget, cache, cache_idle_ms, store_size;
};

/* Exits after --help, --version or a usage error. */
void arguments_parse(struct arguments *arguments, int argc, char **argv);
