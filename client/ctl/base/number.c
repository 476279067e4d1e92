#include "client/ctl/base/number.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool append_digit(uint64_t *value, char digit)
{
    return !__builtin_mul_overflow(*value, 10, value) &&
           !__builtin_add_overflow(*value, digit - '0', value) && *value <= INT64_MAX;
}

bool scan_digits(const char **text, uint64_t *value)
{
    const char *at = *text;
    uint64_t sum = 0;
    for (; is_digit(*at); at++)
        if (!append_digit(&sum, *at))
            return false;
    if (at == *text)
        return false;
    *text = at;
    *value = sum;
    return true;
}

/* WHOLE[.FRACTION][eEXPONENT], kept as digits because a double holds only 53 bits. */
struct decimal {
    const char *whole, *fraction;
    long whole_digits, fraction_digits, exponent;
    bool has_exponent;
};

static bool split_decimal(const char *text, struct decimal *decimal)
{
    enum {
        MAX_EXPONENT = 999
    };
    *decimal = (struct decimal){.whole = text, .whole_digits = (long)strspn(text, DIGITS)};
    text += decimal->whole_digits;
    if (*text == '.' || *text == ',')
        text++;
    decimal->fraction = text;
    decimal->fraction_digits = (long)strspn(text, DIGITS);
    text += decimal->fraction_digits;
    if (*text == 'e' || *text == 'E') {
        bool negative = *++text == '-';
        text += negative || *text == '+';
        uint64_t exponent;
        if (!scan_digits(&text, &exponent) || exponent > MAX_EXPONENT)
            return false;
        decimal->exponent = negative ? -(long)exponent : (long)exponent;
        decimal->has_exponent = true;
    }
    return *text == '\0' && decimal->whole_digits + decimal->fraction_digits > 0;
}

static char digit_at(const struct decimal *decimal, long place)
{
    if (place < decimal->whole_digits)
        return decimal->whole[place];
    if (place - decimal->whole_digits < decimal->fraction_digits)
        return decimal->fraction[place - decimal->whole_digits];
    return '0';
}

/* In 1,024 and 1.000 the mark may be a decimal point or may separate thousands. */
static bool is_ambiguous(const struct decimal *decimal)
{
    return !decimal->has_exponent && decimal->fraction_digits == 3 && decimal->whole_digits > 0 &&
           decimal->whole_digits <= 3 && decimal->whole[0] != '0';
}

static enum number_status evaluate(const struct decimal *decimal, uint64_t *value)
{
    long written = decimal->whole_digits + decimal->fraction_digits;
    long point = decimal->whole_digits + decimal->exponent;
    *value = 0;
    for (long place = 0; place < point; place++)
        if (!append_digit(value, digit_at(decimal, place)))
            return NUMBER_OVERFLOW;
    for (long place = point > 0 ? point : 0; place < written; place++)
        if (digit_at(decimal, place) != '0')
            return NUMBER_FRACTIONAL;
    return point > written && decimal->fraction_digits > 0 ? NUMBER_PERHAPS_ROUNDED : NUMBER_EXACT;
}

enum number_status parse_number(const char *text, uint64_t *value)
{
    const char *end = text;
    if (scan_digits(&end, value) && *end == '\0')
        return NUMBER_EXACT;

    bool negative = *text == '-';
    struct decimal decimal;
    if (!split_decimal(text + (negative || *text == '+'), &decimal))
        return NUMBER_MALFORMED;
    enum number_status status = evaluate(&decimal, value);
    if (negative && (status != NUMBER_EXACT || *value != 0))
        return NUMBER_NEGATIVE;
    return is_ambiguous(&decimal) ? NUMBER_AMBIGUOUS : status;
}

const char *number_fault(enum number_status status)
{
    switch (status) {
    case NUMBER_NEGATIVE:
        return "is negative; numbers start at 0";
    case NUMBER_FRACTIONAL:
        return "is not an integer; bytes and steps are whole numbers";
    case NUMBER_AMBIGUOUS:
        return "is ambiguous; write an integer without a decimal point or a thousands separator";
    case NUMBER_OVERFLOW:
        return "overflows; the limit is 2^63 - 1";
    default:
        return "is not an integer; write the digits 0-9 alone, without units or separators";
    }
}

bool parse_bytes(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMG";
    if (!scan_digits(&text, bytes))
        return false;
    if (*text == '\0')
        return true;
    const char *unit = strchr(units, toupper((unsigned char)*text));
    if (!unit || text[1] != '\0')
        return false;
    uint64_t factor = (uint64_t)1 << (10 * (unit - units + 1));
    return !__builtin_mul_overflow(*bytes, factor, bytes) && *bytes <= INT64_MAX;
}

void format_digits(struct digits *digits, uint64_t value)
{
    size_t length = 1;
    for (uint64_t power = 1, tenth = value / 10; power <= tenth; power *= 10)
        length++;
    digits->length = length;
    char *at = digits->text + length;
    *at = '\0';
    /* In pairs, since each division has to wait for the one before. */
    for (; value >= 10; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    if (at > digits->text)
        *--at = (char)('0' + value);
}

struct formatted format_count(uint64_t count)
{
    struct digits digits = {0};
    format_digits(&digits, count);
    struct formatted formatted = {""};
    for (size_t i = 0, used = 0; i < digits.length; i++) {
        if (i > 0 && (digits.length - i) % 3 == 0)
            formatted.text[used++] = ',';
        formatted.text[used++] = digits.text[i];
    }
    return formatted;
}

struct formatted format_size(uint64_t bytes)
{
    struct formatted formatted;
    const char *unit = "KMGTPE";
    double scaled = (double)bytes / 1024;
    for (; scaled >= 1023.95; unit++)
        scaled /= 1024;
    if (bytes < 1024)
        snprintf(formatted.text, sizeof formatted.text, "%u B", (unsigned)bytes);
    else
        snprintf(formatted.text, sizeof formatted.text, "%.1f %ciB", scaled, *unit);
    return formatted;
}

struct formatted format_bytes(uint64_t bytes)
{
    struct formatted formatted;
    if (bytes < 1024)
        snprintf(formatted.text, sizeof formatted.text, "%.26s %s", format_count(bytes).text,
                 bytes == 1 ? "byte" : "bytes");
    else
        snprintf(formatted.text, sizeof formatted.text, "%.26s bytes (%.16s)",
                 format_count(bytes).text, format_size(bytes).text);
    return formatted;
}

uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b > 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

bool common_multiple(uint64_t a, uint64_t b, uint64_t *multiple)
{
    return !__builtin_mul_overflow(a / greatest_common_divisor(a, b), b, multiple) &&
           *multiple <= INT64_MAX;
}
