/* Problems: their checks, their limits and their encoding. */
#include "proto/problem_codec.h"
#include "tests/support/unit.h"

#include <stdio.h>

enum {
    MOST_GAPS = 9
};

static const struct mp_buffer plain = {.size = 1, .upper = 9, .alignment = 1, .pin = MP_NONE};

static void add(struct mp_problem *problem, const char *id, struct mp_buffer buffer)
{
    struct mp_error error;
    assert_true(mp_problem_add(problem, id, id ? strlen(id) : 0, buffer, &error));
}

static void add_gap(struct mp_problem *problem, size_t index, uint64_t lower, uint64_t upper)
{
    struct mp_error error;
    assert_true(mp_problem_add_gap(problem, index, (struct mp_gap){lower, upper}, &error));
}

/* Each optional column is in some problems and not in others. */
static struct mp_problem random_problem(uint64_t *seed)
{
    struct mp_problem problem = {0};
    bool named = random_below(seed, 2), aligned = random_below(seed, 2);
    bool pinned = random_below(seed, 2), gapped = random_below(seed, 2);
    for (size_t left = random_below(seed, 40); left > 0; left--) {
        struct mp_buffer buffer = plain;
        buffer.size = random_of_bits(seed, 55);
        buffer.lower = random_of_bits(seed, 62);
        buffer.upper = buffer.lower + MOST_GAPS + random_of_bits(seed, 61);
        if (aligned)
            buffer.alignment += random_of_bits(seed, 20);
        if (pinned && random_below(seed, 2))
            buffer.pin = random_of_bits(seed, 61);
        char id[400];
        snprintf(id, sizeof id, "ß%*zu", (int)random_below(seed, 300), left);
        add(&problem, named ? id : NULL, buffer);
    }
    /* Backwards and across buffers, so that their blocks of gaps move and need sorting. */
    for (uint64_t step = gapped ? MOST_GAPS : 0; step > 0; step--)
        for (size_t i = 0; i < problem.count; i++) {
            uint64_t upper = problem.buffers[i].lower + step;
            if (random_below(seed, 2))
                add_gap(&problem, i, upper - 1, upper);
        }
    struct mp_error error;
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

static void assert_same_problem(const struct mp_problem *a, const struct mp_problem *b)
{
    assert_int_equal(a->count, b->count);
    assert_int_equal(a->gap_count, b->gap_count);
    for (size_t i = 0; i < a->count; i++) {
        const struct mp_buffer *x = &a->buffers[i], *y = &b->buffers[i];
        assert_memory_equal(x, y, offsetof(struct mp_buffer, first_gap));
        assert_string_equal(mp_name(&a->ids, i), mp_name(&b->ids, i));
        assert_int_equal(x->gap_count, y->gap_count);
        for (size_t k = 0; k < x->gap_count; k++)
            assert_memory_equal(&a->gaps[x->first_gap + k], &b->gaps[y->first_gap + k],
                                sizeof *a->gaps);
    }
}

static struct mp_problem encoded_and_decoded(const struct mp_problem *problem)
{
    struct mp_writer writer = {0};
    mp_put_problem(&writer, problem);
    assert_false(writer.failed);

    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t size = 0;
    assert_int_equal(msgpack_unpack_next(&unpacked, writer.bytes, writer.size, &size),
                     MSGPACK_UNPACK_SUCCESS);
    assert_int_equal(size, writer.size);

    struct mp_problem decoded = {0};
    struct mp_error error;
    assert_true(mp_read_problem(&unpacked.data, &decoded, &error));
    msgpack_unpacked_destroy(&unpacked);
    mp_writer_clear(&writer);
    return decoded;
}

static void random_problems_survive_encoding_and_copying(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 1000; round++) {
        struct mp_problem problem = random_problem(&seed), copy;
        struct mp_problem decoded = encoded_and_decoded(&problem);
        assert_same_problem(&problem, &decoded);
        struct mp_error error;
        assert_true(mp_problem_copy(&copy, &problem, &error));
        assert_same_problem(&problem, &copy);
        mp_problem_clear(&problem);
        mp_problem_clear(&decoded);
        mp_problem_clear(&copy);
    }
}

/* Clears the problem. */
static void assert_last_buffer_refused(struct mp_problem *problem, const char *cause)
{
    struct mp_error error;
    assert_false(mp_problem_check(problem, &error));
    assert_int_equal(error.code, MP_INVALID);
    assert_int_equal(error.buffer, problem->count - 1);
    assert_non_null(strstr(error.message, mp_quote_buffer(problem, error.buffer).text));
    assert_non_null(strstr(error.message, cause));
    mp_problem_clear(problem);
}

static void senseless_buffers_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *cause, *id;
        struct mp_buffer buffer;
    } cases[] = {
        {"must be above lower", "b", {.lower = 3, .upper = 3, .alignment = 1}},
        {"alignment", "b", {.upper = 1}},
        {"duplicate", "a", {.upper = 1, .alignment = 1}},
        {"overflows", "b", {.upper = MP_MAX_NUMBER + 1, .alignment = 1}},
        {"overflows", "b", {.size = MP_MAX_NUMBER, .upper = 1, .alignment = 1}},
        {"overflows", "b", {.size = 1, .upper = 1, .alignment = MP_MAX_NUMBER}},
        {"overflows", "b", {.upper = 1, .alignment = 1, .pin = MP_MAX_NUMBER}},
    };
    for (size_t i = 0; i < MP_COUNT_OF(cases); i++) {
        struct mp_problem problem = {0};
        add(&problem, "a", plain);
        add(&problem, cases[i].id, cases[i].buffer);
        assert_last_buffer_refused(&problem, cases[i].cause);
    }
}

static void senseless_gaps_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *cause;
        struct mp_span gap;
    } cases[] = {{"must end after", {7, 7}}, {"inside", {8, 10}}, {"overlaps", {1, 4}}};
    for (size_t i = 0; i < MP_COUNT_OF(cases); i++) {
        struct mp_problem problem = {0};
        add(&problem, "a", plain);
        add_gap(&problem, 0, 3, 5);
        add_gap(&problem, 0, cases[i].gap.lower, cases[i].gap.upper);
        assert_last_buffer_refused(&problem, cases[i].cause);
    }
}

static void buffers_and_gaps_are_limited(void **state)
{
    (void)state;
    struct mp_problem problem = {0};
    struct mp_error error;
    while (problem.count <= MP_MAX_BUFFERS && mp_problem_add(&problem, "", 0, plain, &error))
        continue;
    assert_int_equal(problem.count, MP_MAX_BUFFERS);
    assert_int_equal(error.code, MP_TOO_LARGE);

    error.code = MP_OK;
    while (problem.gap_count <= MP_MAX_GAPS &&
           mp_problem_add_gap(&problem, 0, (struct mp_gap){1, 2}, &error))
        continue;
    assert_int_equal(problem.gap_count, MP_MAX_GAPS);
    assert_int_equal(error.code, MP_TOO_LARGE);
    mp_problem_clear(&problem);
}

static void the_index_finds_whole_ids_only(void **state)
{
    (void)state;
    struct mp_problem problem = {0};
    for (int i = 0; i < 1000; i++)
        add(&problem, NULL, plain);
    struct mp_name_index index;
    struct mp_error error;
    assert_true(mp_name_index_build(&index, &problem.ids, "buffer", &error));
    for (size_t i = 0; i < 2000; i++) {
        char id[24];
        size_t length = (size_t)snprintf(id, sizeof id, "%zu", i);
        assert_int_equal(mp_name_index_find(&index, &problem.ids, id, length),
                         i < problem.count ? i : MP_NO_INDEX);
    }
    mp_name_index_clear(&index);
    mp_problem_clear(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_problems_survive_encoding_and_copying),
        cmocka_unit_test(senseless_buffers_are_refused),
        cmocka_unit_test(senseless_gaps_are_refused),
        cmocka_unit_test(buffers_and_gaps_are_limited),
        cmocka_unit_test(the_index_finds_whole_ids_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
