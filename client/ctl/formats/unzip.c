#include "client/ctl/formats/unzip.h"

#include "client/ctl/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BAD_GZIP = EBADMSG
};

static ssize_t read_packed(void *file, char *bytes, size_t size)
{
    size_t count = gzfread(bytes, 1, size, file);
    int status;
    gzerror(file, &status);
    if (status == Z_OK)
        return (ssize_t)count;
    if (status != Z_ERRNO)
        errno = status == Z_MEM_ERROR ? ENOMEM : BAD_GZIP;
    return -1;
}

static int close_packed(void *file)
{
    return gzclose_r(file) == Z_OK ? 0 : EOF;
}

FILE *open_unzipped(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return NULL;
    gzFile file = gzdopen(copy, "r");
    if (!file) {
        close(copy);
        return NULL;
    }
    FILE *stream =
        fopencookie(file, "r", (cookie_io_functions_t){.read = read_packed, .close = close_packed});
    if (!stream)
        gzclose_r(file);
    return stream;
}

bool fail_reading(const char *name)
{
    return fail_at(name, 0, "cannot read it: %s",
                   errno == BAD_GZIP ? "its gzip data is cut short or damaged" : strerror(errno));
}
