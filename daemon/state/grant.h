/* A reserve's last stage: its region gets its pages. */
#pragma once

#include "daemon/state/claim.h"

/* For a claim that has been admitted to these addresses, of which `warm` have their pages. */
void grant_start(struct claim *claim, struct extent *extent, struct range warm);
