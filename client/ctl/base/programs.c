#include "client/ctl/base/programs.h"

#include "client/ctl/base/cleanup.h"

#include <libgen.h>
#include <unistd.h>

char *find_sibling(const char *program)
{
    AUTO(char) *self = realpath("/proc/self/exe", NULL);
    char *path;
    if (!self || asprintf(&path, "%s/%s", dirname(self), program) < 0)
        return NULL;
    if (access(path, X_OK) == 0)
        return path;
    free(path);
    return NULL;
}
