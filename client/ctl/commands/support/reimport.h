/* Trying a model with other settings, without a word to the user. */
#pragma once

#include "client/ctl/formats/input.h"

/*
 * As input_reread, but what it would say goes to `messages`, for the caller to free. Ctrl-C counts
 * as during a search on that connection.
 */
bool reimport(struct input *input, const struct input *original, struct input_settings settings,
              memplan_connection *connection, char **messages);
/* Whether the importer made the same of both. */
bool have_one_graph(const struct input *one, const struct input *other);
/* As opposed to one about the daemon or the connection. */
bool is_about_the_problem(const memplan_error *error);
