/* Sharing by content, within one process. */
#include "tests/library/content.h"
#include "tests/library/turns.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define PIECE (32 * MIB)
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
/* Where a ggml buffer starts in its page. */
#define LEAD 64

static memplan_share *share(memplan_connection *connection, char *bytes, size_t size)
{
    return memplan_share_content(connection, bytes, size, "weights", NULL, NULL);
}

/* The name that a region gets for these bytes. The arena must be empty. */
static struct path name_for(memplan_connection *connection, char *bytes, size_t size)
{
    memplan_share *shared = share(connection, bytes, size);
    memplan_table *regions = memplan_list_regions(connection, NULL);
    struct path name;
    assert_int_equal(memplan_table_rows(regions), 1);
    snprintf(name.text, sizeof name.text, "%s", memplan_table_text(regions, 0, "name"));
    memplan_table_free(regions);
    assert_true(memplan_unshare(shared, NULL));
    await_status(connection, "used", 0);
    return name;
}

static memplan_plan *plan_of_a_piece(memplan_connection *connection, uint64_t size)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "content", size, 0, 1);
    memplan_plan *plan = memplan_solve(connection, problem, NULL, NULL);
    memplan_problem_free(problem);
    return plan;
}

static void equal_bytes_are_one_copy_whatever_their_label(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    size_t size = PIECE + MIB;
    char *first = new_pages(size, 1), *second = new_pages(size, 1);
    memplan_share *one = share(connection, first + LEAD, size - 2 * LEAD);
    memplan_share *two =
        memplan_share_content(connection, second + LEAD, size - 2 * LEAD, "other", NULL, NULL);
    assert_int_equal(memplan_share_size(one), size - 2 * PAGE);
    assert_int_equal(memplan_share_size(two), size - 2 * PAGE);
    assert_int_equal(status_of(connection, "used"), size - 2 * PAGE);

    first[MIB] ^= 1;
    assert_true(holds(second, size, 1));
    assert_true(memplan_unshare(one, NULL));
    first[MIB] ^= 1;
    assert_true(holds(first, size, 1) && holds(second, size, 1));
    assert_true(memplan_unshare_discard(two, NULL));
    await_status(connection, "used", 0);
    munmap(first, size);
    munmap(second, size);
}

static void the_lists_show_the_label_and_the_holder(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    char *bytes = new_pages(MIB, 1), label[601] = "x";
    for (size_t k = 0; k < 199; k++)
        memcpy(label + 1 + 3 * k, "\u6a21", 4);
    memplan_share *shared = memplan_share_content(connection, bytes, MIB, label, NULL, NULL);
    memplan_table *regions = memplan_list_regions(connection, NULL);
    memplan_table *holds = memplan_list_holds(connection, NULL);
    memplan_table *clients = memplan_list_clients(connection, NULL);
    assert_non_null(shared);
    assert_memory_equal(memplan_table_text(regions, 0, "name"), label, 199);
    assert_memory_equal(memplan_table_text(regions, 0, "name") + 199, " 1/1 #", 6);
    assert_int_equal(memplan_table_number(regions, 0, "holders"), 1);
    assert_int_equal(memplan_table_rows(holds), 1);
    assert_int_equal(memplan_table_number(holds, 0, "pid"), getpid());
    assert_int_equal(memplan_table_rows(clients), 1);
    assert_int_equal(memplan_table_number(clients, 0, "bytes"), MIB);
    memplan_table_free(regions);
    memplan_table_free(holds);
    memplan_table_free(clients);

    memplan_connection *neighbour = memplan_connect(NULL, NULL);
    AUTO_PLAN plan = solve_one(neighbour, BUDGET);
    memplan_error *error = NULL;
    assert_null(memplan_reserve(neighbour, plan, NULL, NULL, &error));
    expect_error(&error, MEMPLAN_NO_MEMORY, "the most is held by");
    memplan_disconnect(neighbour);
    memplan_unshare(shared, NULL);
    munmap(bytes, MIB);
}

static void a_region_of_that_name_with_other_bytes_is_passed_over(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    char *first = new_pages(MIB, 1), *second = new_pages(MIB, 1);
    struct path name = name_for(connection, first, MIB);
    /* One whose last byte alone differs, and one with another plan. */
    for (uint64_t size = MIB; size <= 2 * MIB; size += MIB) {
        AUTO_PLAN plan = plan_of_a_piece(connection, size);
        memplan_region *impostor = memplan_get_or_create(connection, plan, name.text, NULL, NULL);
        fill(memplan_region_data(impostor), MIB, 1)[MIB - 1] ^= 1;
        assert_true(memplan_publish(impostor, NULL));
        memplan_share *one = share(connection, first, MIB);
        assert_true(one && holds(first, MIB, 1));
        await_status(connection, "used", size + MIB);
        assert_true(memplan_release(impostor, NULL));
        memplan_share *two = share(connection, second, MIB);
        assert_true(two && holds(second, MIB, 1));
        await_status(connection, "used", MIB);
        assert_true(memplan_unshare(one, NULL) && memplan_unshare(two, NULL));
        await_status(connection, "used", 0);
    }
    munmap(first, MIB);
    munmap(second, MIB);
}

/* Only an anonymous page is zero after this. */
static bool is_anonymous(char *page)
{
    return madvise(page, PAGE, MADV_DONTNEED) == 0 && page[0] == 0 &&
           memcmp(page, page + 1, PAGE - 1) == 0;
}

static void a_failure_after_some_pieces_leaves_the_memory_as_it_was(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    size_t size = PIECE + 2 * MIB;
    memplan_region *ballast = reserve_one(connection, BUDGET - PIECE - MIB, NULL);
    char *bytes = new_pages(size, 1);
    AUTO_OPTIONS endless = memplan_options_new();
    memplan_options_set_wait(endless, MEMPLAN_NONE);
    memplan_error *error = NULL;
    assert_null(memplan_share_content(connection, bytes, size, "weights", endless, &error));
    expect_error(&error, MEMPLAN_NO_MEMORY, "never fit");
    assert_int_equal(status_of(connection, "peak"), BUDGET - MIB);
    await_status(connection, "used", BUDGET - PIECE - MIB);
    assert_true(holds(bytes, size, 1) && is_anonymous(bytes));
    memplan_release(ballast, NULL);
    munmap(bytes, size);
}

static void it_waits_for_room_if_asked_to(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    pid_t holder = fork_child();
    if (holder == 0) {
        memplan_connection *own = memplan_connect(NULL, NULL);
        REQUIRE(reserve_one(own, BUDGET, NULL));
        stay_until_killed();
    }
    await_status(connection, "used", BUDGET);
    char *bytes = new_pages(MIB, 1);
    AUTO_OPTIONS options = memplan_options_new();
    memplan_options_set_wait(options, 20);
    memplan_error *error = NULL;
    assert_null(memplan_share_content(connection, bytes, MIB, "weights", options, &error));
    expect_error(&error, MEMPLAN_TIMEOUT, "budget");

    pid_t killer = fork_child();
    if (killer == 0) {
        memplan_connection *own = memplan_connect(NULL, NULL);
        while (status_of(own, "waiters") == 0)
            usleep(1000);
        _exit(kill(holder, SIGKILL));
    }
    memplan_options_set_wait(options, MEMPLAN_NONE);
    memplan_options_set_keep(options, true);
    memplan_share *shared = memplan_share_content(connection, bytes, MIB, "weights", options, NULL);
    assert_int_equal(memplan_share_size(shared), MIB);
    assert_int_equal(wait_for(killer), 0);
    assert_int_equal(wait_for(holder), 128 + SIGKILL);
    assert_true(memplan_unshare(shared, NULL));
    assert_int_equal(status_of(connection, "kept"), MIB);
    munmap(bytes, MIB);
}

static void running_out_of_descriptors_changes_nothing(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    size_t size = PIECE + MIB;
    char *bytes = new_pages(size, 1);
    memplan_release(reserve_one(connection, MIB, NULL), NULL);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free + 1, usual.rlim_max});
    memplan_error *error = NULL;
    memplan_share *shared = memplan_share_content(connection, bytes, size, "w", NULL, &error);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_null(shared);
    expect_error(&error, MEMPLAN_UNAVAILABLE, "too many open files");
    await_status(connection, "used", 0);
    assert_true(holds(bytes, size, 1) && is_anonymous(bytes));
    munmap(bytes, size);
}

static void memory_from_malloc_is_freed_as_usual(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    size_t descriptors = 0;
    /* From the heap, and in a mapping of its own. */
    for (size_t size = 32 << 10; size <= 4 * MIB; size *= 2) {
        char *bytes = fill(malloc(size), size, size);
        memplan_share *shared = share(connection, bytes, size);
        assert_true(memplan_share_size(shared) >= size - PAGE);
        assert_true(memplan_unshare(shared, NULL));
        bytes = realloc(bytes, 2 * size);
        assert_true(holds(bytes, size, size));
        assert_true(memplan_unshare_discard(share(connection, bytes, size), NULL));
        assert_true(is_anonymous(bytes + -(uintptr_t)bytes % PAGE));
        free(bytes);
        malloc_trim(0);
        char *zeros = calloc(2, size);
        assert_true(zeros[0] == 0 && memcmp(zeros, zeros + 1, 2 * size - 1) == 0);
        free(zeros);
        if (descriptors == 0)
            descriptors = count_entries("/proc/self/fd");
    }
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    await_status(connection, "used", 0);
}

static void expect_refusal(memplan_connection *connection, char *bytes, size_t size,
                           const char *part)
{
    memplan_error *error = NULL;
    assert_null(memplan_share_content(connection, bytes, size, "weights", NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, part);
}

static void other_kinds_of_memory_are_refused(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    size_t size = 4 * PAGE;
    char *bytes = new_pages(size, 1), *third = bytes + 2 * PAGE;
    memplan_share *nothing = share(connection, bytes + 1, PAGE);
    assert_true(nothing && memplan_share_size(nothing) == 0 && memplan_unshare(nothing, NULL));
    expect_refusal(connection, bytes, SIZE_MAX, "last address");
    expect_refusal(connection, NULL, size, "memory is NULL");

    memplan_share *shared = share(connection, third, PAGE);
    expect_refusal(connection, bytes, size, "shared already");
    assert_true(memplan_unshare(shared, NULL));
    /* The sanitizers turn mlock itself into nothing. */
    assert_int_equal(syscall(SYS_mlock, third, PAGE), 0);
    expect_refusal(connection, bytes, size, "locked");
    syscall(SYS_munlock, third, PAGE);
    mprotect(third, PAGE, PROT_READ);
    expect_refusal(connection, bytes, size, "read-only");
    assert_true(holds(bytes, size, 1));

    int writable = PROT_READ | PROT_WRITE, file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    assert_ptr_equal(mmap(third, PAGE, writable, MAP_FIXED | MAP_PRIVATE, file, 0), third);
    close(file);
    expect_refusal(connection, bytes, size, "from a file");
    assert_ptr_equal(mmap(third, PAGE, writable, MAP_FIXED | MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                     third);
    expect_refusal(connection, bytes, size, "shared already");
    munmap(third, PAGE);
    expect_refusal(connection, bytes, size, "not all mapped");
    munmap(bytes, 2 * PAGE);
    munmap(third + PAGE, PAGE);
}

struct reader {
    const char *bytes;
    atomic_bool done;
    atomic_uint passes, faults;
};

static void *read_on(void *argument)
{
    struct reader *reader = argument;
    for (; !reader->done; reader->passes++)
        reader->faults += !holds(reader->bytes, MIB, 1);
    return NULL;
}

static void a_thread_that_reads_notices_nothing(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    char *bytes = new_pages(MIB, 1);
    struct reader reader = {bytes};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, read_on, &reader), 0);
    for (int round = 0; round < 30 || reader.passes < 30; round++) {
        memplan_share *shared = share(connection, bytes, MIB);
        REQUIRE(shared && memplan_unshare(shared, NULL));
    }
    reader.done = true;
    pthread_join(thread, NULL);
    assert_int_equal(reader.faults, 0);
    munmap(bytes, MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(equal_bytes_are_one_copy_whatever_their_label),
        DAEMON_TEST(the_lists_show_the_label_and_the_holder),
        DAEMON_TEST(a_region_of_that_name_with_other_bytes_is_passed_over),
        DAEMON_TEST(a_failure_after_some_pieces_leaves_the_memory_as_it_was),
        DAEMON_TEST(it_waits_for_room_if_asked_to),
        DAEMON_TEST(running_out_of_descriptors_changes_nothing),
        DAEMON_TEST(memory_from_malloc_is_freed_as_usual),
        DAEMON_TEST(other_kinds_of_memory_are_refused),
        DAEMON_TEST(a_thread_that_reads_notices_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
