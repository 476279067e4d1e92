#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/connect.h"
#include "client/ctl/commands/support/listing.h"
#include "client/ctl/commands/support/screen.h"

enum {
    DEFAULT_INTERVAL_MS = 1000
};

/* NULL on failure, as for print_listing. */
static char *make_frame(memplan_connection *connection, memplan_error **error)
{
    static const struct listing *const parts[] = {&status_listing, &clients_listing,
                                                  &regions_listing, NULL};
    char *frame = NULL;
    size_t length;
    FILE *stream = open_memstream(&frame, &length);
    if (!stream)
        return NULL;
    bool whole = true;
    for (size_t i = 0; whole && parts[i]; i++)
        whole = print_listing(stream, parts[i], STYLE_BRIEF, connection, error) &&
                fputc('\n', stream) != EOF;
    if (fclose(stream) == 0 && whole)
        return frame;
    free(frame);
    return NULL;
}

/* The last of a counted number of frames is printed plainly, so that it stays to be read. */
static bool show_frames(memplan_connection *connection, const struct arguments *arguments,
                        memplan_error **error)
{
    uint64_t count = arguments->number[OPTION_FRAMES];
    uint64_t interval = arguments->given & WITH(INTERVAL) ? arguments->number[OPTION_INTERVAL]
                                                          : DEFAULT_INTERVAL_MS;
    bool live = screen_is_available() && count != 1;
    if (live)
        screen_enter();
    for (uint64_t number = 1;; number++) {
        AUTO(char) *frame = make_frame(connection, error);
        if (!frame)
            return false;
        if (live && number != count) {
            screen_draw(frame);
        } else {
            screen_leave();
            fputs(frame, stdout);
            fflush(stdout);
        }
        if (number == count || ferror(stdout) || !screen_wait(interval))
            return true;
    }
}

static enum exit_status run(const struct arguments *arguments)
{
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = connect_shared(arguments, &error);
    bool shown = connection && show_frames(connection, arguments, &error);
    screen_leave();
    return shown ? EXIT_DONE : report_listing_error(error);
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch the memory, the clients and the regions",
    .details = "On a terminal it redraws the screen until you press q. Otherwise it prints one\n"
               "plain frame after another.",
    .options = WITH(INTERVAL) | WITH(FRAMES),
    .run = run,
};
