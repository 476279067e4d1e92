/* Sharing by content, within one process. */
#include "tests/library/content.h"

#include <stdlib.h>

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(equal_bytes_are_one_copy_whatever_their_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
