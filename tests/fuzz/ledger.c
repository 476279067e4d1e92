/* Each input is tried as a journal's file, and as the records that are behind the checksum. */
#include "tests/fuzz/fuzz.h"

#include "daemon/ledger/journal.h"
#include "daemon/ledger/replay.h"

#include <sys/mman.h>
#include <unistd.h>

/* What restoring relies on. */
static void check_regions(const struct replay *replay)
{
    for (size_t k = 0; k < replay->region_count; k++) {
        const struct region_record *region = &replay->regions[k]->record.region;
        const struct entry *arena = replay_find(replay, RECORD_ARENA, region->arena);
        REQUIRE(arena && replay_find(replay, RECORD_PLAN, region->plan));
        uint64_t room = arena->record.arena.size;
        REQUIRE(region->size <= room && region->base <= room - region->size);
        for (size_t j = 0; j < k; j++) {
            const struct region_record *other = &replay->regions[j]->record.region;
            REQUIRE(other->arena != region->arena || region->size == 0 ||
                    other->base + other->size <= region->base);
        }
    }
}

static void read_records(const char *bytes, size_t size)
{
    struct replay replay;
    struct mp_error error;
    if (replay_read(&replay, bytes, size, &error))
        check_regions(&replay);
    replay_clear(&replay);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_records((const char *)data, size);

    struct journal journal = {memfd_create("ledger", MFD_CLOEXEC)};
    REQUIRE(write(journal.fd, data, size) == (ssize_t)size);
    struct mp_writer content = {0};
    struct mp_error error;
    if (journal_read(&journal, &content, &error))
        read_records(content.bytes, content.size);
    mp_writer_clear(&content);
    close(journal.fd);
    return 0;
}
