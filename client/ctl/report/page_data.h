/* What the page's scripts are given. data.js is the other end. */
#pragma once

#include "client/ctl/report/album.h"
#include "client/ctl/report/comparison.h"

/* False, with a message, if out of memory. */
bool write_page_data(FILE *stream, const struct album *album, const struct comparison *comparison);
