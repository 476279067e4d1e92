/* A stream of a file's bytes, unpacked if they are gzip. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Reads from a copy of the descriptor. NULL, with errno, on failure. */
FILE *open_unzipped(int fd);
/* Says why the last read of such a stream failed. False. */
bool fail_reading(const char *name);
