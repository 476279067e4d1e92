#include "client/ctl/explain/census.h"

#include "client/ctl/report/sorted.h"

static int by_size(const void *first, const void *second, void *all)
{
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    const struct picture_buffer *buffers = all;
    int order = compare_numbers(&buffers[b].size, &buffers[a].size);
    return order != 0 ? order : (a > b) - (a < b);
}

bool census_init(struct census *census, const struct picture *picture)
{
    size_t count = picture->count, piece_count = picture->piece_count;
    *census = (struct census){.picture = picture,
                              .by_size = calloc(count + 1, sizeof(uint32_t)),
                              .ranks = calloc(count + 1, sizeof(uint32_t)),
                              .pieces_live = calloc(count + 1, sizeof(uint32_t)),
                              .tree = calloc(count + 1, sizeof(uint32_t)),
                              .starts = calloc(piece_count + 1, sizeof(uint64_t)),
                              .ends = calloc(piece_count + 1, sizeof(uint64_t))};
    if (!census->by_size || !census->ranks || !census->pieces_live || !census->tree ||
        !census->starts || !census->ends)
        return fail_allocation();
    if (!shares_find(&census->shares, picture))
        return false;
    for (uint32_t i = 0; i < count; i++)
        census->by_size[i] = i;
    qsort_r(census->by_size, count, sizeof(uint32_t), by_size, picture->buffers);
    for (uint32_t i = 0; i < count; i++)
        census->ranks[census->by_size[i]] = i;
    for (size_t i = 0; i < piece_count; i++) {
        const struct piece *piece = &picture->pieces[i];
        census->starts[i] = (uint64_t)piece->first << 32 | census->shares.owners[piece->buffer];
        census->ends[i] = (uint64_t)piece->end << 32 | census->shares.owners[piece->buffer];
    }
    qsort(census->starts, piece_count, sizeof(uint64_t), compare_numbers);
    qsort(census->ends, piece_count, sizeof(uint64_t), compare_numbers);
    return true;
}

void census_clear(struct census *census)
{
    shares_clear(&census->shares);
    free(census->by_size);
    free(census->ranks);
    free(census->pieces_live);
    free(census->tree);
    free(census->starts);
    free(census->ends);
}

static void count_owner(struct census *census, uint32_t owner, int change)
{
    census->count += (size_t)change;
    for (size_t node = census->ranks[owner] + 1; node <= census->picture->count;
         node += node & -node)
        census->tree[node] += (uint32_t)change;
}

void census_move_to(struct census *census, uint32_t column)
{
    size_t count = census->picture->piece_count;
    while (census->started < count && census->starts[census->started] >> 32 <= column) {
        uint32_t owner = (uint32_t)census->starts[census->started++];
        if (census->pieces_live[owner]++ == 0)
            count_owner(census, owner, 1);
    }
    while (census->ended < count && census->ends[census->ended] >> 32 <= column) {
        uint32_t owner = (uint32_t)census->ends[census->ended++];
        if (--census->pieces_live[owner] == 0)
            count_owner(census, owner, -1);
    }
}

void census_rewind(struct census *census)
{
    /* Past the last column nothing is live, as before the first. */
    census_move_to(census, UINT32_MAX);
    census->started = census->ended = 0;
}

uint32_t census_owner(const struct census *census, size_t place)
{
    size_t count = census->picture->count, rank = 0;
    for (size_t stride = (size_t)1 << (63 - __builtin_clzll(count)); stride > 0; stride /= 2)
        if (rank + stride <= count && census->tree[rank + stride] <= place) {
            rank += stride;
            place -= census->tree[rank];
        }
    return census->by_size[rank];
}
