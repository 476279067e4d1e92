#include "client/ctl/report/album.h"

#include <sys/param.h>

/* An external tensor has no pool. It is listed with the first, so that a search finds it. */
static size_t pool_of(const struct input *input, const memplan_plan *plan, size_t index)
{
    if (!plan)
        return (size_t)(pool_list_find(&input->settings.pools, input->rows[index].pool) -
                        input->settings.pools.items);
    size_t pool = memplan_plan_pool_of(plan, index);
    return pool == MEMPLAN_NO_INDEX ? 0 : pool;
}

static void take_pool(struct picture *picture, const struct input *input, size_t pool)
{
    picture->pool = input->settings.pools.items[pool].name;
    picture->capacity = input->settings.pools.items[pool].capacity;
    if (picture->plan) {
        picture->peak = memplan_plan_pool_peak(picture->plan, pool);
        picture->traffic = memplan_plan_pool_traffic(picture->plan, pool);
    }
}

/* A file whose traffic would overflow is refused by the daemon, and so never drawn. */
static void add_row(struct picture *picture, const struct input_row *row)
{
    picture->traffic += row->size * (row->accesses == MEMPLAN_NONE ? 1 : row->accesses);
    if (row->size > 0)
        picture->peak = MAX(picture->peak, row->offset + row->size);
}

static uint32_t renumbered(const uint32_t *places, uint32_t buffer)
{
    return buffer == NO_BUFFER ? NO_BUFFER : places[buffer];
}

/* Sets each buffer's place among those of its pool, and makes room for them. */
static bool start_pictures(struct album *album, const struct input *input, uint32_t *places)
{
    const struct picture *whole = &album->whole;
    for (size_t pool = 0; pool < album->count; pool++) {
        album->pictures[pool] =
            (struct picture){.plan = whole->plan,
                             .is_one_of_many_orders = whole->is_one_of_many_orders,
                             .steps = whole->steps,
                             .column_count = whole->column_count};
        take_pool(&album->pictures[pool], input, pool);
    }
    for (size_t i = 0; i < whole->count; i++)
        places[i] = (uint32_t)album->pictures[pool_of(input, whole->plan, i)].count++;
    for (size_t i = 0; i < whole->piece_count; i++)
        album->pictures[pool_of(input, whole->plan, whole->pieces[i].buffer)].piece_capacity++;
    for (size_t pool = 0; pool < album->count; pool++) {
        struct picture *picture = &album->pictures[pool];
        picture->buffers = calloc(picture->count + 1, sizeof *picture->buffers);
        picture->pieces = calloc(picture->piece_capacity + 1, sizeof *picture->pieces);
        if (!picture->buffers || !picture->pieces)
            return fail_allocation();
    }
    return true;
}

/* A view and its base are in one pool, and so are a buffer and its heir. */
static void deal_out(struct album *album, const struct input *input, const uint32_t *places)
{
    const struct picture *whole = &album->whole;
    for (size_t i = 0; i < whole->count; i++) {
        struct picture *picture = &album->pictures[pool_of(input, whole->plan, i)];
        struct picture_buffer *buffer = &picture->buffers[places[i]];
        *buffer = whole->buffers[i];
        buffer->base = renumbered(places, buffer->base);
        buffer->heir = renumbered(places, buffer->heir);
        picture->misaligned_count += buffer->missed_alignment > 0;
        picture->external_count += buffer->offset == MEMPLAN_NONE;
        if (!whole->plan)
            add_row(picture, &input->rows[i]);
    }
    for (size_t i = 0; i < whole->piece_count; i++) {
        struct piece piece = whole->pieces[i];
        struct picture *picture = &album->pictures[pool_of(input, whole->plan, piece.buffer)];
        piece.buffer = places[piece.buffer];
        picture->pieces[picture->piece_count++] = piece;
    }
}

static bool measure_pools(struct album *album)
{
    struct picture *whole = &album->whole;
    whole->peak = 0;
    for (size_t pool = 0; pool < album->count; pool++) {
        struct picture *picture = &album->pictures[pool];
        if (!picture_measure(picture))
            return false;
        if (__builtin_add_overflow(whole->peak, picture->peak, &whole->peak))
            whole->peak = MEMPLAN_NONE - 1;
        whole->colliding_count += picture->colliding_count;
        album->spill += pool > 0 ? picture->traffic : 0;
    }
    album->spill_bound = whole->plan ? memplan_plan_spill_bound(whole->plan) : MEMPLAN_NONE;
    return true;
}

static bool split_into_pools(struct album *album, const struct input *input)
{
    struct picture *pictures = calloc(input->settings.pools.count, sizeof *pictures);
    if (!pictures)
        return fail_allocation();
    album->pictures = pictures;
    album->count = input->settings.pools.count;
    uint32_t *places = calloc(album->whole.count + 1, sizeof *places);
    if (!places)
        return fail_allocation();
    bool started = start_pictures(album, input, places);
    if (started)
        deal_out(album, input, places);
    free(places);
    return started && measure_pools(album);
}

bool album_build(struct album *album, const struct input *input, const memplan_plan *plan)
{
    *album = (struct album){.pictures = &album->whole, .count = 1};
    if (!picture_build(&album->whole, input, plan) ||
        !op_list_find(&album->ops, &album->whole, input))
        return false;
    return has_pools(input) ? split_into_pools(album, input) : picture_measure(&album->whole);
}

void album_clear(struct album *album)
{
    for (size_t i = 0; album->explanations && i < album->count; i++)
        explanation_clear(&album->explanations[i]);
    free(album->explanations);
    if (album_has_pools(album)) {
        for (size_t pool = 0; pool < album->count; pool++) {
            album->pictures[pool].steps = NULL; /* they are the whole's */
            picture_clear(&album->pictures[pool]);
        }
        free(album->pictures);
    }
    op_list_clear(&album->ops);
    picture_clear(&album->whole);
}
