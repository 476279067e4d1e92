#include "daemon/account.h"

#include "daemon/log.h"

#include <inttypes.h>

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

bool account_has_room(const struct account *account, enum resource resource, uint64_t amount)
{
    return account->usage[resource] + amount <= account->daemon->settings.limits[resource];
}

bool account_charge(struct account *account, enum resource resource, uint64_t amount,
                    struct mp_error *error)
{
#define RESOURCE_NOUN(symbol, noun, limit) noun,
    static const char *const nouns[] = {RESOURCES(RESOURCE_NOUN)};
#undef RESOURCE_NOUN
    if (!account_has_room(account, resource, amount))
        return mp_fail(error, MP_TOO_LARGE, "uid %u is at its limit of %" PRIu64 " %s",
                       account->uid, account->daemon->settings.limits[resource], nouns[resource]);
    account->usage[resource] += amount;
    return true;
}

void account_refund(struct account *account, enum resource resource, uint64_t amount)
{
    account->usage[resource] -= amount;
}
