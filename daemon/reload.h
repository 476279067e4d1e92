/* Reads the configuration again, off the loop, since looking up users and groups can block. */
#pragma once

#include "daemon/daemon.h"

/* A bad file is reported, and the old settings stay. */
void reload_settings(struct daemon *daemon);
