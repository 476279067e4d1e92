#include "client/ctl/commands/support/reimport.h"

#include "client/ctl/commands/support/interrupt.h"
#include "client/ctl/formats/input_read.h"

bool reimport(struct input *input, const struct input *original, struct input_settings settings,
              memplan_connection *connection, char **messages)
{
    hold_messages();
    cancel_on_interrupt(connection);
    bool read = input_reread(input, original, settings);
    stop_cancelling_on_interrupt();
    *messages = take_messages();
    return read;
}

bool have_one_graph(const struct input *one, const struct input *other)
{
    rewind(one->imported);
    rewind(other->imported);
    int byte;
    do {
        byte = getc_unlocked(one->imported);
        if (byte != getc_unlocked(other->imported))
            return false;
    } while (byte != EOF);
    return true;
}

bool is_about_the_problem(const memplan_error *error)
{
    memplan_code code = memplan_error_code(error);
    return code == MEMPLAN_INVALID || code == MEMPLAN_TOO_LARGE ||
           exit_status_of(error) != EXIT_ERROR;
}
