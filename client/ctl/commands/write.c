#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/held_buffer.h"

#include <errno.h>
#include <string.h>

/* The input is held aside until its end, so that a failure leaves the buffer as it was. */
static bool fill_from_stdin(void *data, size_t size, const char *id)
{
    AUTO(char) *staged = malloc(size + 1);
    if (!staged)
        return fail_allocation();
    size_t length = fread(staged, 1, size + 1, stdin);
    if (ferror(stdin))
        return fail("cannot read stdin: %s", strerror(errno));
    if (length > size)
        return fail("the input is larger than buffer %s, which has %s; nothing was written",
                    quote(id).text, format_bytes(size).text);
    if (length > 0)
        memcpy(data, staged, length);
    if (length < size)
        say("note: the input filled %s of the %s bytes of buffer %s; the rest is unchanged",
            format_count(length).text, format_count(size).text, quote(id).text);
    return true;
}

static enum exit_status run(const struct arguments *arguments)
{
    AUTO(memplan_buffer) *buffer = hold_buffer(arguments, FOR_WRITING);
    if (!buffer)
        return EXIT_ERROR;
    AUTO(memplan_error) *error = NULL;
    MEMPLAN_SCOPED_LOCK(data, buffer, &error);
    if (!data)
        return report_error(error);
    bool filled = fill_from_stdin(data, memplan_buffer_size(buffer), arguments->operands[1]);
    return filled ? EXIT_DONE : EXIT_ERROR;
}

const struct command write_command = {
    .name = "write",
    .operands = {"NAME", "BUFFER"},
    .summary = "Copy stdin into a buffer",
    .details = "NAME is a region's name, and BUFFER the id of a buffer in it. Shorter input\n"
               "fills the buffer's start and leaves the rest as it is. Longer input is an error,\n"
               "and nothing is written.",
    .options = WITH(ARENA) | WITH(WAIT),
    .run = run,
};
