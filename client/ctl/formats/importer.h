/* Runs the programs that read models. client/import/program.h is the other end. */
#pragma once

#include "client/ctl/formats/input.h"
#include "client/ctl/formats/lines.h"

/* Sets input->model, if it can be read to its end. `lines` has the start of the file `fd`. */
bool keep_model(struct input *input, struct lines *lines, int fd);
/* Sets input->elements, and input->imported to the graph or the placement that the model makes. */
bool import_model(struct input *input);
/* The graph of that model under the rule that it records, or NULL with a message. */
FILE *import_recorded_graph(const struct input *input);
/* Writes the input's TFLite model with the plan in it. */
bool write_planned_model(FILE *stream, const struct input *input, const memplan_plan *plan);
/* Copies a file from where it stands to its end. The stream keeps any write error. */
void copy_rest(FILE *stream, FILE *file);
