#include "daemon/config_file.h"

#include "daemon/quantity.h"
#include "proto/array.h"
#include "proto/limits.h"

#include <errno.h>
#include <grp.h>
#include <ini.h>
#include <pwd.h>
#include <string.h>
#include <unistr.h>

enum {
    MOST_LINES = 10000,
    LONGEST_LINE = 4096,
    LOOKUP_BYTES = 1 << 20, /* a group's entry lists all its members */
    LONGEST_SECTION = 48,   /* inih cuts longer ones short without a word */
};

struct reading {
    struct settings *settings;
    FILE *file;
    int line;
    struct mp_error *error;
    int failed_at; /* a line, or 0 */
    size_t user_capacity, arena_capacity;
    bool daemon_keys_seen[4], limits_seen[RESOURCE_COUNT];
};

#define refuse(reading, ...) mp_fail((reading)->error, MP_INVALID, __VA_ARGS__)

/* Keys are the same in any case, and with - or _. */
static bool is_key(const char *given, const char *key)
{
    for (; *given && *key; given++, key++)
        if ((*given == '_' ? '-' : *given | ('a' ^ 'A')) != *key)
            return false;
    return *given == *key;
}

static bool set_once(struct reading *reading, const char *key, const char *text,
                     quantity_parser *parse, uint64_t *value, bool seen)
{
    if (seen)
        return refuse(reading, "%s is given twice", mp_quote(key).text);
    const char *expected = parse(text, value);
    return !expected || refuse(reading, "%s: %s is not %s", key, mp_quote(text).text, expected);
}

static const char *parse_threads(const char *text, uint64_t *value)
{
    return parse_count(text, value) || *value == 0 ? "a whole number above 0" : NULL;
}

static bool set_daemon_key(struct reading *reading, const char *key, const char *text)
{
    struct settings *settings = reading->settings;
    const struct {
        const char *key;
        quantity_parser *parse;
        uint64_t *value;
    } keys[MP_COUNT_OF(reading->daemon_keys_seen)] = {
        {"memory", parse_budget, &settings->budget},
        {"cache", parse_bytes, &settings->cache},
        {"cache-idle", parse_seconds, &settings->cache_idle_ms},
        {"search-threads", parse_threads, &settings->search_threads},
    };
    for (size_t k = 0; k < MP_COUNT_OF(keys); k++) {
        if (!is_key(key, keys[k].key))
            continue;
        bool seen = reading->daemon_keys_seen[k];
        reading->daemon_keys_seen[k] = true;
        return set_once(reading, key, text, keys[k].parse, keys[k].value, seen);
    }
    return refuse(reading,
                  "unknown key %s; [daemon] takes memory, cache, cache-idle and search-threads",
                  mp_quote(key).text);
}

static quantity_parser *parser_for(enum resource resource)
{
    if (resource == RESOURCE_SEARCH_MS)
        return parse_seconds;
    bool in_bytes = resource == RESOURCE_MEMORY || resource == RESOURCE_INPUT ||
                    resource == RESOURCE_UNSENT || resource == RESOURCE_PLANS;
    return in_bytes ? parse_bytes : parse_count;
}

/* Without a user, sets the general limit. */
static bool set_limit(struct reading *reading, struct user_settings *user, const char *key,
                      const char *text)
{
#define RESOURCE_KEY(symbol, key, noun, limit) key,
#define RESOURCE_LISTED(symbol, key, noun, limit) " " key
    static const char *const keys[] = {RESOURCES(RESOURCE_KEY)};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        if (!is_key(key, keys[resource]))
            continue;
        uint64_t *limit = user ? &user->limits[resource] : &reading->settings->limits[resource];
        bool seen = user ? *limit != MP_NONE : reading->limits_seen[resource];
        reading->limits_seen[resource] |= !user;
        return set_once(reading, key, text, parser_for(resource), limit, seen);
    }
    return refuse(reading, "unknown key %s; the limits are:" RESOURCES(RESOURCE_LISTED),
                  mp_quote(key).text);
}

static bool look_up(struct reading *reading, const char *name, bool is_group, uint64_t *id)
{
    if (!parse_count(name, id))
        return true;
    MP_AUTO_FREE char *scratch = mp_new_array(LOOKUP_BYTES, 1);
    if (!scratch)
        return mp_fail_allocation(reading->error);
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;
    if (is_group)
        getgrnam_r(name, &group, scratch, LOOKUP_BYTES, &found_group);
    else
        getpwnam_r(name, &user, scratch, LOOKUP_BYTES, &found_user);
    if (!found_user && !found_group)
        return refuse(reading, "there is no %s %s", is_group ? "group" : "user",
                      mp_quote(name).text);
    *id = found_group ? group.gr_gid : user.pw_uid;
    return true;
}

static bool set_user_key(struct reading *reading, const char *name, const char *key,
                         const char *text)
{
    struct settings *settings = reading->settings;
    uint64_t uid;
    if (!look_up(reading, name, false, &uid))
        return false;
    size_t k = 0;
    while (k < settings->user_count && settings->users[k].uid != uid)
        k++;
    if (k == settings->user_count) {
        if (!MP_GROW(settings->users, reading->user_capacity, k + 1))
            return mp_fail_allocation(reading->error);
        settings->users[settings->user_count++].uid = (uid_t)uid;
        for (size_t resource = 0; resource < RESOURCE_COUNT; resource++)
            settings->users[k].limits[resource] = MP_NONE;
    }
    return set_limit(reading, &settings->users[k], key, text);
}

static bool add_groups(struct reading *reading, struct arena_settings *arena, const char *text)
{
    char names[LONGEST_LINE], *rest;
    snprintf(names, sizeof names, "%s", text);
    const char *name = strtok_r(names, ", \t", &rest);
    if (!name)
        return refuse(reading, "name at least one group");
    for (; name; name = strtok_r(NULL, ", \t", &rest)) {
        uint64_t gid;
        size_t capacity = arena->group_count;
        if (!look_up(reading, name, true, &gid))
            return false;
        if (!MP_GROW(arena->groups, capacity, arena->group_count + 1))
            return mp_fail_allocation(reading->error);
        arena->groups[arena->group_count++] = (gid_t)gid;
    }
    return true;
}

static bool set_arena_key(struct reading *reading, const char *name, const char *key,
                          const char *text)
{
    struct settings *settings = reading->settings;
    if (strchr(name, ':'))
        return refuse(reading, "arena %s: a name with a colon is for users' own arenas",
                      mp_quote(name).text);
    if (!is_key(key, "groups") && !is_key(key, "group"))
        return refuse(reading, "unknown key %s; an arena takes only groups", mp_quote(key).text);
    size_t k = 0;
    while (k < settings->arena_count && strcmp(settings->arenas[k].name, name) != 0)
        k++;
    if (k == settings->arena_count) {
        if (!MP_GROW(settings->arenas, reading->arena_capacity, k + 1))
            return mp_fail_allocation(reading->error);
        settings->arenas[settings->arena_count++] = (struct arena_settings){0};
        snprintf(settings->arenas[k].name, ARENA_NAME_SIZE, "%s", name);
    }
    return add_groups(reading, &settings->arenas[k], text);
}

static bool set_key(struct reading *reading, const char *section, const char *key, const char *text)
{
    char kind[LONGEST_SECTION + 1] = "", name[LONGEST_SECTION + 1] = "", more;
    if (strlen(section) > LONGEST_SECTION)
        return refuse(reading, "the section's heading is longer than %d bytes", LONGEST_SECTION);
    int words = sscanf(section, "%48s %48s %c", kind, name, &more);
    if (words == 1 && is_key(kind, "daemon"))
        return set_daemon_key(reading, key, text);
    if (words == 1 && is_key(kind, "limits"))
        return set_limit(reading, NULL, key, text);
    if (words == 2 && is_key(kind, "user"))
        return set_user_key(reading, name, key, text);
    if (words == 2 && is_key(kind, "arena"))
        return set_arena_key(reading, name, key, text);
    return refuse(
        reading,
        "%s must be in a section [daemon], [limits], [user NAME] or [arena NAME], not in %s",
        mp_quote(key).text, *section ? mp_quote(section).text : "none");
}

static int on_key(void *context, const char *section, const char *key, const char *text)
{
    struct reading *reading = context;
    if (!set_key(reading, section, key, text))
        reading->failed_at = reading->line;
    return !reading->failed_at;
}

/* Hands inih a line without its indentation, which it would take for a continuation, or its
 * comment. */
static bool read_line(struct reading *reading, char *line, size_t room)
{
    char text[LONGEST_LINE + 1];
    size_t length = 0;
    for (int byte; length < LONGEST_LINE && (byte = getc(reading->file)) != EOF && byte != '\n';)
        text[length++] = (char)byte;
    text[length] = '\0';
    if (ferror(reading->file))
        return refuse(reading, "%s", strerror(errno));
    if (reading->line > MOST_LINES || length == LONGEST_LINE)
        return refuse(reading, "the limit is %d lines of %d bytes", MOST_LINES, LONGEST_LINE);
    if (strlen(text) < length)
        return refuse(reading, "this is not text in UTF-8; if it is UTF-16, save it again");
    const char *start = text + strspn(text, " \t");
    length = strcspn(start, "#;\r");
    if (strchr(start, '\r') && strchr(start, '\r')[1])
        return refuse(reading, "lines must end with a line feed");
    if (u8_check((const uint8_t *)start, length))
        return refuse(reading, "this is not text in UTF-8");
    if (length + 2 > room)
        return refuse(reading,
                      "a setting may have at most %zu bytes; give \"groups\" on several lines",
                      room - 2);
    snprintf(line, room, "%.*s", (int)length, start);
    return true;
}

static char *next_line(char *line, int room, void *context)
{
    struct reading *reading = context;
    if (reading->failed_at || feof(reading->file))
        return NULL;
    reading->line++;
    if (!read_line(reading, line, (size_t)room))
        reading->failed_at = reading->line;
    return reading->failed_at ? NULL : line;
}

bool config_file_read(struct settings *settings, FILE *file, const char *path,
                      struct mp_error *error)
{
    struct reading reading = {settings, file, .error = error};
    int first_fault = ini_parse_stream(next_line, &reading, on_key, &reading);
    if (first_fault > 0 && first_fault != reading.failed_at)
        return mp_fail(error, MP_INVALID, "%s:%d: expected \"key = value\" or \"[section]\"", path,
                       first_fault);
    if (reading.failed_at)
        return mp_fail(error, error->code, "%s:%d: %s", path, reading.failed_at, error->message);
    return first_fault == 0 || mp_fail_allocation(error);
}
