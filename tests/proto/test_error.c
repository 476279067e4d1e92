/* Error codes, and users' text in messages. */
#include "proto/error.h"
#include "tests/support/unit.h"

#include <unistr.h>

static const char *const characters[] = {"a",        " ", "\n", "\x1b", "\x7f",
                                         "\xc2\x9b", "é", "重", "😀"};

static void fill_with_random_text(char *text, size_t room, uint64_t *seed)
{
    size_t length = random_below(seed, room - sizeof "😀");
    *text = '\0';
    for (char *end = text; end < text + length;)
        end = stpcpy(end, characters[random_below(seed, MP_COUNT_OF(characters))]);
}

static void assert_utf8(const char *text)
{
    assert_null(u8_check((const uint8_t *)text, strlen(text)));
}

static void codes_and_names_correspond(void **state)
{
    (void)state;
    for (enum mp_code code = MP_INVALID; code <= MP_BUSY; code++)
        assert_int_equal(mp_code_from_name(mp_code_name(code), strlen(mp_code_name(code))), code);
    assert_string_equal(mp_code_name(MP_NO_FIT), "no-fit");
    assert_int_equal(mp_code_from_name("no-fit", 5), MP_INVALID);
    /* A peer must not be able to make an error read as success. */
    assert_int_equal(mp_code_from_name("ok", 2), MP_INVALID);
}

static void quoting_keeps_text_and_escapes_controls(void **state)
{
    (void)state;
    assert_string_equal(mp_quote("").text, "\"\"");
    assert_string_equal(mp_quote("größe/重み").text, "\"größe/重み\"");
    assert_string_equal(mp_quote("\x1b[2J\n\x7f\xc2\x9b").text, "\"\\x1b[2J\\x0a\\x7f\\x9b\"");
    assert_string_equal(mp_quote_bytes("a\0bc", 3).text, "\"a\\x00b\"");
}

static void quoted_text_is_printable_and_closed_at_any_length(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 5000; round++) {
        char text[300];
        fill_with_random_text(text, sizeof text, &seed);
        struct mp_quoted quoted = mp_quote(text);
        assert_utf8(quoted.text);
        assert_null(strpbrk(quoted.text, "\n\x1b\x7f\xc2"));
        const char *ending = strlen(text) >= sizeof quoted.text ? "...\"" : "\"";
        assert_string_equal(quoted.text + strlen(quoted.text) - strlen(ending), ending);
    }
}

static void quoting_bytes_that_are_not_utf8_stays_in_bounds(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 5000; round++) {
        char bytes[200];
        size_t length = random_below(&seed, sizeof bytes);
        for (size_t i = 0; i < length; i++)
            bytes[i] = (char)random_below(&seed, 256);
        struct mp_quoted quoted = mp_quote_bytes(bytes, length);
        assert_null(strpbrk(quoted.text, "\n\x1b\x7f"));
        assert_int_equal(quoted.text[strnlen(quoted.text, sizeof quoted.text) - 1], '"');
    }
}

static void a_long_message_is_cut_between_characters(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (int round = 0; round < 500; round++) {
        struct mp_error error;
        char text[2 * sizeof error.message];
        fill_with_random_text(text, sizeof text, &seed);
        mp_error_set(&error, MP_INVALID, MP_NO_INDEX, "%s", text);
        size_t kept = strlen(error.message);
        assert_utf8(error.message);
        assert_memory_equal(error.message, text, kept);
        assert_true(kept == strlen(text) || kept >= sizeof error.message - strlen("😀"));
    }
}

static void a_message_may_wrap_itself(void **state)
{
    (void)state;
    struct mp_error error;
    assert_false(mp_fail(&error, MP_INVALID, "cause"));
    assert_false(mp_fail_at(&error, MP_DENIED, 7, "context: %s", error.message));
    assert_string_equal(error.message, "context: cause");
    assert_int_equal(error.code, MP_DENIED);
    assert_int_equal(error.buffer, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_and_names_correspond),
        cmocka_unit_test(quoting_keeps_text_and_escapes_controls),
        cmocka_unit_test(quoted_text_is_printable_and_closed_at_any_length),
        cmocka_unit_test(quoting_bytes_that_are_not_utf8_stays_in_bounds),
        cmocka_unit_test(a_long_message_is_cut_between_characters),
        cmocka_unit_test(a_message_may_wrap_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
