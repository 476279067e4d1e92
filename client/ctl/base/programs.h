/* Finding memplan's other programs. */
#pragma once

/* The path of one that was built or installed beside this program, or NULL. Free it. */
char *find_sibling(const char *program);
