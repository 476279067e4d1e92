#include "daemon/planner/search/learner.h"

#include "proto/numbers.h"

#include <string.h>

#define NO_LESSON UINT32_MAX

enum {
    DEAD_ENDS_PER_RESTART = 100,
    FIRST_MOST_LESSONS = 2000,
    MOST_LESSONS = 50000,
    SHORT_LESSON = 6, /* is never forgotten while there is room */
    WORK_PER_LOOK_AT_CLOCK = 1 << 16,
};

struct ruling {
    uint32_t depth;
    uint32_t lesson; /* that forced its side, or NO_LESSON */
    bool below;      /* the side to try first */
    bool marked;
};

struct level {
    uint32_t taken_count, rise_count;
};

struct lesson {
    uint32_t start, count;
    uint32_t next[2]; /* the next lesson that watches the same side */
};

bool learner_init(struct learner *learner, const struct spacing *spacing)
{
    size_t bans = spacing->ban_count;
    *learner = (struct learner){
        .rulings = mp_new_array(bans, sizeof *learner->rulings),
        .levels = mp_new_array(bans, sizeof *learner->levels),
        .watchers = mp_new_array(2 * bans, sizeof *learner->watchers),
        .draft = mp_new_array(bans + 1, sizeof *learner->draft),
        .most_lessons = FIRST_MOST_LESSONS,
    };
    return learner->rulings && learner->levels && learner->watchers && learner->draft &&
           leeway_init(&learner->leeway, spacing, spacing->peak) &&
           agenda_init(&learner->agenda, bans, &learner->leeway.work);
}

void learner_clear(struct learner *learner)
{
    leeway_clear(&learner->leeway);
    agenda_clear(&learner->agenda);
    free(learner->rulings);
    free(learner->levels);
    free(learner->lessons);
    free(learner->sides);
    free(learner->watchers);
    free(learner->draft);
}

static void take(struct learner *learner, uint32_t side, uint32_t lesson)
{
    learner->rulings[side / 2].lesson = lesson;
    learner->rulings[side / 2].depth = learner->depth;
    leeway_take(&learner->leeway, side);
}

/* For the sides that the limits have forced. */
static void note_taken_since(struct learner *learner, size_t count)
{
    for (; count < learner->leeway.taken_count; count++) {
        struct ruling *ruling = &learner->rulings[learner->leeway.taken[count] / 2];
        ruling->lesson = NO_LESSON;
        ruling->depth = learner->depth;
    }
}

static void watch(struct learner *learner, uint32_t index, size_t which)
{
    struct lesson *lesson = &learner->lessons[index];
    uint32_t *first = &learner->watchers[learner->sides[lesson->start + which]];
    lesson->next[which] = *first;
    *first = index;
}

static void blame_lesson(struct learner *learner, uint32_t index)
{
    const struct lesson *lesson = &learner->lessons[index];
    learner->leeway.blamed.item_count = 0;
    for (size_t k = 0; k < lesson->count; k++)
        mp_lists_add(&learner->leeway.blamed, learner->sides[lesson->start + k] ^ 1);
}

/* Has each lesson that watches a rejected side watch another, or take its last. */
static bool heed_lessons(struct learner *learner, uint32_t rejected)
{
    const uint8_t *states = learner->leeway.states;
    for (uint32_t *link = &learner->watchers[rejected]; *link != NO_LESSON;) {
        uint32_t index = *link;
        struct lesson *lesson = &learner->lessons[index];
        uint32_t *sides = learner->sides + lesson->start;
        size_t which = sides[1] == rejected, k = 2;
        uint8_t other = states[sides[!which]];
        while (other < SIDE_TAKEN && k < lesson->count && states[sides[k]] == SIDE_REJECTED)
            k++;
        learner->leeway.work += 2 + k / 2;
        if (other < SIDE_TAKEN && k < lesson->count) {
            sides[which] = sides[k];
            sides[k] = rejected;
            *link = lesson->next[which];
            watch(learner, index, which);
            continue;
        }
        if (other == SIDE_REJECTED) {
            blame_lesson(learner, index);
            return false;
        }
        if (other == SIDE_OPEN)
            take(learner, sides[!which], index);
        link = &lesson->next[which];
    }
    return true;
}

static bool apply_next(struct learner *learner)
{
    struct leeway *leeway = &learner->leeway;
    if (!heed_lessons(learner, leeway->taken[leeway->applied_count] ^ 1))
        return false;
    size_t count = leeway->taken_count;
    bool possible = leeway_apply(leeway);
    note_taken_since(learner, count);
    return possible;
}

static void back_up(struct learner *learner, uint32_t depth)
{
    struct leeway *leeway = &learner->leeway;
    if (depth >= learner->depth)
        return;
    struct level level = learner->levels[depth];
    for (size_t k = level.taken_count; k < leeway->taken_count; k++) {
        learner->rulings[leeway->taken[k] / 2].below = leeway->taken[k] % 2;
        agenda_add(&learner->agenda, leeway->taken[k] / 2);
    }
    leeway_undo(leeway, level.taken_count, level.rise_count);
    learner->depth = depth;
}

/* Traces a dead end back to one side at this depth, which goes first. Returns the length. */
static size_t draft_lesson(struct learner *learner)
{
    struct leeway *leeway = &learner->leeway;
    size_t count = 1, pending = 0, at = leeway->taken_count;
    for (uint32_t side = NO_SIDE; !leeway->blamed.failed;) {
        for (size_t k = 0; k < leeway->blamed.item_count; k++) {
            uint32_t blamed = leeway->blamed.items[k];
            struct ruling *ruling = &learner->rulings[blamed / 2];
            if (ruling->marked || ruling->depth == 0 || blamed / 2 == side / 2)
                continue;
            ruling->marked = true;
            agenda_urge(&learner->agenda, blamed / 2);
            if (ruling->depth == learner->depth)
                pending++;
            else
                learner->draft[count++] = blamed ^ 1;
        }
        leeway->work += 2 * leeway->blamed.item_count;
        do
            side = leeway->taken[--at];
        while (!learner->rulings[side / 2].marked);
        learner->rulings[side / 2].marked = false;
        learner->draft[0] = side ^ 1;
        if (--pending == 0)
            break;
        if (learner->rulings[side / 2].lesson == NO_LESSON)
            leeway_explain(leeway, side);
        else
            blame_lesson(learner, learner->rulings[side / 2].lesson);
    }
    return count;
}

/* Goes back to where the new lesson first forces a side. False when out of memory. */
static bool learn(struct learner *learner)
{
    size_t count = draft_lesson(learner);
    uint32_t *draft = learner->draft, depth = 0;
    if (learner->leeway.blamed.failed ||
        !MP_GROW(learner->sides, learner->side_capacity, learner->side_count + count) ||
        !MP_GROW(learner->lessons, learner->lesson_capacity, learner->lesson_count + 1))
        return false;
    for (size_t k = 1; k < count; k++) {
        uint32_t side = draft[k];
        learner->rulings[side / 2].marked = false;
        if (learner->rulings[side / 2].depth > depth) {
            depth = learner->rulings[side / 2].depth;
            draft[k] = draft[1];
            draft[1] = side;
        }
    }
    uint32_t index = (uint32_t)learner->lesson_count++;
    learner->lessons[index] = (struct lesson){(uint32_t)learner->side_count, (uint32_t)count};
    memcpy(learner->sides + learner->side_count, draft, count * sizeof *draft);
    learner->side_count += count;
    for (size_t which = 0; count > 1 && which < 2; which++)
        watch(learner, index, which);
    back_up(learner, depth);
    take(learner, draft[0], index);
    agenda_age(&learner->agenda);
    return true;
}

/* Keeps the newest third, and the short ones. */
static void forget_lessons(struct learner *learner)
{
    size_t kept = 0, count = learner->lesson_count;
    learner->side_count = 0;
    for (size_t index = 0; index < count; index++) {
        struct lesson lesson = learner->lessons[index];
        if (index < count - count / 3 && (lesson.count > SHORT_LESSON || kept > count / 3))
            continue;
        memmove(learner->sides + learner->side_count, learner->sides + lesson.start,
                lesson.count * sizeof *learner->sides);
        learner->lessons[kept++] = (struct lesson){(uint32_t)learner->side_count, lesson.count};
        learner->side_count += lesson.count;
    }
    learner->lesson_count = kept;
    learner->most_lessons = smaller(MOST_LESSONS, learner->most_lessons * 21 / 20);
}

/* False if the target is plainly impossible. */
static bool restart(struct learner *learner)
{
    struct leeway *leeway = &learner->leeway;
    learner->depth = 0;
    if (learner->lesson_count > learner->most_lessons)
        forget_lessons(learner);
    if (!leeway_reset(leeway, learner->target))
        return false;
    note_taken_since(learner, 0);
    memset(learner->watchers, 0xff, 2 * leeway->spacing->ban_count * sizeof *learner->watchers);
    for (uint32_t ban = 0; ban < leeway->spacing->ban_count; ban++)
        agenda_add(&learner->agenda, ban);
    leeway->work += learner->lesson_count;
    for (uint32_t index = 0; index < learner->lesson_count; index++) {
        uint32_t side = learner->sides[learner->lessons[index].start];
        if (learner->lessons[index].count > 1) {
            watch(learner, index, 0);
            watch(learner, index, 1);
        } else if (leeway->states[side] == SIDE_REJECTED) {
            return false;
        } else if (leeway->states[side] == SIDE_OPEN) {
            take(learner, side, index);
        }
    }
    return true;
}

static void choose(struct learner *learner)
{
    struct leeway *leeway = &learner->leeway;
    uint32_t ban;
    do
        ban = agenda_pop(&learner->agenda);
    while (leeway->states[2 * (size_t)ban] != SIDE_OPEN);
    learner->levels[learner->depth++] =
        (struct level){(uint32_t)leeway->taken_count, (uint32_t)leeway->rise_count};
    take(learner, 2 * ban + learner->rulings[ban].below, NO_LESSON);
}

static enum finding descend(struct learner *learner, uint64_t dead_ends, uint64_t work_limit)
{
    struct leeway *leeway = &learner->leeway;
    for (uint64_t look = leeway->work; dead_ends > 0 && leeway->work < work_limit;) {
        if (leeway->work >= look) {
            if (cutoff_is_reached(leeway->spacing->cutoff))
                break;
            look = leeway->work + WORK_PER_LOOK_AT_CLOCK;
        }
        if (leeway->applied_count == leeway->spacing->ban_count)
            return FOUND_PLAN;
        if (leeway->applied_count == leeway->taken_count)
            choose(learner);
        if (apply_next(learner))
            continue;
        if (leeway->overflowed)
            break;
        if (learner->depth == 0)
            return FOUND_IMPOSSIBLE;
        if (!learn(learner))
            return FOUND_NO_MEMORY;
        dead_ends--;
    }
    back_up(learner, 0);
    return FOUND_NOTHING;
}

enum finding learner_search(struct learner *learner, uint64_t target, uint64_t work_limit)
{
    const struct spacing *spacing = learner->leeway.spacing;
    if (target > learner->target)
        learner->lesson_count = learner->side_count = 0;
    learner->target = target;
    for (size_t b = 0; b < spacing->ban_count; b++) {
        const struct spacing_ban *ban = &spacing->bans[b];
        learner->rulings[b].below =
            (int64_t)(spacing->offsets[ban->second] - spacing->offsets[ban->first]) <= ban->low;
    }
    enum finding finding = FOUND_NOTHING;
    /* The lengths are Luby's: 1, 1, 2, 1, 1, 2, 4 and so on. */
    for (uint64_t run = 1, length = 1; finding == FOUND_NOTHING &&
                                       learner->leeway.work < work_limit &&
                                       !cutoff_is_reached(spacing->cutoff);) {
        finding = restart(learner) ? descend(learner, length * DEAD_ENDS_PER_RESTART, work_limit)
                                   : FOUND_IMPOSSIBLE;
        length = (run & -run) == length ? (run++, 1) : 2 * length;
    }
    return finding;
}
