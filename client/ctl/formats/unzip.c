#include "client/ctl/formats/unzip.h"

#include "client/ctl/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BAD_GZIP = EBADMSG,
    GZIP_ONLY = 16 + MAX_WBITS
};

/* zlib's gzread will not do: it takes a member with a damaged header for the end of the file. */
struct source {
    int fd;
    z_stream zlib; /* its input is what is left of `block`, packed or not */
    bool has_started, is_packed, in_member;
    unsigned char block[1 << 16];
};

/* Leaves fewer bytes than wanted only at the end of the file. */
static bool fill(struct source *source, unsigned wanted)
{
    z_stream *zlib = &source->zlib;
    if (zlib->avail_in == 0)
        zlib->next_in = source->block;
    while (zlib->avail_in < wanted) {
        ssize_t count =
            read(source->fd, source->block + zlib->avail_in, sizeof source->block - zlib->avail_in);
        if (count <= 0)
            return count == 0;
        zlib->avail_in += (unsigned)count;
    }
    return true;
}

static ssize_t read_plain(struct source *source, char *bytes, size_t size)
{
    z_stream *zlib = &source->zlib;
    if (zlib->avail_in == 0)
        return read(source->fd, bytes, size);
    size = MIN(size, zlib->avail_in);
    memcpy(bytes, zlib->next_in, size);
    zlib->next_in += size;
    zlib->avail_in -= (unsigned)size;
    return (ssize_t)size;
}

/* Tapes and block devices pad with zeros, and gzip accepts that. A crash can leave them too. */
static ssize_t skip_padding(struct source *source)
{
    z_stream *zlib = &source->zlib;
    while (zlib->avail_in > 0) {
        if (*zlib->next_in++ != 0) {
            errno = BAD_GZIP;
            return -1;
        }
        zlib->avail_in--;
        if (!fill(source, 1))
            return -1;
    }
    say("zeros follow the gzip data; they are taken as padding, and not as a part that was lost");
    return 0;
}

/* Whatever follows a member must be a whole member too, or padding. */
static ssize_t read_packed(struct source *source, char *bytes, size_t size)
{
    z_stream *zlib = &source->zlib;
    unsigned room = (unsigned)MIN(size, INT_MAX);
    zlib->next_out = (unsigned char *)bytes;
    zlib->avail_out = room;
    while (zlib->avail_out == room) {
        if (!fill(source, 1))
            return -1;
        if (zlib->avail_in == 0 && !source->in_member)
            break;
        if (!source->in_member && *zlib->next_in == 0)
            return skip_padding(source);
        int status = inflate(zlib, Z_NO_FLUSH);
        source->in_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            status = inflateReset(zlib);
        if (status != Z_OK) {
            errno = status == Z_MEM_ERROR ? ENOMEM : BAD_GZIP;
            return -1;
        }
    }
    return room - zlib->avail_out;
}

static ssize_t read_source(void *cookie, char *bytes, size_t size)
{
    struct source *source = cookie;
    if (!source->has_started) {
        if (!fill(source, 2))
            return -1;
        source->has_started = true;
        source->is_packed = memcmp(source->block, "\x1f\x8b", 2) == 0;
    }
    return (source->is_packed ? read_packed : read_plain)(source, bytes, size);
}

static int close_source(void *cookie)
{
    struct source *source = cookie;
    inflateEnd(&source->zlib);
    if (source->fd >= 0)
        close(source->fd);
    free(source);
    return 0;
}

FILE *open_unzipped(int fd)
{
    static const cookie_io_functions_t functions = {.read = read_source, .close = close_source};
    struct source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    source->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    bool is_ready = source->fd >= 0 && inflateInit2(&source->zlib, GZIP_ONLY) == Z_OK;
    FILE *stream = is_ready ? fopencookie(source, "r", functions) : NULL;
    if (!stream)
        close_source(source);
    return stream;
}

bool fail_reading(const char *name)
{
    return fail_at(name, 0, "cannot read it: %s",
                   errno == BAD_GZIP
                       ? "its gzip data is cut short or damaged, or other bytes follow it"
                       : strerror(errno));
}
