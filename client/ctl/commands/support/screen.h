/* The whole terminal, for a live view. Signals that end or stop the program give it back first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether stdout is a terminal that can move its cursor. */
bool screen_is_available(void);
void screen_enter(void);
/* Does nothing unless the screen is entered. */
void screen_leave(void);
/* Replaces what is shown. What does not fit is cut off. */
void screen_draw(const char *text);
/* Returns after this time, a key, or a signal such as a resize. False if the key was q. */
bool screen_wait(uint64_t milliseconds);
