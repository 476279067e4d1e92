/* The part of the SVG that lies within the axes. Its size is bounded, whatever the plan's. */
#pragma once

#include "client/ctl/report/picture.h"

enum {
    PLOT_WIDTH = 860,
    PLOT_HEIGHT = 400
};

/* The bytes at the top edge. A placement with collisions may be lower than what is live. */
uint64_t plot_ceiling(const struct picture *picture);
/* From the plot's top left corner. */
double plot_x(const struct picture *picture, size_t column);
double plot_y(const struct picture *picture, uint64_t bytes);

/* With a buffer's label or an op's type, unless that is NULL. */
void write_svg_name(FILE *stream, const char *id, const char *kind);

/* False, with a message, if out of memory. */
bool write_svg_pieces(FILE *stream, const struct picture *picture);
void write_svg_curve(FILE *stream, const struct picture *picture, const char *id_suffix);
