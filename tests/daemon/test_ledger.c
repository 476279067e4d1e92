/* The journal's promise to survive a kill, and what replaying accepts. */
#include "tests/support/unit.h"

#include "daemon/base/machine.h"
#include "daemon/ledger/journal.h"
#include "daemon/ledger/replay.h"
#include "daemon/memory/pages.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEY "0123456789abcdef0123456789abcdef"

enum {
    BATCHES_PER_SNAPSHOT = 5
};

/* Batch n is all the byte n, and the sizes vary so that snapshots land on both sides. */
static size_t size_of_batch(unsigned char n)
{
    return 1 + n * 7919U % 20000;
}

static bool write_batch(struct journal *journal, unsigned char n)
{
    static char batch[20000];
    memset(batch, n, size_of_batch(n));
    return (n % BATCHES_PER_SNAPSHOT ? journal_append : journal_replace)(journal, batch,
                                                                         size_of_batch(n));
}

/* Checks for a snapshot and whole batches after it, and returns the number of the next. */
static unsigned char read_batches(struct journal *journal)
{
    struct mp_writer content = {0};
    struct mp_error error;
    assert_true(journal_read(journal, &content, &error));
    unsigned char n = (unsigned char)content.bytes[0];
    assert_int_equal(n % BATCHES_PER_SNAPSHOT, 0);
    for (size_t at = 0; at < content.size; at += size_of_batch(n++)) {
        assert_true(size_of_batch(n) <= content.size - at);
        for (size_t k = 0; k < size_of_batch(n); k++)
            assert_int_equal((unsigned char)content.bytes[at + k], n);
    }
    mp_writer_clear(&content);
    return n;
}

static void a_kill_at_any_instant_leaves_a_whole_journal(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct journal journal = {memfd_create("journal", 0)};
    assert_true(write_batch(&journal, 0));
    for (int round = 0; round < 100; round++) {
        unsigned char next = read_batches(&journal);
        int started[2];
        assert_int_equal(pipe(started), 0);
        pid_t writer = fork();
        assert_true(writer >= 0);
        close(started[1]);
        if (writer == 0) {
            while (write_batch(&journal, next))
                next++;
            _exit(EXIT_FAILURE);
        }
        char none;
        assert_int_equal(read(started[0], &none, 1), 0);
        close(started[0]);
        usleep(random_below(&seed, 500));
        kill(writer, SIGKILL);
        int status;
        assert_true(waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));
    }
    read_batches(&journal);
    close(journal.fd);
}

static void any_changed_byte_is_noticed(void **state)
{
    (void)state;
    struct journal journal = {memfd_create("journal", 0)};
    assert_true(journal_replace(&journal, "first", 5) && journal_append(&journal, "second", 6));
    off_t end = (off_t)(journal.start + journal.size);
    for (off_t at = 0; at <= end; at++) {
        char byte = 0;
        assert_int_equal(pread(journal.fd, &byte, 1, at), at < end);
        assert_int_equal(pwrite(journal.fd, &(char){(char)(byte ^ 1)}, 1, at), 1);
        struct mp_writer content = {0};
        struct mp_error error;
        /* Bytes past the end are a batch that does not count yet. */
        assert_int_equal(journal_read(&journal, &content, &error), at == end);
        mp_writer_clear(&content);
        assert_int_equal(pwrite(journal.fd, &byte, 1, at), 1);
    }
    close(journal.fd);
}

static struct record region_at(uint64_t id, uint64_t page, const char *kept_name)
{
    return (struct record){RECORD_REGION, id,
                           .region = {1, 3, RECORDED_SHARED, page * machine_page_size(),
                                      2 * machine_page_size(), kept_name != NULL, 0,
                                      record_text(kept_name), record_text(NULL)}};
}

/* Replays a held region at pages 0 and 1 and then `last`. Returns the regions, or -1. */
static int regions_after(struct record last)
{
    const struct record records[] = {
        {RECORD_ARENA, 1, .arena = {HUGE_PAGE_BYTES, record_text("uid:0")}},
        {RECORD_CLIENT, 2,
         .client = {1, 0, 99, false, record_text(KEY), record_text(NULL), record_text("sh")}},
        {RECORD_PLAN, 3,
         .plan = {.peak = 1,
                  .alignment = machine_page_size(),
                  .id = record_text(KEY),
                  .strategy = record_text("auto")}},
        region_at(4, 0, NULL),
        {RECORD_HOLD, 5, .hold = {2, 4}},
        last,
    };
    struct mp_writer writer = {0};
    for (size_t k = 0; k < MP_COUNT_OF(records); k++)
        record_put(&writer, &records[k]);
    struct replay replay;
    struct mp_error error;
    int count =
        replay_read(&replay, writer.bytes, writer.size, &error) ? (int)replay.region_count : -1;
    replay_clear(&replay);
    mp_writer_clear(&writer);
    return count;
}

static void only_held_and_kept_regions_count(void **state)
{
    (void)state;
    assert_int_equal(regions_after(region_at(6, 2, "kept")), 2);
    assert_int_equal(regions_after(region_at(6, 2, NULL)), 1);
    assert_int_equal(regions_after((struct record){RECORD_END, 5}), 0);
}

static void contradictions_are_refused(void **state)
{
    (void)state;
    assert_int_equal(regions_after(region_at(6, 1, "overlaps")), -1);
    uint64_t last_page = HUGE_PAGE_BYTES / machine_page_size() - 1;
    assert_int_equal(regions_after(region_at(6, last_page, "sticks out")), -1);
    for (uint64_t needed = 1; needed <= 4; needed++)
        assert_int_equal(regions_after((struct record){RECORD_END, needed}), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_at_any_instant_leaves_a_whole_journal),
        cmocka_unit_test(any_changed_byte_is_noticed),
        cmocka_unit_test(only_held_and_kept_regions_count),
        cmocka_unit_test(contradictions_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
