#include "client/ctl/formats/roll_call.h"

#include "client/ctl/base/message.h"

size_t tick_off(struct roll *roll, const char *id, struct mismatch *mismatch, size_t line)
{
    size_t index = roll->find(roll->known, id);
    if (index == MEMPLAN_NO_INDEX) {
        roll->strangers++;
        note_mismatch(mismatch, line, "the plan has %s %s, which the problem does not have",
                      roll->noun, quote(id).text);
        return MEMPLAN_NO_INDEX;
    }
    if (roll->is_present[index]) {
        note_mismatch(mismatch, line, "the plan has %s %s twice", roll->noun, quote(id).text);
        return MEMPLAN_NO_INDEX;
    }
    roll->is_present[index] = true;
    roll->matched++;
    return index;
}

void note_absent(const struct roll *roll, struct mismatch *mismatch)
{
    for (size_t i = 0; i < roll->expected; i++)
        if (!roll->is_present[i])
            note_mismatch(mismatch, 0, "the plan lacks %s %s; it has %zu of the problem's %zu %ss",
                          roll->noun, quote(roll->id(roll->known, i)).text, roll->matched,
                          roll->expected, roll->noun);
}
