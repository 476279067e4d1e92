#include "daemon/ledger/audit.h"

#include "daemon/base/audit.h"
#include "daemon/ledger/describe.h"
#include "daemon/ledger/replay.h"

/* The journal may also have answers that are too old for the client's ring. */
static bool has_latest_answers(const struct replay *journal, const struct client *client,
                               struct mp_error *error)
{
    const struct answers *answers = &client->answers;
    uint64_t found = 0,
             wanted = answers->count < MP_MAX_IN_FLIGHT ? answers->count : MP_MAX_IN_FLIGHT;
    for (size_t k = journal->answer_count; k-- > 0 && found < MP_MAX_IN_FLIGHT;) {
        if (journal->answers[k].id != client->id)
            continue;
        if (++found > wanted)
            break;
        struct record live =
            describe_answer(client, &answers->ring[(answers->count - found) % MP_MAX_IN_FLIGHT]);
        if (!record_equals(&journal->answers[k], &live))
            return mp_fail(error, MP_BROKEN, "an answer to client %" PRIu64 " differs", client->id);
    }
    return AGREES(found, wanted);
}

static bool has_same_records(const struct replay *journal, const struct replay *live,
                             struct mp_error *error)
{
    for (const struct entry *entry = live->entries; entry; entry = entry->hh.next) {
        const struct record *record = &entry->record;
        const struct entry *noted = replay_find(journal, record->kind, record->id);
        if (!noted || !record_equals(&noted->record, record))
            return mp_fail(error, MP_BROKEN, "record %" PRIu64 " of kind %d is %s", record->id,
                           record->kind, noted ? "out of date" : "missing");
    }
    return AGREES(HASH_COUNT(journal->entries), HASH_COUNT(live->entries));
}

bool ledger_audit(const struct ledger *ledger, struct mp_error *error)
{
    if (!ledger->active)
        return true;
    struct mp_writer written = {0}, described = {0};
    struct replay journal = {0}, live = {0};
    describe_state(&described, ledger->state);
    bool sound = journal_read(&(struct journal){ledger->journal.fd}, &written, error) &&
                 replay_read(&journal, written.bytes, written.size, error) &&
                 replay_read(&live, described.bytes, described.size, error) &&
                 has_same_records(&journal, &live, error);
    for (const struct client *client = ledger->state->clients; client; client = client->hh.next)
        sound = sound && has_latest_answers(&journal, client, error);
    replay_clear(&journal);
    replay_clear(&live);
    mp_writer_clear(&written);
    mp_writer_clear(&described);
    return sound;
}
