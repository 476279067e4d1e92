/* A command is a file, NAME.c, and a line in main.c's table. */
#pragma once

#include "client/ctl/base/message.h"
#include "client/ctl/commands/support/arguments.h"

struct command {
    const char *name;
    const char *operands[MAX_OPERANDS]; /* their names; all are required */
    const char *optional_operand;       /* the name of one that may follow them, or NULL */
    bool runs_program; /* its operand and all that follows are another program's command line */
    const char *summary;
    const char *details;
    uint64_t options; /* besides COMMON_OPTIONS */
    uint64_t required_options;
    bool finds_max_dim;
    enum exit_status (*run)(const struct arguments *arguments);
};

extern const struct command plan_command, explain_command, verify_command, convert_command,
    report_command, compare_command, overlay_command, reserve_command, remove_command,
    write_command, read_command, status_command, regions_command, clients_command, fill_command,
    top_command, trim_command, evict_command, exec_command;
