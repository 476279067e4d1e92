#include "client/ctl/commands/command.h"

#include <errno.h>
#include <fcntl.h>
#include <memplan.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &plan_command,    &explain_command, &verify_command,  &convert_command, &report_command,
    &compare_command, &overlay_command, &reserve_command, &remove_command,  &write_command,
    &read_command,    &fill_command,    &status_command,  &regions_command, &clients_command,
    &top_command,     &trim_command,    &evict_command,   &exec_command,    NULL,
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    say("unknown command %s; see memplanctl --help", quote(name).text);
    return NULL;
}

static bool runs_program(const char *name)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i]->runs_program;
    return false;
}

static size_t count_operands(const struct command *command)
{
    size_t count = 0;
    while (count < MAX_OPERANDS && command->operands[count])
        count++;
    return count;
}

static void print_overview(void)
{
    puts("Usage: memplanctl COMMAND [ARGUMENTS] [OPTIONS]\n\n"
         "Pack buffers with known lifetimes, and share them through mempland.\n\nCommands:");
    for (size_t i = 0; commands[i]; i++)
        printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
    print_options(COMMON_OPTIONS);
    puts("\nmemplanctl COMMAND --help describes a command.\n"
         "Exit status: 0 done; 1 error; 2 usage; 3 proved not to fit, or an invalid\n"
         "placement; 4 undecided.");
}

static void print_help(const struct command *command)
{
    printf("Usage: memplanctl %s", command->name);
    if (command->runs_program)
        printf(" [OPTIONS] --");
    for (size_t i = 0; i < count_operands(command); i++)
        printf(" %s", command->operands[i]);
    if (command->optional_operand)
        printf(" [%s]", command->optional_operand);
    print_option_usage(command->required_options);
    printf(" %s\n\n%s.\n\n%s\n", command->runs_program ? "[ARGUMENT...]" : "[OPTIONS]",
           command->summary, command->details);
    print_options(command->options | COMMON_OPTIONS);
}

static bool check_max_dim(const struct command *command, const struct arguments *arguments)
{
    if (!arguments->has_max_dim)
        return true;
    struct quoted dim = quote(arguments->dims[arguments->max_dim]);
    for (size_t i = 0; i < arguments->dim_count; i++) {
        const char *other = arguments->dims[i], *max = arguments->dims[arguments->max_dim];
        size_t length = (size_t)(strrchr(other, '=') - other);
        if (i != arguments->max_dim && strlen(max) == length + strlen("=max") &&
            strncmp(other, max, length) == 0)
            return fail("--dim gives both %s and %s; keep one", dim.text, quote(other).text);
    }
    if (!command->finds_max_dim)
        return fail("--dim %s is for plan, explain and reserve; give %s the number that plan finds",
                    dim.text, command->name);
    if (arguments->given & WITH(POOL))
        return fail("--dim %s is for one memory; give --capacity in place of --pool, or a number",
                    dim.text);
    return (arguments->given & WITH(CAPACITY)) ||
           fail("--dim %s finds the largest value that fits, so it needs --capacity BYTES",
                dim.text);
}

static bool check_usage(const struct command *command, const struct arguments *arguments)
{
    const char *name = command->name;
    size_t expected = count_operands(command);
    size_t most = expected + (command->optional_operand != NULL);
    uint64_t foreign = arguments->given & ~(command->options | COMMON_OPTIONS);
    uint64_t missing = command->required_options & ~arguments->given;
    if ((foreign & WITH(POOL)) && command == &explain_command)
        return fail("explain has no option --pool, since it works in one memory; to see what "
                    "keeps the buffers from fitting in a pool, give its size as --capacity");
    if (foreign & WITH(POOL))
        return fail("%s has no option --pool, since it works in one memory; pools are for plan, "
                    "verify, report and convert",
                    name);
    if (foreign)
        return fail("%s has no option --%s; see memplanctl %s --help", name,
                    first_option_name(foreign), name);
    if (arguments->operand_count < expected)
        return fail("%s needs %s; see memplanctl %s --help", name,
                    command->operands[arguments->operand_count], name);
    if (arguments->operand_count > most)
        return fail("unexpected argument %s; see memplanctl %s --help",
                    quote(arguments->operands[most]).text, name);
    if ((arguments->given & WITH(POOL)) && (arguments->given & WITH(CAPACITY)))
        return fail("--capacity is for one memory; give each pool its own, as in --pool sram=256K");
    if (missing)
        return fail("%s needs --%s; see memplanctl %s --help", name, first_option_name(missing),
                    name);
    return check_max_dim(command, arguments);
}

static enum exit_status dispatch(const struct arguments *arguments)
{
    if (arguments->given & WITH(VERSION)) {
        printf("memplanctl %s\n", memplan_version());
        return EXIT_DONE;
    }
    const char *name = arguments->command;
    bool wants_help = arguments->given & WITH(HELP);
    if (name && strcmp(name, "help") == 0) {
        name = arguments->operands[0];
        wants_help = true;
    }
    if (!name && wants_help) {
        print_overview();
        return EXIT_DONE;
    }
    if (!name) {
        say("no command given; for usage, see memplanctl --help");
        return EXIT_USAGE;
    }
    const struct command *command = find_command(name);
    if (command && wants_help) {
        print_help(command);
        return EXIT_DONE;
    }
    return command && check_usage(command, arguments) ? command->run(arguments) : EXIT_USAGE;
}

/*
 * If a standard stream is closed, the socket or the arena would get its number, and with it our
 * output. The stand-in is opened the wrong way round, so that using it still fails.
 */
static bool occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
            return false;
    return true;
}

static bool prepare_process(void)
{
    /* Passing a file size limit is then an error like any other, and is cleaned up after. */
    signal(SIGXFSZ, SIG_IGN);
    /* Inherited as ignored, it would hide how an importer ended. */
    signal(SIGCHLD, SIG_DFL);
    return occupy_standard_streams();
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    struct arguments arguments;
    if (!arguments_parse(&arguments, argc, argv, runs_program))
        return EXIT_USAGE;
    /* Another program gets the signals and the streams as they came. */
    if (!arguments.program && !prepare_process())
        return EXIT_ERROR;
    enum exit_status status = dispatch(&arguments);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        say("cannot write to stdout: %s", strerror(errno));
        return EXIT_ERROR;
    }
    return (int)status;
}
