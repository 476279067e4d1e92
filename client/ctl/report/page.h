/* The report as one HTML page that needs no other file. The stream keeps any write error. */
#pragma once

#include "client/ctl/report/album.h"
#include "client/ctl/report/comparison.h"

/* False, with a message, if out of memory. */
bool write_page(FILE *stream, const struct album *album, const struct comparison *comparison);

/* The build makes these strings of page.html, page.css and the scripts. */
extern const unsigned char page_template[], page_style[], page_script[];
