#include "daemon/state/account.h"

#include "daemon/base/allocate.h"
#include "daemon/memory/arena.h"

#include <utlist.h>

enum {
    OWN_DESCRIPTORS = 24, /* about what the daemon needs for itself */
    FEW_DESCRIPTORS = 8,
    LEDGER_FILES = 2,
};

struct account *account_of(struct state *state, uid_t uid)
{
    struct account *account;
    HASH_FIND(hh, state->accounts, &uid, sizeof uid, account);
    if (!account) {
        account = must_allocate(sizeof *account);
        account->state = state;
        account->plans = (struct plan_store){state->plans, uid};
        account->uid = uid;
        HASH_ADD(hh, state->accounts, uid, sizeof uid, account);
    }
    return account;
}

uint64_t account_limit(const struct account *account, enum resource resource)
{
    return settings_limit(account->state->settings, account->uid, resource);
}

/* A client counts twice: descriptors in a reply that nobody reads count against the sender. */
uint64_t descriptors_in(enum resource resource)
{
    return resource == RESOURCE_CLIENTS ? 2 : resource == RESOURCE_CONNECTIONS;
}

/* The last eighth of the descriptors is for uids that have few, or fewer than are left. */
static bool hogs_descriptors(const struct account *account)
{
    const struct state *state = account->state;
    uint64_t own = account->usage[RESOURCE_CONNECTIONS] + 2 * account->usage[RESOURCE_CLIENTS];
    uint64_t taken = state->descriptors + OWN_DESCRIPTORS;
    return taken > state->descriptor_limit / 8 * 7 && own > FEW_DESCRIPTORS &&
           taken + own > state->descriptor_limit;
}

/* The store drops what it has no room for without a word. Its last eighth is shared out likewise.
 */
static bool would_crowd_fd_store(const struct account *account)
{
    const struct state *state = account->state;
    uint64_t size = state->fd_store_size, arenas;
    const struct arena *arena;
    DL_COUNT(state->memory->arenas, arena, arenas);
    uint64_t taken = LEDGER_FILES + arenas + state->client_count;
    return taken >= size / 8 * 7 && taken + account->usage[RESOURCE_CLIENTS] >= size;
}

/* A lifeline takes a page. Half of them stay for the other programs of the daemon's uid. */
static bool would_crowd_pipes(const struct account *account)
{
    uint64_t size = account->state->pipe_pages / 2, taken = account->state->client_count;
    return taken >= size / 8 * 7 && taken + account->usage[RESOURCE_CLIENTS] >= size;
}

bool account_allows(const struct account *account, enum resource resource, uint64_t amount,
                    struct mp_error *error)
{
    if (!settings_allow(account->state->settings, account->uid, resource,
                        account->usage[resource] + amount, error))
        return false;
    if (descriptors_in(resource) > 0 && hogs_descriptors(account))
        return mp_fail(error, MP_UNAVAILABLE,
                       "the daemon is short of descriptors, and uid %u has many", account->uid);
    if (resource == RESOURCE_CLIENTS && would_crowd_fd_store(account))
        return mp_fail(error, MP_UNAVAILABLE,
                       "the service manager's descriptor store is nearly full, so a new client "
                       "would not survive a restart");
    if (resource == RESOURCE_CLIENTS && would_crowd_pipes(account))
        return mp_fail(error, MP_UNAVAILABLE,
                       "lifelines have nearly half of the pipe pages that the daemon's user may "
                       "have; raise fs.pipe-user-pages-soft and restart the daemon");
    return true;
}

bool account_charge(struct account *account, enum resource resource, uint64_t amount,
                    struct mp_error *error)
{
    if (!account_allows(account, resource, amount, error))
        return false;
    account_take(account, resource, amount);
    return true;
}

void account_take(struct account *account, enum resource resource, uint64_t amount)
{
    account->usage[resource] += amount;
    account->state->descriptors += amount * descriptors_in(resource);
}

void account_refund(struct account *account, enum resource resource, uint64_t amount)
{
    account->usage[resource] -= amount;
    account->state->descriptors -= amount * descriptors_in(resource);
}
