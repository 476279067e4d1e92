#include "daemon/methods/plan_reply.h"

void reply_add_plan(struct reply *reply, struct mp_map *result, struct stored_plan *plan,
                    const struct verdict *verdict, struct excerpt excerpt)
{
    mp_put_text(mp_key(result, "plan"), plan->encoded.id);
    mp_put_number(mp_key(result, "peak"), plan->encoded.peak);
    mp_put_number(mp_key(result, "bound"), verdict->bound);
    mp_put_flag(mp_key(result, "optimal"), verdict->optimal);
    mp_put_text(mp_key(result, "strategy"), verdict->strategy);
    if (plan->encoded.has_pools)
        mp_put_number(mp_key(result, "spill_bound"), verdict->spill_bound);
    mp_map_extend(result, excerpt.keys);
    reply->plan = plan_ref(plan);
    reply->excerpt_size = excerpt.size;
}
