/*
 * The tops of the placed buffers cut the addresses into cells. No buffer ends inside a cell, so a
 * newcomer that cannot start at the bottom of one cannot start anywhere in it. A tree over the
 * cells holds, at each node, the members of the batch that are shut out of all its cells.
 */
#include "daemon/planner/placers/sieve.h"

#include "proto/array.h"
#include "proto/numbers.h"

enum {
    WORDS = SIEVE_MOST_BUFFERS / 64,
    MOST_ALIGNMENTS = 16, /* members with yet another one merely skip less */
};

struct members {
    uint64_t words[WORDS];
};

struct sieve {
    uint64_t *bottoms; /* per cell, rising from 0; the last cell has no end */
    size_t cells, leaves;
    struct members *shut_out;
};

/* Which members are live when. Their pieces' ends cut the sections into periods. */
struct calendar {
    uint32_t *period_of; /* per section */
    size_t periods;
    struct members *live; /* row k, column p: in any of the 2^k periods from p on */
};

static void include(struct members *set, size_t member)
{
    set->words[member / 64] |= (uint64_t)1 << member % 64;
}

static bool includes(const struct members *set, size_t member)
{
    return set->words[member / 64] >> member % 64 & 1;
}

static void unite(struct members *restrict set, const struct members *restrict more)
{
    for (size_t w = 0; w < WORDS; w++)
        set->words[w] |= more->words[w];
}

static size_t row_for(size_t periods)
{
    return 63 - (size_t)__builtin_clzll(periods);
}

static void find_periods(struct calendar *calendar, const struct sections *sections,
                         const struct sort_item *batch, size_t count)
{
    for (size_t m = 0; m < count; m++)
        for (const struct piece *piece = pieces_begin(sections, batch[m].index);
             piece < pieces_end(sections, batch[m].index); piece++)
            calendar->period_of[piece->first] = calendar->period_of[piece->end] = 1;
    for (size_t s = 1; s <= sections->count; s++)
        calendar->period_of[s] += calendar->period_of[s - 1];
    calendar->periods = calendar->period_of[sections->count] + 1;
}

static bool fill_calendar(struct calendar *calendar, const struct sections *sections,
                          const struct sort_item *batch, size_t count)
{
    calendar->period_of = mp_new_array(sections->count + 1, sizeof *calendar->period_of);
    if (!calendar->period_of)
        return false;
    find_periods(calendar, sections, batch, count);
    size_t periods = calendar->periods, rows = row_for(periods) + 1;
    struct members *live = calendar->live = mp_new_array(rows * periods, sizeof *live);
    if (!live)
        return false;

    /* Marks where each member comes and goes, then carries that forward. */
    for (size_t m = 0; m < count; m++) {
        for (const struct piece *piece = pieces_begin(sections, batch[m].index);
             piece < pieces_end(sections, batch[m].index); piece++) {
            live[calendar->period_of[piece->first]].words[m / 64] ^= (uint64_t)1 << m % 64;
            live[calendar->period_of[piece->end]].words[m / 64] ^= (uint64_t)1 << m % 64;
        }
    }
    for (size_t p = 1; p < periods; p++)
        for (size_t w = 0; w < WORDS; w++)
            live[p].words[w] ^= live[p - 1].words[w];
    for (size_t half = 1; 2 * half <= periods; half *= 2, live += periods) {
        for (size_t p = 0; p + 2 * half <= periods; p++) {
            live[periods + p] = live[p];
            unite(&live[periods + p], &live[p + half]);
        }
    }
    return true;
}

static struct members members_meeting(const struct calendar *calendar,
                                      const struct sections *sections, size_t buffer)
{
    struct members met = {0};
    for (const struct piece *piece = pieces_begin(sections, buffer);
         piece < pieces_end(sections, buffer); piece++) {
        size_t first = calendar->period_of[piece->first];
        size_t end = calendar->period_of[piece->end - 1] + 1, row = row_for(end - first);
        unite(&met, &calendar->live[row * calendar->periods + first]);
        unite(&met, &calendar->live[row * calendar->periods + end - ((size_t)1 << row)]);
    }
    return met;
}

/* The cell that holds `offset`, which is known to be one before `end`, and is likely near it. */
static size_t cell_of(const struct sieve *sieve, uint64_t offset, size_t end)
{
    size_t cell = end - 1;
    for (size_t stride = 1; sieve->bottoms[cell] > offset; stride *= 2) {
        end = cell;
        cell = surplus(cell, stride);
    }
    while (end - cell > 1) {
        size_t middle = (cell + end) / 2;
        if (sieve->bottoms[middle] <= offset)
            cell = middle;
        else
            end = middle;
    }
    return cell;
}

static void shut_cells(struct sieve *sieve, size_t first, size_t end, const struct members *members)
{
    for (size_t left = sieve->leaves + first, right = sieve->leaves + end; left < right;
         left = (left + 1) / 2, right /= 2) {
        if (left % 2)
            unite(&sieve->shut_out[left], members);
        if (right % 2)
            unite(&sieve->shut_out[right - 1], members);
    }
}

/* Going by the smallest size in the batch errs only towards skipping less. */
static void shut_taken(struct sieve *sieve, const struct planning *planning,
                       const struct calendar *calendar, const struct sort_item *by_top,
                       size_t placed, uint64_t least_size)
{
    for (size_t k = 0, end = 0; k < placed; k++) {
        while (sieve->bottoms[end] < by_top[k].key)
            end++;
        uint64_t offset = planning->trial[by_top[k].index];
        size_t first = offset < least_size ? 0 : cell_of(sieve, offset - least_size, end) + 1;
        struct members met = members_meeting(calendar, &planning->sections, by_top[k].index);
        shut_cells(sieve, first, end, &met);
    }
}

/* Shuts members out of the cells in which no address has their alignment. */
static void shut_unaligned(struct sieve *sieve, const struct planning *planning,
                           const struct sort_item *batch, size_t count)
{
    const struct mp_buffer *buffers = planning->problem->buffers;
    struct members done = {0};
    for (size_t m = 0, kinds = 0; m < count && kinds < MOST_ALIGNMENTS; m++) {
        uint64_t alignment = buffers[batch[m].index].alignment;
        if (alignment == planning->sections.common_alignment || includes(&done, m))
            continue;
        struct members alike = {0};
        for (size_t other = m; other < count; other++)
            if (buffers[batch[other].index].alignment == alignment)
                include(&alike, other);
        for (size_t cell = 0, first = 0; cell < sieve->cells; cell++) {
            if (cell + 1 < sieve->cells &&
                align_up(sieve->bottoms[cell], alignment) >= sieve->bottoms[cell + 1])
                continue;
            shut_cells(sieve, first, cell, &alike);
            first = cell + 1;
        }
        unite(&done, &alike);
        kinds++;
    }
}

static void sum_up(struct sieve *sieve)
{
    struct members *tree = sieve->shut_out;
    for (size_t first = sieve->leaves / 2, used = sieve->cells / 2; first > 0;
         first /= 2, used /= 2) {
        for (size_t node = first; node < first + used; node++) {
            struct members both;
            for (size_t w = 0; w < WORDS; w++)
                both.words[w] = tree[2 * node].words[w] & tree[2 * node + 1].words[w];
            unite(&tree[node], &both);
        }
    }
}

/*
 * An aligned address in a cell may lie in the buffer at its top and not in the hole below that.
 * So where alignments differ, a cell also ends where the smallest member would reach a buffer.
 */
static size_t list_hole_ends(const struct planning *planning, const struct sort_item *order,
                             size_t placed, uint64_t least_size, struct sort_item *ends)
{
    for (size_t k = 0; k < placed; k++) {
        uint64_t end = surplus(planning->trial[order[k].index] + 1, least_size);
        ends[k].key = align_up(end, planning->sections.common_alignment);
    }
    sort_items(ends, placed);
    return placed;
}

static bool cut_cells(struct sieve *sieve, const struct planning *planning,
                      const struct sort_item *order, size_t placed, size_t count,
                      uint64_t least_size, struct sort_item *by_top)
{
    bool is_mixed = false;
    for (size_t m = placed; m < placed + count; m++)
        is_mixed |= planning->problem->buffers[order[m].index].alignment !=
                    planning->sections.common_alignment;
    MP_AUTO_FREE struct sort_item *ends = mp_new_array(is_mixed ? 2 * placed : 0, sizeof *ends);
    if (!ends)
        return false;
    size_t end_count = is_mixed ? list_hole_ends(planning, order, placed, least_size, ends) : 0;
    for (size_t k = 0; k < placed; k++) {
        uint32_t i = order[k].index;
        uint64_t top = planning->trial[i] + planning->problem->buffers[i].size;
        by_top[k] = (struct sort_item){align_up(top, planning->sections.common_alignment), i};
    }
    sort_items(by_top, placed);
    sieve->bottoms = mp_new_array(placed + end_count + 1, sizeof *sieve->bottoms);
    if (!sieve->bottoms)
        return false;
    sieve->cells = 1;
    for (size_t k = 0, e = 0; k < placed;) {
        uint64_t cut =
            e < end_count && ends[e].key < by_top[k].key ? ends[e++].key : by_top[k++].key;
        if (cut > sieve->bottoms[sieve->cells - 1])
            sieve->bottoms[sieve->cells++] = cut;
    }
    sieve->leaves = leaves_for(sieve->cells);
    sieve->shut_out = mp_new_array(2 * sieve->leaves, sizeof *sieve->shut_out);
    return sieve->shut_out != NULL;
}

struct sieve *sieve_new(const struct planning *planning, const struct sort_item *order,
                        size_t placed, size_t count)
{
    const struct sort_item *batch = order + placed;
    struct sieve *sieve = calloc(1, sizeof *sieve);
    MP_AUTO_FREE struct sort_item *by_top = mp_new_array(2 * placed, sizeof *by_top);
    struct calendar calendar = {0};
    uint64_t least_size = MP_NONE;
    for (size_t m = 0; m < count; m++)
        least_size = smaller(least_size, planning->problem->buffers[batch[m].index].size);
    if (sieve && by_top && cut_cells(sieve, planning, order, placed, count, least_size, by_top) &&
        fill_calendar(&calendar, &planning->sections, batch, count)) {
        shut_taken(sieve, planning, &calendar, by_top, placed, least_size);
        shut_unaligned(sieve, planning, batch, count);
        sum_up(sieve);
    } else {
        sieve_free(sieve);
        sieve = NULL;
    }
    free(calendar.period_of);
    free(calendar.live);
    return sieve;
}

void sieve_free(struct sieve *sieve)
{
    if (!sieve)
        return;
    free(sieve->bottoms);
    free(sieve->shut_out);
    free(sieve);
}

uint64_t sieve_skip(const struct sieve *sieve, size_t member, uint64_t offset)
{
    size_t node = sieve->leaves + cell_of(sieve, offset, sieve->cells), shut = 0;
    for (; node > 0; node /= 2)
        if (includes(&sieve->shut_out[node], member))
            shut = node;
    if (shut == 0)
        return offset;
    /* Nobody is shut out of the last cell, so this ends there at the latest. */
    for (node = shut; includes(&sieve->shut_out[node], member); node++)
        while (node % 2)
            node /= 2;
    while (node < sieve->leaves)
        node = 2 * node + includes(&sieve->shut_out[2 * node], member);
    return sieve->bottoms[node - sieve->leaves];
}
