// The header from C++, against the shared library that gets installed.
#include <memplan.h>

#include <memory>

extern "C" {
#include "tests/support/harness.h"
}

static void unique_ptr_can_own_the_handles(void **state)
{
    memplan_connection *connection = static_cast<fixture *>(*state)->connection;
    const std::unique_ptr<memplan_problem, decltype(&memplan_problem_free)> problem(
        memplan_problem_new(), memplan_problem_free);
    memplan_problem_add_buffer(problem.get(), "a", 64, 0, 1);
    memplan_problem_add_buffer(problem.get(), "b", 64, 1, 2);
    const std::unique_ptr<memplan_plan, decltype(&memplan_plan_free)> plan(
        memplan_solve(connection, problem.get(), nullptr, nullptr), memplan_plan_free);
    assert_int_equal(memplan_plan_peak(plan.get()), 64);
}

struct interruption {
    void *data;
};

static void a_scoped_lock_ends_with_an_exception(void **state)
{
    (void)state;
    char bytes[8];
    memplan_buffer *buffer = memplan_buffer_wrap(bytes, sizeof bytes, nullptr);
    try {
        MEMPLAN_SCOPED_LOCK(data, buffer, nullptr);
        throw interruption{data};
    } catch (const interruption &caught) {
        assert_ptr_equal(caught.data, bytes);
    }
    assert_false(memplan_buffer_unlock(buffer, nullptr));
    memplan_buffer_free(buffer);
}

int main()
{
    const CMUnitTest tests[] = {
        DAEMON_TEST(unique_ptr_can_own_the_handles),
        cmocka_unit_test(a_scoped_lock_ends_with_an_exception),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
