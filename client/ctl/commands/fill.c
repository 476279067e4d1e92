#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/held_buffer.h"

#include <ctype.h>
#include <strings.h>

static bool parse_byte(const char *text, uint8_t *byte)
{
    char *end;
    unsigned long value = strtoul(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    *byte = (uint8_t)value;
    return (isdigit((unsigned char)*text) && *end == '\0' && value <= UINT8_MAX) ||
           fail("%s is not a byte; give 0 to 255, or 0x00 to 0xff", quote(text).text);
}

static enum exit_status run(const struct arguments *arguments)
{
    uint8_t byte;
    if (!parse_byte(arguments->operands[2], &byte))
        return EXIT_USAGE;
    AUTO(memplan_buffer) *buffer = hold_buffer(arguments, FOR_WRITING);
    if (!buffer)
        return EXIT_ERROR;
    AUTO(memplan_error) *error = NULL;
    return memplan_buffer_fill(buffer, byte, &error) ? EXIT_DONE : report_error(error);
}

const struct command fill_command = {
    .name = "fill",
    .operands = {"NAME", "BUFFER", "BYTE"},
    .summary = "Set every byte of a buffer",
    .details = "NAME is a region's name, and BUFFER the id of a buffer in it. BYTE is 0 to 255,\n"
               "or 0x00 to 0xff.",
    .options = WITH(ARENA) | WITH(WAIT),
    .run = run,
};
