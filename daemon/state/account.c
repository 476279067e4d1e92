#include "daemon/state/account.h"

#include "daemon/base/allocate.h"
#include "daemon/state/client.h"

#include <inttypes.h>
#include <utlist.h>

enum {
    OWN_DESCRIPTORS = 24, /* about what the daemon needs for itself */
    FEW_DESCRIPTORS = 8,
    LEDGER_FILES = 2,
};

struct account *account_of(struct daemon *daemon, uid_t uid)
{
    struct account *account;
    HASH_FIND(hh, daemon->accounts, &uid, sizeof uid, account);
    if (!account) {
        account = must_allocate(sizeof *account);
        account->daemon = daemon;
        account->uid = uid;
        HASH_ADD(hh, daemon->accounts, uid, sizeof uid, account);
    }
    return account;
}

uint64_t account_limit(const struct account *account, enum resource resource)
{
    return settings_limit(&account->daemon->settings, account->uid, resource);
}

bool account_has_room(const struct account *account, enum resource resource, uint64_t amount)
{
    return account->daemon->is_restoring ||
           account->usage[resource] + amount <= account_limit(account, resource);
}

/* A client counts twice: descriptors in a reply that nobody reads count against the sender. */
static uint64_t descriptors_in(enum resource resource)
{
    return resource == RESOURCE_CLIENTS ? 2 : resource == RESOURCE_CONNECTIONS;
}

/* The last eighth of the descriptors is for uids that have few, or fewer than are left. */
static bool hogs_descriptors(const struct account *account)
{
    const struct daemon *daemon = account->daemon;
    uint64_t own = account->usage[RESOURCE_CONNECTIONS] + 2 * account->usage[RESOURCE_CLIENTS];
    uint64_t taken = daemon->descriptors + OWN_DESCRIPTORS;
    return taken > daemon->descriptor_limit / 8 * 7 && own > FEW_DESCRIPTORS &&
           taken + own > daemon->descriptor_limit;
}

/* The store drops what it has no room for without a word. Its last eighth is shared out likewise.
 */
static bool would_crowd_store(const struct account *account)
{
    const struct daemon *daemon = account->daemon;
    uint64_t size = daemon->arguments.store_size, arenas;
    const struct arena *arena;
    DL_COUNT(daemon->arenas, arena, arenas);
    uint64_t taken = LEDGER_FILES + arenas + HASH_COUNT(daemon->clients);
    return taken >= size / 8 * 7 && taken + account->usage[RESOURCE_CLIENTS] >= size;
}

bool account_charge(struct account *account, enum resource resource, uint64_t amount,
                    struct mp_error *error)
{
#define RESOURCE_NOUN(symbol, key, noun, limit) noun,
    static const char *const nouns[] = {RESOURCES(RESOURCE_NOUN)};
#undef RESOURCE_NOUN
    if (!account_has_room(account, resource, amount))
        return mp_fail(error, MP_TOO_LARGE, "uid %u is at its limit of %" PRIu64 " %s",
                       account->uid, account_limit(account, resource), nouns[resource]);
    if (descriptors_in(resource) > 0 && hogs_descriptors(account))
        return mp_fail(error, MP_UNAVAILABLE,
                       "the daemon is short of descriptors, and uid %u has many", account->uid);
    if (resource == RESOURCE_CLIENTS && would_crowd_store(account))
        return mp_fail(error, MP_UNAVAILABLE,
                       "the service manager's descriptor store is nearly full, so a new client "
                       "would not survive a restart");
    account_take(account, resource, amount);
    return true;
}

void account_take(struct account *account, enum resource resource, uint64_t amount)
{
    account->usage[resource] += amount;
    account->daemon->descriptors += amount * descriptors_in(resource);
}

void account_refund(struct account *account, enum resource resource, uint64_t amount)
{
    account->usage[resource] -= amount;
    account->daemon->descriptors -= amount * descriptors_in(resource);
}
