// The header from C++, against the shared library that gets installed.
#include <memplan.h>

#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <memory>
#include <string>

extern "C" {
#include "tests/integration/harness.h"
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

static void a_scoped_lock_ends_with_an_exception(void **state)
{
    (void)state;
    char bytes[8];
    memplan_buffer *buffer = memplan_buffer_wrap(bytes, sizeof bytes, nullptr);
    try {
        MEMPLAN_SCOPED_LOCK(data, buffer, nullptr);
        throw data;
    } catch (void *data) {
        assert_ptr_equal(data, bytes);
    }
    assert_false(memplan_buffer_unlock(buffer, nullptr));
    memplan_buffer_free(buffer);
}

static void every_declared_function_is_exported(void **state)
{
    (void)state;
    const char *source = std::getenv("MEMPLAN_SOURCE_DIR");
    std::ifstream header(std::string(source ? source : ".") + "/client/lib/memplan.h");
    int functions = 0;
    for (std::string text; std::getline(header, text, '(');) {
        const std::string name = text.substr(text.find_last_of(" *\n") + 1);
        const bool is_type = text.find("typedef void " + name) != std::string::npos;
        if (name.rfind("memplan_", 0) != 0 || is_type)
            continue;
        functions++;
        if (!dlsym(RTLD_DEFAULT, name.c_str()))
            fail_msg("%s is missing from memplan.sym", name.c_str());
    }
    assert_true(functions > 0);
    assert_null(dlsym(RTLD_DEFAULT, "mp_report"));
}

int main()
{
    const CMUnitTest tests[] = {
        DAEMON_TEST(unique_ptr_can_own_the_handles),
        cmocka_unit_test(every_declared_function_is_exported),
        cmocka_unit_test(a_scoped_lock_ends_with_an_exception),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
