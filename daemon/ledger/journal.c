#include "daemon/ledger/journal.h"

#include "proto/array.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAGIC "mpledger"
#define MOST_BYTES ((uint64_t)1 << 31)

/* Little-endian, as is the 32-bit size before each batch. Every version keeps the first two fields.
 */
struct header {
    char magic[8];
    uint64_t version, start, size, check;
};

/* SipHash, keyed by the check of all batches before. It detects damage; only the daemon can write.
 */
static uint64_t extend_check(uint64_t check, const char *batch, size_t size)
{
    uint64_t key[2] = {htole64(check), 0}, hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)batch, size,
                     (const unsigned char *)key);
    return le64toh(hash);
}

static bool write_header(const struct journal *journal)
{
    struct header header = {MAGIC, htole64(JOURNAL_VERSION), htole64(journal->start),
                            htole64(journal->size), htole64(journal->check)};
    return pwrite(journal->fd, &header, sizeof header, 0) == sizeof header;
}

bool journal_append(struct journal *journal, const char *batch, size_t size)
{
    uint32_t prefix = htole32((uint32_t)size);
    struct iovec parts[] = {{&prefix, sizeof prefix}, {(void *)batch, size}};
    errno = ENOSPC; /* for a short write */
    if (pwritev(journal->fd, parts, 2, (off_t)(journal->start + journal->size)) !=
        (ssize_t)(sizeof prefix + size))
        return false;
    journal->size += sizeof prefix + size;
    journal->check = extend_check(journal->check, batch, size);
    return write_header(journal);
}

bool journal_replace(struct journal *journal, const char *batch, size_t size)
{
    /* Clear of the old batches, which count until the header changes. */
    uint64_t first = sizeof(struct header), old_end = journal->start + journal->size;
    bool fits_before = journal->start == 0 || first + sizeof(uint32_t) + size <= journal->start;
    *journal = (struct journal){journal->fd, fits_before ? first : old_end};
    if (!journal_append(journal, batch, size) ||
        ftruncate(journal->fd, (off_t)(journal->start + journal->size)) < 0)
        return false;
    return fits_before || fallocate(journal->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                    (off_t)first, (off_t)(old_end - first)) == 0;
}

void journal_spoil(const struct journal *journal)
{
    while (ftruncate(journal->fd, 0) < 0 && errno == EINTR)
        continue;
}

static bool join_batches(const struct journal *journal, const char *bytes,
                         struct mp_writer *content, struct mp_error *error)
{
    uint64_t check = 0, at = 0;
    while (journal->size - at >= sizeof(uint32_t)) {
        uint32_t size;
        memcpy(&size, bytes + at, sizeof size);
        size = le32toh(size);
        if (size > journal->size - at - sizeof size)
            break;
        check = extend_check(check, bytes + at + sizeof size, size);
        mp_put_encoded(content, bytes + at + sizeof size, size);
        at += sizeof size + size;
    }
    if (at == 0 || at != journal->size || check != journal->check)
        return mp_fail(error, MP_INVALID, "it is damaged: its checksum is wrong");
    return !content->failed || mp_fail_allocation(error);
}

bool journal_read(struct journal *journal, struct mp_writer *content, struct mp_error *error)
{
    struct header header;
    struct stat status;
    if (pread(journal->fd, &header, sizeof header, 0) != sizeof header ||
        fstat(journal->fd, &status) < 0 || memcmp(header.magic, MAGIC, sizeof header.magic) != 0 ||
        header.version == 0)
        return mp_fail(error, MP_INVALID, "it is damaged: it has no header");
    if (le64toh(header.version) > JOURNAL_VERSION)
        return mp_fail(error, MP_INVALID,
                       "it is too new: its format is version %ju, and this daemon reads up to %d",
                       (uintmax_t)le64toh(header.version), JOURNAL_VERSION);
    *journal = (struct journal){journal->fd, le64toh(header.start), le64toh(header.size),
                                le64toh(header.check)};
    uint64_t file_size = (uint64_t)status.st_size;
    if (journal->start < sizeof header || journal->start > file_size ||
        journal->size > file_size - journal->start || journal->size > MOST_BYTES)
        return mp_fail(error, MP_INVALID, "it is damaged: it is cut short");
    MP_AUTO_FREE char *bytes = mp_new_array(journal->size, 1);
    if (!bytes)
        return mp_fail_allocation(error);
    if (pread(journal->fd, bytes, journal->size, (off_t)journal->start) != (ssize_t)journal->size)
        return mp_fail(error, MP_INVALID, "it cannot be read");
    return join_batches(journal, bytes, content, error);
}
