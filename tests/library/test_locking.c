/* Clients that call mlockall. */
#include "tests/support/harness.h"

#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* All that mlockall could commit, pin or count of the arena. */
static uint64_t arena_bytes_mapped(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps);
    uint64_t bytes = 0;
    for (char line[512], *rest; fgets(line, sizeof line, maps);) {
        uint64_t from = strtoull(line, &rest, 16);
        if (strstr(line, "/memfd:"))
            bytes += strtoull(rest + 1, NULL, 16) - from;
    }
    fclose(maps);
    return bytes;
}

static void only_held_regions_are_mapped(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_region *small = reserve_one(connection, MIB, NULL);
    memplan_region *large = reserve_one(connection, 8 * MIB, NULL);
    assert_int_equal(arena_bytes_mapped(), 9 * MIB);
    memplan_release(large, NULL);
    assert_int_equal(arena_bytes_mapped(), MIB);
    memplan_release(small, NULL);
    memplan_release(reserve_one(connection, 8 * MIB, NULL), NULL);
    assert_int_equal(arena_bytes_mapped(), 0);
}

static void locking_later_does_not_commit_a_released_region(void **state)
{
    (void)state;
    pid_t child = fork_child();
    if (child > 0) {
        assert_int_equal(wait_for(child), 0);
        return;
    }
    memplan_connection *connection = memplan_connect(NULL, NULL);
    char *bytes = NULL;
    for (int turn = 0; turn < 2; turn++) {
        memplan_region *region = reserve_one(connection, MIB, NULL);
        bytes = memset(memplan_region_data(region), 1, MIB);
        REQUIRE(memplan_release(region, NULL));
    }
    REQUIRE(memplan_trim(connection, NULL, NULL));
    /* What mlockall does to each mapping, without needing its limit. It fails on this one. */
    syscall(SYS_mlock, bytes, MIB);
    unsigned char resident = 1;
    REQUIRE(mincore(bytes, 1, &resident) == 0 && !(resident & 1));
    _exit(0);
}

static void lock_under_a_limit(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    REQUIRE(syscall(SYS_capset, &header, none) == 0);
    REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){2 * MIB, 2 * MIB}) == 0);
    /* Sanitizers make this do nothing. */
    REQUIRE(mlockall(MCL_FUTURE) == 0);
}

static bool is_locking(void)
{
    return mmap(NULL, 4 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}

static void a_small_limit_allows_small_regions_and_is_named(void **state)
{
    (void)state;
    for (int draft = 0; draft < 2; draft++) {
        pid_t child = fork_child();
        if (child > 0) {
            assert_int_equal(wait_for(child), 0);
            continue;
        }
        lock_under_a_limit();
        memplan_connection *connection = memplan_connect(NULL, NULL);
        memplan_options *options = memplan_options_new();
        memplan_options_set_draft(options, draft);
        memplan_plan *small = solve_one(connection, MIB), *large = solve_one(connection, 4 * MIB);
        for (int round = 0; round < 4; round++) {
            memplan_region *region = memplan_reserve(connection, small, "n", options, NULL);
            REQUIRE(region && memplan_release(region, NULL));
        }
        memplan_error *error = NULL;
        if (is_locking()) {
            REQUIRE(!memplan_reserve(connection, large, "n", options, &error));
            REQUIRE(strstr(memplan_error_message(error), "ulimit -l"));
            REQUIRE(status_of(connection, "used") == 0);
        }
        _exit(0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(only_held_regions_are_mapped),
        DAEMON_TEST(locking_later_does_not_commit_a_released_region),
        DAEMON_TEST(a_small_limit_allows_small_regions_and_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
