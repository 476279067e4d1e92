#include "client/ctl/explain/shares.h"

#include <sys/param.h>

uint32_t heir_in_place_of(const struct picture *picture, uint32_t buffer)
{
    uint32_t heir = picture->buffers[buffer].heir;
    return heir != NO_BUFFER && picture->buffers[heir].offset == picture->buffers[buffer].offset
               ? heir
               : NO_BUFFER;
}

/* `owners` starts as zeros. */
static void find_owners(uint32_t *owners, const struct picture *picture)
{
    for (uint32_t i = 0; i < picture->count; i++)
        if (heir_in_place_of(picture, i) != NO_BUFFER)
            owners[heir_in_place_of(picture, i)] = NO_BUFFER;
    for (uint32_t i = 0; i < picture->count; i++)
        if (owners[i] != NO_BUFFER)
            owners[i] = i;
    for (uint32_t i = 0; i < picture->count; i++)
        for (uint32_t at = i; owners[i] == i && at != NO_BUFFER; at = heir_in_place_of(picture, at))
            owners[at] = i;
}

/* Until there are items, it only counts. Then it fills each owner's part from the end. */
static void add_share(struct shares *shares, uint32_t owner, struct share share)
{
    if (shares->items)
        shares->items[--shares->starts[owner]] = share;
    else
        shares->starts[owner]++;
}

/* The picture gives an overlap's bytes to the output, but they are free only if both are gone. */
static void add_overlap(struct shares *shares, const struct picture *picture, uint32_t index)
{
    const struct picture_buffer *input = &picture->buffers[index];
    const struct picture_buffer *output = &picture->buffers[input->heir];
    uint64_t bottom = MAX(input->offset, output->offset);
    uint64_t top = MIN(input->offset + input->size, output->offset + output->size);
    uint64_t lower = MAX(input->lower, output->lower);
    if (bottom >= top || lower >= input->upper)
        return;
    int64_t bytes = (int64_t)(top - bottom);
    uint32_t first = picture_column(picture, lower), end = picture_column(picture, input->upper);
    uint32_t reader = shares->owners[index], writer = shares->owners[input->heir];
    add_share(shares, writer, (struct share){-bytes, first, end, NO_BUFFER});
    add_share(shares, writer, (struct share){bytes, first, end, reader});
    add_share(shares, reader, (struct share){bytes, first, end, writer});
}

static void add_all(struct shares *shares, const struct picture *picture)
{
    for (size_t i = 0; i < picture->piece_count; i++) {
        const struct piece *piece = &picture->pieces[i];
        add_share(shares, shares->owners[piece->buffer],
                  (struct share){(int64_t)(piece->top - piece->bottom), piece->first, piece->end,
                                 NO_BUFFER});
    }
    for (uint32_t i = 0; i < picture->count; i++)
        if (picture->buffers[i].heir != heir_in_place_of(picture, i))
            add_overlap(shares, picture, i);
}

bool shares_find(struct shares *shares, const struct picture *picture)
{
    *shares = (struct shares){.owners = calloc(picture->count + 1, sizeof *shares->owners),
                              .starts = calloc(picture->count + 1, sizeof *shares->starts)};
    if (!shares->owners || !shares->starts)
        return fail_allocation();
    find_owners(shares->owners, picture);
    add_all(shares, picture);
    for (size_t i = 1; i <= picture->count; i++)
        shares->starts[i] += shares->starts[i - 1];
    shares->items = calloc(shares->starts[picture->count] + 1, sizeof *shares->items);
    if (!shares->items)
        return fail_allocation();
    add_all(shares, picture);
    return true;
}

void shares_clear(struct shares *shares)
{
    free(shares->owners);
    free(shares->starts);
    free(shares->items);
}
