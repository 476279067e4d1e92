#include "daemon/arguments.h"

#include "daemon/base/log.h"
#include "daemon/config/quantity.h"
#include "proto/error.h"
#include "proto/limits.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_CONFIG SYSCONFDIR "/memplan/mempland.conf"

enum {
    EXIT_USAGE = 2
};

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
    "  --config FILE        settings, which the flags above override; SIGHUP reads it again\n"
    "  --config-if-exists FILE\n"
    "  --check-config [FILE]  only test the file (default: " SYSTEM_CONFIG ")\n"
    "  --store-size N       the unit's FileDescriptorStoreMax; clients past it are refused\n"
    "  --private            serve the one connection on descriptor 3, and end with it\n"
    "  --help, --version\n";

static _Noreturn void refuse(const char *flag, const char *value, const char *expected)
{
    log_line(LOG_ERR, "%s: %s is not %s", flag, mp_quote(value).text, expected);
    exit(EXIT_USAGE);
}

static void read_quantity(const char *flag, const char *text, quantity_parser *parse,
                          uint64_t *value)
{
    const char *expected = parse(text, value);
    if (expected)
        refuse(flag, text, expected);
}

static bool parse_mode(const char *text, mode_t *mode)
{
    char *end;
    unsigned long bits = strtoul(text, &end, 8);
    *mode = (mode_t)bits;
    return isdigit((unsigned char)*text) && !*end && bits <= 0777;
}

static void set_defaults(struct arguments *arguments)
{
    *arguments = (struct arguments){
        .socket_path = MP_SYSTEM_SOCKET,
        .socket_mode = 0600,
        .source = {.budget = MP_NONE, .cache = MP_NONE, .cache_idle_ms = MP_NONE},
        .fd_store_size = MP_NONE,
    };
    const char *chosen = getenv("MEMPLAN_SOCKET"), *runtime = getenv("XDG_RUNTIME_DIR");
    if (chosen && *chosen)
        snprintf(arguments->socket_path, sizeof arguments->socket_path, "%s", chosen);
    else if (runtime && *runtime)
        snprintf(arguments->socket_path, sizeof arguments->socket_path, "%s/" MP_USER_SOCKET,
                 runtime);
}

static void apply_flag(struct arguments *arguments, int flag, const char *value)
{
    switch (flag) {
    case 's':
        if (!*value)
            refuse("--socket", value, "a path");
        snprintf(arguments->socket_path, sizeof arguments->socket_path, "%s", value);
        break;
    case 'o':
        if (!parse_mode(value, &arguments->socket_mode))
            refuse("--socket-mode", value, "an octal mode such as 660");
        break;
    case 'm':
        read_quantity("--memory", value, parse_budget, &arguments->source.budget);
        break;
    case 'c':
        read_quantity("--cache", value, parse_bytes, &arguments->source.cache);
        break;
    case 'i':
        read_quantity("--cache-idle", value, parse_seconds, &arguments->source.cache_idle_ms);
        break;
    case 'n':
        read_quantity("--store-size", value, parse_count, &arguments->fd_store_size);
        break;
    case 'f':
    case 'F':
        arguments->source.path = value;
        arguments->source.is_optional = flag == 'F';
        break;
    case 'k':
        arguments->only_checks_config = true;
        arguments->source.path = value ? value : arguments->source.path;
        break;
    case 'p':
        arguments->is_private = true;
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

void arguments_parse(struct arguments *arguments, int argc, char **argv)
{
    static const struct option flags[] = {
        {"socket", required_argument, NULL, 's'},
        {"socket-mode", required_argument, NULL, 'o'},
        {"memory", required_argument, NULL, 'm'},
        {"cache", required_argument, NULL, 'c'},
        {"cache-idle", required_argument, NULL, 'i'},
        {"config", required_argument, NULL, 'f'},
        {"config-if-exists", required_argument, NULL, 'F'},
        {"check-config", optional_argument, NULL, 'k'},
        {"store-size", required_argument, NULL, 'n'},
        {"private", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    set_defaults(arguments);
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;)
        apply_flag(arguments, flag, optarg);
    if (arguments->only_checks_config && optind < argc)
        arguments->source.path = argv[optind++];
    if (arguments->only_checks_config && !arguments->source.path)
        arguments->source.path = SYSTEM_CONFIG;
    if (optind < argc)
        refuse("argument", argv[optind], "an option; try 'mempland --help'");
}
