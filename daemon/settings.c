#include "daemon/settings.h"

#include "daemon/log.h"
#include "daemon/machine.h"
#include "proto/limits.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2
};

/* Arenas are mapped whole, and an address space is not much larger than this. */
#define MAX_BUDGET ((uint64_t)8 << 40)

static const char usage[] =
    "usage: mempland [OPTION]...\n"
    "Packs buffers with known lifetimes into shared memory.\n\n"
    "  --socket PATH        default: $MEMPLAN_SOCKET, else $XDG_RUNTIME_DIR/" MP_USER_SOCKET ",\n"
    "                       else " MP_SYSTEM_SOCKET "\n"
    "  --socket-mode OCTAL  who may connect (default: 600)\n"
    "  --memory BYTES       the budget for all regions; takes K, M and G\n"
    "                       (default: half of RAM or of the cgroup's limit, whichever is less)\n"
    "  --cache BYTES        released pages to keep warm (default: a quarter of the budget)\n"
    "  --cache-idle SECONDS and for how long (default: 60)\n"
    "  --private            serve the one connection on descriptor 3, and end with it\n"
    "  --help, --version\n";

static _Noreturn void refuse(const char *flag, const char *value, const char *expected)
{
    log_line(LOG_ERR, "%s: %s is not %s", flag, mp_quote(value).text, expected);
    exit(EXIT_USAGE);
}

static bool parse_bytes(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    char *end;
    *bytes = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || *bytes > MP_MAX_NUMBER >> shift)
        return false;
    *bytes <<= shift;
    return true;
}

static bool parse_seconds(const char *text, uint64_t *milliseconds)
{
    char *end;
    double seconds = strtod(text, &end);
    bool valid = isdigit((unsigned char)*text) && !*end && seconds < 1e12;
    *milliseconds = valid ? (uint64_t)(seconds * 1000) : 0;
    return valid;
}

static bool parse_mode(const char *text, mode_t *mode)
{
    char *end;
    unsigned long bits = strtoul(text, &end, 8);
    *mode = (mode_t)bits;
    return isdigit((unsigned char)*text) && !*end && bits <= 0777;
}

static void set_defaults(struct settings *settings)
{
    *settings = (struct settings){
        .socket_path = MP_SYSTEM_SOCKET,
        .socket_mode = 0600,
        .budget = machine_memory() / 2,
        .cache = MP_NONE,
        .cache_idle_ms = 60 * 1000,
        .search_threads = machine_cores(),
#define RESOURCE_LIMIT(symbol, noun, limit) limit,
        .limits = {RESOURCES(RESOURCE_LIMIT)},
#undef RESOURCE_LIMIT
    };
    const char *chosen = getenv("MEMPLAN_SOCKET"), *runtime = getenv("XDG_RUNTIME_DIR");
    if (chosen && *chosen)
        snprintf(settings->socket_path, sizeof settings->socket_path, "%s", chosen);
    else if (runtime && *runtime)
        snprintf(settings->socket_path, sizeof settings->socket_path, "%s/" MP_USER_SOCKET,
                 runtime);
}

static void apply_flag(struct settings *settings, int flag, const char *value)
{
    switch (flag) {
    case 's':
        if (!*value)
            refuse("--socket", value, "a path");
        snprintf(settings->socket_path, sizeof settings->socket_path, "%s", value);
        break;
    case 'o':
        if (!parse_mode(value, &settings->socket_mode))
            refuse("--socket-mode", value, "an octal mode such as 660");
        break;
    case 'm':
        if (!parse_bytes(value, &settings->budget) || settings->budget < machine_page_size() ||
            settings->budget > MAX_BUDGET)
            refuse("--memory", value, "a byte count from one page to 8T, such as 512M");
        break;
    case 'c':
        if (!parse_bytes(value, &settings->cache))
            refuse("--cache", value, "a byte count such as 512M");
        break;
    case 'i':
        if (!parse_seconds(value, &settings->cache_idle_ms))
            refuse("--cache-idle", value, "a number of seconds");
        break;
    case 'p':
        settings->is_private = true;
        break;
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    case 'V':
        puts("mempland " PACKAGE_VERSION);
        exit(EXIT_SUCCESS);
    default:
        fputs("Try 'mempland --help'.\n", stderr);
        exit(EXIT_USAGE);
    }
}

void settings_from_arguments(struct settings *settings, int argc, char **argv)
{
    static const struct option flags[] = {
        {"socket", required_argument, NULL, 's'},
        {"socket-mode", required_argument, NULL, 'o'},
        {"memory", required_argument, NULL, 'm'},
        {"cache", required_argument, NULL, 'c'},
        {"cache-idle", required_argument, NULL, 'i'},
        {"private", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    set_defaults(settings);
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;)
        apply_flag(settings, flag, optarg);
    if (settings->cache == MP_NONE)
        settings->cache = settings->budget / 4;
    if (optind < argc)
        refuse("argument", argv[optind], "an option; try 'mempland --help'");
}
