#include "client/preload/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* For each of the daemon's answers. It needs longer for the pages of a large buffer. */
    LEAST_LIMIT_MS = 5000,
    BYTES_PER_MS = 4 << 20
};

#define DECLARE(name) __typeof__ (&memplan_##name)(name)
#define FIND(name) (memplan.name = find_call(handle, "memplan_" #name))

static struct {
    DECLARE(connect_within);
    DECLARE(disconnect);
    DECLARE(error_free);
    DECLARE(error_message);
    DECLARE(options_free);
    DECLARE(options_new);
    DECLARE(options_set_keep);
    DECLARE(share_content);
    DECLARE(unshare);
    DECLARE(unshare_discard);
} memplan;
static char load_failure[REASON_SIZE];

static void *find_call(void *handle, const char *name)
{
    void *call = dlsym(handle, name);
    if (!call)
        snprintf(load_failure, sizeof load_failure, "libmemplan is too old to have %s", name);
    return call;
}

static void load(void)
{
    Dl_info self;
    const char *slash = dladdr(&memplan, &self) ? strrchr(self.dli_fname, '/') : NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibmemplan.so.0",
             slash ? (int)(slash + 1 - self.dli_fname) : 0, slash ? self.dli_fname : "");
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        snprintf(load_failure, sizeof load_failure, "%s", dlerror());
        return;
    }
    FIND(connect_within);
    FIND(disconnect);
    FIND(error_free);
    FIND(error_message);
    FIND(options_free);
    FIND(options_new);
    FIND(options_set_keep);
    FIND(share_content);
    FIND(unshare);
    FIND(unshare_discard);
}

memplan_share *library_share(void *bytes, size_t size, const char *kind,
                             char reason[static REASON_SIZE])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure) {
        memcpy(reason, load_failure, REASON_SIZE);
        return NULL;
    }
    char label[64];
    snprintf(label, sizeof label, "%.32s ggml-%s", program_invocation_short_name, kind);
    /* A program's name need not be UTF-8. */
    for (char *at = label; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    memplan_error *error = NULL;
    memplan_options *options = memplan.options_new();
    memplan.options_set_keep(options, getenv("MEMPLAN_EXEC_KEEP") != NULL);
    /* With a connection for each buffer, a fork or a new daemon needs no care. */
    memplan_connection *connection =
        memplan.connect_within(NULL, LEAST_LIMIT_MS + size / BYTES_PER_MS, &error);
    memplan_share *share = memplan.share_content(connection, bytes, size, label, options, &error);
    snprintf(reason, REASON_SIZE, "%s", memplan.error_message(error));
    memplan.disconnect(connection);
    memplan.options_free(options);
    memplan.error_free(error);
    return share;
}

void library_unshare(memplan_share *share, bool keep_contents)
{
    /* If this fails, the memory is still a private mapping, which can be used and freed. */
    (keep_contents ? memplan.unshare : memplan.unshare_discard)(share, NULL);
}
