#include "daemon/config/config_file.h"

#include "daemon/config/quantity.h"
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
};

#define BLANKS " \t"
#define QUOTES "\"'"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define SECTIONS "[daemon], [limits], [user NAME] or [arena NAME]"

struct reading;
typedef bool key_setter(struct reading *reading, const char *key, const char *text);

struct reading {
    struct settings *settings;
    FILE *file;
    int line;
    struct mp_error *error;
    int failed_at;       /* a line, or 0 */
    key_setter *set_key; /* that of the current section, or NULL */
    int heading_at;
    struct user_settings *user;   /* in its section, else NULL */
    struct arena_settings *arena; /* likewise */
    size_t user_capacity, arena_capacity;
    bool daemon_keys_seen[6], limits_seen[RESOURCE_COUNT];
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
        {"plan-memory", parse_bytes, &settings->plan_memory},
        {"plan-idle", parse_seconds, &settings->plan_idle_ms},
    };
    for (size_t k = 0; k < MP_COUNT_OF(keys); k++) {
        if (!is_key(key, keys[k].key))
            continue;
        bool seen = reading->daemon_keys_seen[k];
        reading->daemon_keys_seen[k] = true;
        return set_once(reading, key, text, keys[k].parse, keys[k].value, seen);
    }
    return refuse(reading,
                  "unknown key %s; [daemon] takes memory, cache, cache-idle, search-threads, "
                  "plan-memory and plan-idle",
                  mp_quote(key).text);
}

static quantity_parser *parser_for(enum resource resource)
{
    if (resource == RESOURCE_SEARCH_MS)
        return parse_seconds;
    bool in_bytes = resource == RESOURCE_MEMORY || resource == RESOURCE_INPUT ||
                    resource == RESOURCE_UNSENT || resource == RESOURCE_PLANS ||
                    resource == RESOURCE_PLAN_MEMORY;
    return in_bytes ? parse_bytes : parse_count;
}

/* Outside a user's section, sets the general limit. */
static bool set_limit(struct reading *reading, const char *key, const char *text)
{
    struct user_settings *user = reading->user;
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

static bool look_up(struct reading *reading, const char *name, bool is_gid, uint64_t *id)
{
    if (!parse_count(name, id))
        return true;
    MP_AUTO_FREE char *scratch = mp_new_array(LOOKUP_BYTES, 1);
    if (!scratch)
        return mp_fail_allocation(reading->error);
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;
    if (is_gid)
        getgrnam_r(name, &group, scratch, LOOKUP_BYTES, &found_group);
    else
        getpwnam_r(name, &user, scratch, LOOKUP_BYTES, &found_user);
    if (!found_user && !found_group)
        return refuse(reading, "there is no %s %s", is_gid ? "group" : "user", mp_quote(name).text);
    *id = found_group ? group.gr_gid : user.pw_uid;
    return true;
}

static bool begin_user(struct reading *reading, const char *name)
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
    reading->user = &settings->users[k];
    return true;
}

static bool add_gids(struct reading *reading, const char *key, const char *text)
{
    if (!is_key(key, "groups") && !is_key(key, "group"))
        return refuse(reading, "unknown key %s; an arena takes only groups", mp_quote(key).text);
    struct arena_settings *arena = reading->arena;
    char names[LONGEST_LINE], *rest;
    snprintf(names, sizeof names, "%s", text);
    const char *name = strtok_r(names, "," BLANKS QUOTES, &rest);
    if (!name)
        return refuse(reading, "name at least one group");
    for (; name; name = strtok_r(NULL, "," BLANKS QUOTES, &rest)) {
        uint64_t gid;
        size_t capacity = arena->gid_count;
        if (!look_up(reading, name, true, &gid))
            return false;
        if (!MP_GROW(arena->gids, capacity, arena->gid_count + 1))
            return mp_fail_allocation(reading->error);
        arena->gids[arena->gid_count++] = (gid_t)gid;
    }
    return true;
}

static bool begin_arena(struct reading *reading, const char *name)
{
    struct settings *settings = reading->settings;
    if (strchr(name, ':'))
        return refuse(reading, "arena %s: a name with a colon is for users' own arenas",
                      mp_quote(name).text);
    if (strlen(name) >= ARENA_NAME_SIZE)
        return refuse(reading, "an arena's name may have at most %d bytes", ARENA_NAME_SIZE - 1);
    size_t k = 0;
    while (k < settings->arena_count && strcmp(settings->arenas[k].name, name) != 0)
        k++;
    if (k == settings->arena_count) {
        if (!MP_GROW(settings->arenas, reading->arena_capacity, k + 1))
            return mp_fail_allocation(reading->error);
        settings->arenas[settings->arena_count++] = (struct arena_settings){0};
        snprintf(settings->arenas[k].name, ARENA_NAME_SIZE, "%s", name);
    }
    reading->arena = &settings->arenas[k];
    return true;
}

static bool end_section(struct reading *reading)
{
    if (reading->arena && reading->arena->gid_count == 0) {
        reading->line = reading->heading_at;
        return refuse(reading, "arena %s is open to nobody; add \"groups = GROUP\"",
                      mp_quote(reading->arena->name).text);
    }
    reading->user = NULL;
    reading->arena = NULL;
    return true;
}

/* inih would pass over a section without keys and any text after a heading, and cut a long one. */
static bool begin_section(struct reading *reading, char *heading)
{
    if (!end_section(reading))
        return false;
    reading->heading_at = reading->line;
    struct mp_quoted quoted = mp_quote(heading);
    char *end = strchr(heading, ']'), *rest;
    if (!end || end[1 + strspn(end + 1, BLANKS)])
        return refuse(reading, "%s: a heading ends with ] and has a line to itself", quoted.text);
    *end = '\0';
    const char *words[4] = {strtok_r(heading + 1, BLANKS QUOTES, &rest)};
    size_t count = 0;
    while (words[count] && ++count < MP_COUNT_OF(words) - 1)
        words[count] = strtok_r(NULL, BLANKS QUOTES, &rest);

    static const struct {
        const char *kind;
        key_setter *set_key;
        bool (*begin)(struct reading *reading, const char *name); /* if it has a name */
    } sections[] = {
        {"daemon", set_daemon_key},
        {"limits", set_limit},
        {"user", set_limit, begin_user},
        {"arena", add_gids, begin_arena},
    };
    for (size_t k = 0; k < MP_COUNT_OF(sections); k++) {
        if (count == (sections[k].begin ? 2 : 1) && is_key(words[0], sections[k].kind)) {
            reading->set_key = sections[k].set_key;
            return !sections[k].begin || sections[k].begin(reading, words[1]);
        }
    }
    return refuse(reading, "unknown section %s; use " SECTIONS, quoted.text);
}

static bool set_key(struct reading *reading, const char *key, const char *text)
{
    if (!reading->set_key)
        return refuse(reading, "%s must be in a section: " SECTIONS, mp_quote(key).text);
    int length = (int)strlen(text);
    int quoted = length >= 2 && strchr(QUOTES, *text) && text[length - 1] == *text;
    char bare[LONGEST_LINE];
    snprintf(bare, sizeof bare, "%.*s", length - 2 * quoted, text + quoted);
    return reading->set_key(reading, key, bare);
}

static int on_key(void *context, const char *section, const char *key, const char *text)
{
    (void)section;
    struct reading *reading = context;
    if (!set_key(reading, key, text))
        reading->failed_at = reading->line;
    return !reading->failed_at;
}

/* Up to LF, CRLF or CR. */
static bool read_text(struct reading *reading, char text[static LONGEST_LINE + 1])
{
    size_t length = 0;
    int byte = EOF;
    while (length < LONGEST_LINE && (byte = getc(reading->file)) != EOF && byte != '\n' &&
           byte != '\r')
        text[length++] = (char)byte;
    text[length] = '\0';
    if (byte == '\r' && (byte = getc(reading->file)) != '\n')
        ungetc(byte, reading->file);
    if (ferror(reading->file))
        return refuse(reading, "%s", strerror(errno));
    if (reading->line > MOST_LINES || length == LONGEST_LINE)
        return refuse(reading, "the limit is %d lines of %d bytes", MOST_LINES, LONGEST_LINE);
    /* A comment may be in any encoding. */
    if (strlen(text) < length || u8_check((const uint8_t *)text, strcspn(text, "#;")))
        return refuse(reading, "this is not text in UTF-8; if it is UTF-16, save it as UTF-8");
    return true;
}

/* Hands inih a setting without its comment, or its indentation, which would continue the last. */
static bool read_line(struct reading *reading, char *line, size_t room)
{
    char text[LONGEST_LINE + 1], *start = text;
    if (!read_text(reading, text))
        return false;
    if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    for (char *space = start; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    start += strspn(start, BLANKS "\f\v");
    start[strcspn(start, "#;")] = '\0';
    *line = '\0';
    if (*start == '[')
        return begin_section(reading, start);
    if (strlen(start) + 2 > room)
        return refuse(reading,
                      "a setting may have at most %zu bytes; give \"groups\" on several lines",
                      room - 2);
    snprintf(line, room, "%s", start);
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
    if (!reading.failed_at && !end_section(&reading))
        reading.failed_at = reading.line;
    if (reading.failed_at)
        return mp_fail(error, error->code, "%s:%d: %s", path, reading.failed_at, error->message);
    return first_fault == 0 || mp_fail_allocation(error);
}
