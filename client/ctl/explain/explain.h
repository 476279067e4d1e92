/* All of an explanation that follows from one picture: everything but the levers. */
#pragma once

#include "client/ctl/report/album.h"

/*
 * The picture is measured and has its bound, and `capacity` may be MEMPLAN_NONE. The explanation
 * points into the input and the picture's plan, and needs explanation_clear even after a failure.
 */
bool explain_picture(struct explanation *explanation, const struct picture *picture,
                     const struct input *input, uint64_t capacity);
/* The same for each picture of the album, which keeps the explanations. */
bool explain_album(struct album *album, const struct input *input);
