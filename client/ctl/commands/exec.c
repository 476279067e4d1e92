#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/programs.h"
#include "client/ctl/commands/command.h"

#include <errno.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define LIBRARY "libmemplan-preload.so"

/* As in a shell. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

/* The program may change its folder before it connects. */
static bool pass_socket(const char *path)
{
    struct sockaddr_un address;
    AUTO(char) *whole = realpath(path, NULL);
    bool fits = whole && strlen(whole) < sizeof address.sun_path;
    return setenv("MEMPLAN_SOCKET", fits ? whole : path, 1) == 0;
}

/* Ours comes last, since some, such as a sanitizer's, have to be first. */
static bool add_preload(const char *library)
{
    const char *others = getenv("LD_PRELOAD");
    char *list;
    if (!others || !*others)
        return setenv("LD_PRELOAD", library, 1) == 0;
    if (asprintf(&list, "%s:%s", others, library) < 0)
        return false;
    bool is_set = setenv("LD_PRELOAD", list, 1) == 0;
    free(list);
    return is_set;
}

static bool pass_options(const struct arguments *arguments)
{
    const char *socket = arguments->text[OPTION_SOCKET];
    bool keep = arguments->given & WITH(KEEP);
    return (!socket || pass_socket(socket)) &&
           (keep ? setenv("MEMPLAN_EXEC_KEEP", "1", 1) : unsetenv("MEMPLAN_EXEC_KEEP")) == 0;
}

static void prepare_environment(const struct arguments *arguments)
{
    AUTO(char) *built = find_sibling(".libs/" LIBRARY);
    const char *library = built ? built : LIBDIR "/" LIBRARY;
    if (access(library, R_OK) != 0)
        say("nothing is shared: cannot read %s: %s", library, strerror(errno));
    else if (strpbrk(library, " :"))
        say("nothing is shared: LD_PRELOAD cannot name %s, which has a space or a colon", library);
    else if (!pass_options(arguments) || !add_preload(library))
        say("nothing is shared: out of memory");
}

static enum exit_status run(const struct arguments *arguments)
{
    prepare_environment(arguments);
    execvp(arguments->program[0], arguments->program);
    int cause = errno;
    say("cannot run %s: %s", quote(arguments->program[0]).text, strerror(cause));
    exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

const struct command exec_command = {
    .name = "exec",
    .operands = {"COMMAND"},
    .runs_program = true,
    .summary = "Run a program so that it shares its ggml weights",
    .details = "Becomes COMMAND, with a library preloaded that gives your processes one copy of\n"
               "the weights that they have in common. Where that cannot be done, the program\n"
               "runs as usual, and one line on stderr says why. The exit status is COMMAND's;\n"
               "127 if it is not found, and 126 if it cannot be run.",
    .options = WITH(KEEP),
    .run = run,
};
