#include "client/lib/plans/pool_draft.h"

#include "proto/array.h"

static const struct mp_pool_wish no_wish = {MP_NONE, MP_NO_INDEX};

void mp_pool_draft_clear(struct mp_pool_draft *draft)
{
    mp_names_clear(&draft->mentions);
    free(draft->wishes);
}

struct mp_pool_wish *mp_pool_draft_wish(struct mp_pool_draft *draft, size_t index)
{
    if (!MP_GROW(draft->wishes, draft->wish_capacity, index + 1))
        return NULL;
    while (draft->wish_count <= index)
        draft->wishes[draft->wish_count++] = no_wish;
    return &draft->wishes[index];
}

void mp_put_pools(struct mp_writer *writer, const struct mp_pools *pools)
{
    mp_put_array(writer, pools->count);
    for (size_t i = 0; i < pools->count; i++) {
        struct mp_map pool = mp_put_map(writer);
        mp_put_text(mp_key(&pool, "name"), pools->items[i].name);
        mp_put_number(mp_key(&pool, "capacity"), pools->items[i].capacity);
    }
}

static struct mp_pool_wish wish_at(const struct mp_pool_draft *draft, size_t index)
{
    return index < draft->wish_count ? draft->wishes[index] : no_wish;
}

void mp_put_pool_columns(struct mp_map *buffers, const struct mp_pool_draft *draft, size_t count)
{
    if (draft->pools.count == 0 || draft->wish_count == 0)
        return;
    mp_put_array(mp_key(buffers, "pool"), count);
    for (size_t i = 0; i < count; i++) {
        size_t mention = wish_at(draft, i).mention;
        mp_put_text(buffers->writer,
                    mention == MP_NO_INDEX ? NULL : mp_name(&draft->mentions, mention));
    }
    mp_put_array(mp_key(buffers, "accesses"), count);
    for (size_t i = 0; i < count; i++)
        mp_put_number(buffers->writer, wish_at(draft, i).accesses);
}
