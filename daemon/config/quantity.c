#include "daemon/config/quantity.h"

#include "daemon/base/machine.h"
#include "proto/limits.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Arenas are mapped whole, and an address space is not much larger than this. */
#define MAX_BUDGET ((uint64_t)8 << 40)

const char *parse_bytes(const char *text, uint64_t *value)
{
    static const char units[] = "KMGT";
    char *end;
    *value = strtoull(text, &end, 10);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    bool ends_well = unit ? !end[1] || strcasecmp(end + 1, "iB") == 0 : !*end;
    if (!isdigit((unsigned char)*text) || !ends_well || *value > MP_MAX_NUMBER >> shift)
        return "a whole byte count such as 512M (K, M, G and T are powers of 1024)";
    *value <<= shift;
    return NULL;
}

const char *parse_budget(const char *text, uint64_t *value)
{
    bool valid = !parse_bytes(text, value) && *value >= machine_page_size() && *value <= MAX_BUDGET;
    return valid ? NULL : "a whole byte count from one page to 8T, such as 512M";
}

const char *parse_count(const char *text, uint64_t *value)
{
    char *end;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && *value <= UINT32_MAX ? NULL : "a whole number";
}

const char *parse_seconds(const char *text, uint64_t *value)
{
    char *end;
    double seconds = strtod(text, &end);
    if (!isdigit((unsigned char)*text) || *end || seconds > 1e12)
        return "a number of seconds";
    *value = (uint64_t)(seconds * 1000);
    return NULL;
}
