#include "daemon/planner/search/agenda.h"

#include "proto/array.h"

bool agenda_init(struct agenda *agenda, size_t ban_count, uint64_t *work)
{
    *agenda = (struct agenda){
        .ban_count = ban_count,
        .heap = mp_new_array(ban_count, sizeof *agenda->heap),
        .places = mp_new_array(ban_count, sizeof *agenda->places),
        .urgency = mp_new_array(ban_count, sizeof *agenda->urgency),
        .increment = 1,
    };
    agenda->work = work;
    return agenda->heap && agenda->places && agenda->urgency;
}

void agenda_clear(struct agenda *agenda)
{
    free(agenda->heap);
    free(agenda->places);
    free(agenda->urgency);
}

static bool precedes(const struct agenda *agenda, uint32_t ban, uint32_t other)
{
    double urgency = agenda->urgency[ban], others = agenda->urgency[other];
    return urgency > others || (urgency >= others && ban < other);
}

static void put(struct agenda *agenda, size_t index, uint32_t ban)
{
    agenda->heap[index] = ban;
    agenda->places[ban] = (uint32_t)index + 1;
    ++*agenda->work;
}

static void lift(struct agenda *agenda, size_t index, uint32_t ban)
{
    for (; index > 0 && precedes(agenda, ban, agenda->heap[(index - 1) / 2]);
         index = (index - 1) / 2)
        put(agenda, index, agenda->heap[(index - 1) / 2]);
    put(agenda, index, ban);
}

void agenda_add(struct agenda *agenda, uint32_t ban)
{
    if (!agenda->places[ban])
        lift(agenda, agenda->count++, ban);
}

uint32_t agenda_pop(struct agenda *agenda)
{
    uint32_t top = agenda->heap[0], last = agenda->heap[--agenda->count];
    size_t index = 0;
    for (size_t child = 1; child < agenda->count; index = child, child = 2 * child + 1) {
        child += child + 1 < agenda->count &&
                 precedes(agenda, agenda->heap[child + 1], agenda->heap[child]);
        put(agenda, index, agenda->heap[child]);
    }
    lift(agenda, index, last);
    agenda->places[top] = 0;
    return top;
}

void agenda_urge(struct agenda *agenda, uint32_t ban)
{
    agenda->urgency[ban] += agenda->increment;
    if (agenda->places[ban])
        lift(agenda, agenda->places[ban] - 1, ban);
}

void agenda_age(struct agenda *agenda)
{
    agenda->increment *= 1.05;
    if (agenda->increment < 0x1p600)
        return;
    agenda->increment *= 0x1p-600;
    for (size_t ban = 0; ban < agenda->ban_count; ban++)
        agenda->urgency[ban] *= 0x1p-600;
    *agenda->work += agenda->ban_count;
}
