/* What the SVG points out, at a size that can be seen however small the thing is. */
#pragma once

#include "client/ctl/report/explanation.h"
#include "client/ctl/report/picture.h"

void write_svg_full_steps(FILE *stream, const struct picture *picture,
                          const struct explanation *explanation, const char *id_suffix);
void write_svg_collisions(FILE *stream, const struct picture *picture);
