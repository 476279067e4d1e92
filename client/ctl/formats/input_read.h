/* From a file of any format to an input. */
#pragma once

#include "client/ctl/formats/input.h"

/* Reads the file, or stdin for "-". The input needs input_clear even after a failure. */
enum exit_status input_read(struct input *input, const char *path, struct input_settings settings);
/* The same for a model without pools that `original` has kept, even if that came from a pipe. */
bool input_reread(struct input *input, const struct input *original,
                  struct input_settings settings);
