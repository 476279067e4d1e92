#include "client/ctl/commands/support/screen.h"

#include "client/ctl/base/cleanup.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, no cursor and no wrapping of long lines; and back. */
#define TAKE_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define RETURN_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"

enum {
    DEFAULT_HEIGHT = 24
};

static struct termios saved;
static volatile sig_atomic_t entered, has_keyboard;

/* These three are safe in a signal handler. A terminal that has gone needs no restoring. */
static bool send_control(const char *sequence)
{
    return write(STDOUT_FILENO, sequence, strlen(sequence)) >= 0;
}

static void take_terminal(void)
{
    struct termios keys = saved;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    entered = true;
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    send_control(TAKE_SCREEN);
}

void screen_leave(void)
{
    if (!entered)
        return;
    send_control(RETURN_SCREEN);
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved);
    entered = false;
}

/* Lets the signal do what it would have. Only one that stops the program comes back here. */
static void step_aside(int number)
{
    int saved_errno = errno;
    bool was_entered = entered;
    struct sigaction ours;
    screen_leave();
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(number);
    sigaction(number, &ours, NULL);
    if (was_entered)
        take_terminal();
    errno = saved_errno;
}

/* It is there to cut the wait short. */
static void on_resize(int number)
{
    (void)number;
}

static void handle(int number, void (*handler)(int))
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) < 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | SA_NODEFER};
    sigaction(number, &action, NULL);
}

bool screen_is_available(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

void screen_enter(void)
{
    static const int leaving[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    has_keyboard = tcgetattr(STDIN_FILENO, &saved) == 0;
    for (size_t i = 0; i < COUNT_OF(leaving); i++)
        handle(leaving[i], step_aside);
    handle(SIGWINCH, on_resize);
    take_terminal();
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += *text == '\n';
    return count;
}

/* The last row is for the footer, which has no newline, so that nothing scrolls. */
void screen_draw(const char *text)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    fputs(CURSOR_HOME, stdout);
    for (int room = size.ws_row ? size.ws_row : DEFAULT_HEIGHT; room > 1 && *text; room--) {
        size_t length = strcspn(text, "\n");
        printf(ERASE_LINE "%.*s\n", (int)length, text);
        text += length + (text[length] == '\n');
    }
    fputs(ERASE_BELOW, stdout);
    if (*text != '\0')
        printf("%zu more lines; ", count_lines(text));
    fputs(has_keyboard ? "q quits" : "Ctrl-C quits", stdout);
    fflush(stdout);
}

bool screen_wait(uint64_t milliseconds)
{
    struct pollfd keyboard = {entered && has_keyboard ? STDIN_FILENO : -1, POLLIN};
    if (poll(&keyboard, 1, milliseconds < INT_MAX ? (int)milliseconds : INT_MAX) <= 0)
        return true;
    char keys[64];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    return count > 0 && !memchr(keys, 'q', (size_t)count) && !memchr(keys, 'Q', (size_t)count);
}
