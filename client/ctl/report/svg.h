/* The pictures as one SVG. The stream keeps any write error. */
#pragma once

#include "client/ctl/report/album.h"

/* False, with a message, if out of memory. */
bool write_svg(FILE *stream, const struct album *album);

/* The build makes this string of svg.css. */
extern const unsigned char svg_style[];
