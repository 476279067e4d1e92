/*
 * For test_content_processes.py: fills SIZE MiB from SEED, and then obeys a letter at a time. Each
 * answer is a line, and comes only if the memory still has its contents.
 */
#include "tests/library/content.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

static void fail(const char *what)
{
    fprintf(stderr, "content_worker: %s\n", what);
    _exit(1);
}

static memplan_share *connect_and_share(char *bytes, size_t size)
{
    const char *limit = getenv("LIMIT_MS");
    memplan_connection *connection =
        memplan_connect_within(NULL, limit ? strtoul(limit, NULL, 10) : MEMPLAN_NONE, NULL);
    char label[32];
    snprintf(label, sizeof label, "weights of %d", getpid());
    memplan_share *shared = memplan_share_content(connection, bytes, size, label, NULL, NULL);
    memplan_disconnect(connection);
    return shared;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage: content_worker SIZE SEED");
    size_t size = strtoul(argv[1], NULL, 10) * MIB;
    uint64_t seed = strtoul(argv[2], NULL, 10);
    char *bytes = new_pages(size, seed), order = 'c';
    memplan_share *shared = NULL;
    do {
        if (order == 's') {
            shared = connect_and_share(bytes, size);
        } else if (order == 'u') {
            if (!memplan_unshare(shared, NULL))
                fail("cannot unshare");
            shared = NULL;
        } else if (order == 'f' && fork() != 0) {
            /* The child takes the orders from now on. */
            for (;;)
                pause();
        }
        if (!holds(bytes, size, seed))
            fail("the memory has changed");
        dprintf(STDOUT_FILENO, "%" PRIu64 "\n", memplan_share_size(shared) / MIB);
    } while (read(STDIN_FILENO, &order, 1) == 1);
    return memplan_unshare_discard(shared, NULL) ? 0 : 1;
}
