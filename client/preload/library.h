/*
 * libmemplan, loaded at the first need. Linking it would put its dependencies into every program,
 * ahead of the program's own versions of them.
 */
#pragma once

#include <memplan.h>

enum {
    REASON_SIZE = 1024
};

/* NULL, with a reason, if the memory stays as it was. */
memplan_share *library_share(void *bytes, size_t size, const char *kind,
                             char reason[static REASON_SIZE]);
void library_unshare(memplan_share *share, bool keep_contents);
