#include "client/ctl/formats/c_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <zlib.h>

/* The text's letters in capitals and its digits, with one underscore for whatever parts them. */
static void make_stem(const char *text, size_t length, char stem[MAX_STEM + 1])
{
    size_t used = 0;
    for (size_t i = 0; i < length && used < MAX_STEM; i++) {
        unsigned char letter = (unsigned char)text[i];
        if (letter < 0x80 && isalnum(letter))
            stem[used++] = (char)toupper(letter);
        else if (used > 0 && stem[used - 1] != '_')
            stem[used++] = '_';
    }
    used -= used > 0 && stem[used - 1] == '_';
    stem[used] = '\0';
}

/* Whether its stem loses nothing of it but the case. */
static bool is_word(const char *text)
{
    char stem[MAX_STEM + 1];
    make_stem(text, strlen(text), stem);
    return *text != '\0' && strcasecmp(text, stem) == 0;
}

bool choose_prefix(const char *given, const char *path, char prefix[MAX_STEM + 1])
{
    if (given) {
        snprintf(prefix, MAX_STEM + 1, "%s", given);
        return (is_word(given) && !isdigit((unsigned char)*given)) ||
               fail("--prefix: %s cannot start a macro's name; give up to %d letters and digits, "
                    "a letter first, with single _ between them",
                    quote(given).text, MAX_STEM);
    }
    const char *name = basename(path);
    make_stem(name, (size_t)(strrchr(name, '.') - name), prefix);
    return isalpha((unsigned char)*prefix) ||
           fail_at(path, 0,
                   "a macro's name starts with a letter from A to Z, and this file's does not; "
                   "give --prefix NAME");
}

struct c_spelling spell_name(const struct c_name *name)
{
    struct c_spelling spelling;
    size_t length = strlen(name->id);
    make_stem(name->id, length, spelling.text);
    if (!name->has_checksum)
        return spelling;
    /* No stem has a small letter, so these meet no name that is without a checksum. */
    size_t used = strlen(spelling.text);
    used += (size_t)snprintf(spelling.text + used, sizeof spelling.text - used, "%sx%08lx",
                             used > 0 ? "_" : "", crc32_z(0, (const Bytef *)name->id, length));
    if (name->rank > 0)
        snprintf(spelling.text + used, sizeof spelling.text - used, "n%" PRIu32, name->rank + 1);
    return spelling;
}

struct entry {
    uint32_t hash; /* of the spelling, which is too long to keep for millions */
    struct c_name *name;
};

static int compare_spellings(const struct entry *a, const struct entry *b)
{
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return strcmp(spell_name(a->name).text, spell_name(b->name).text);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_spellings(a, b);
    return order != 0 ? order : strcmp(a->name->id, b->name->id);
}

/* Of ids that differ only in case, the one in small letters keeps its name. */
static void add_checksum(struct c_name *name, size_t place)
{
    (void)place;
    for (const char *at = name->id; *at != '\0'; at++)
        name->has_checksum |= isupper((unsigned char)*at) != 0;
}

static void add_rank(struct c_name *name, size_t place)
{
    name->rank = (uint32_t)place;
}

/* Calls `part` for each name that is spelled like another, with its place among those. */
static void part_twins(struct entry *entries, size_t count,
                       void (*part)(struct c_name *name, size_t place))
{
    for (size_t i = 0; i < count; i++) {
        struct c_spelling spelling = spell_name(entries[i].name);
        entries[i].hash = (uint32_t)crc32_z(0, (const Bytef *)spelling.text, strlen(spelling.text));
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1;
             end < count && compare_spellings(&entries[first], &entries[end]) == 0;)
            end++;
        for (size_t i = first; i < end && end - first > 1; i++)
            part(entries[i].name, i - first);
    }
}

/* Code that was written for the short name would now get another's macros. */
static void note_renaming(const struct c_name *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i].has_checksum && is_word(names[i].id)) {
            say("note: in capitals, %s would share a macro with another name, so it is %s",
                quote(names[i].id).text, spell_name(&names[i]).text);
            return;
        }
    }
}

bool settle_names(struct c_name *names, size_t count)
{
    struct entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries)
        return fail_allocation();
    for (size_t i = 0; i < count; i++) {
        names[i].has_checksum |= !is_word(names[i].id);
        entries[i].name = &names[i];
    }
    part_twins(entries, count, add_checksum);
    part_twins(entries, count, add_rank);
    free(entries);
    note_renaming(names, count);
    return true;
}
