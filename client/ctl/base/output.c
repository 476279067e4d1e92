#include "client/ctl/base/output.h"

#include "client/ctl/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool fail_output(const struct output *output, int cause)
{
    return fail_at(output->path, 0, "cannot write it: %s", strerror(cause));
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_stdout(const struct stat *file)
{
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && is_same(&standard, file);
}

struct path {
    char text[PATH_MAX];
};

static struct path folder_of(const char *path)
{
    struct path copy, folder;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    snprintf(folder.text, sizeof folder.text, "%s", dirname(copy.text));
    return folder;
}

static bool set_target(struct output *output, const char *folder, const char *path)
{
    bool relative = folder && *path != '/';
    int length = snprintf(output->target, sizeof output->target, "%s%s%s", relative ? folder : "",
                          relative ? "/" : "", path);
    return (size_t)length < sizeof output->target || fail_output(output, ENAMETOOLONG);
}

/* Unlike realpath, this follows a link to a file yet to be made, and stops at /dev/fd/N. */
static bool follow_links(struct output *output)
{
    if (!set_target(output, NULL, output->path))
        return false;
    for (int depth = 0; depth <= MAXSYMLINKS; depth++) {
        struct path link = {""}, folder = folder_of(output->target);
        if (readlink(output->target, link.text, sizeof link.text - 1) < 0)
            return true;
        struct statfs filesystem;
        if (statfs(folder.text, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC) {
            output->kind = OUTPUT_DIRECT;
            return true;
        }
        if (!set_target(output, folder.text, link.text))
            return false;
    }
    return fail_output(output, ELOOP);
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

bool output_prepare(struct output *output, const char *path)
{
    *output = (struct output){.path = path, .kind = OUTPUT_STDOUT};
    if (strcmp(path, "-") == 0)
        return true;
    struct stat file;
    if (stat(path, &file) != 0) {
        if (errno != ENOENT)
            return fail_output(output, errno);
        file = (struct stat){
            .st_mode = S_IFREG | new_file_mode(), .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};
    } else if (is_stdout(&file)) {
        return true;
    } else if (S_ISDIR(file.st_mode)) {
        return fail_output(output, EISDIR);
    } else if (access(path, W_OK) != 0) {
        return fail_output(output, errno);
    }

    output->kind = S_ISREG(file.st_mode) ? OUTPUT_REPLACED : OUTPUT_DIRECT;
    output->mode = file.st_mode & ACCESSPERMS;
    output->owner = file.st_uid;
    output->group = file.st_gid;
    if (!follow_links(output))
        return false;
    if (output->kind == OUTPUT_REPLACED && access(folder_of(output->target).text, W_OK) != 0)
        return fail_output(output, errno);
    return true;
}

bool output_spares(const struct output *output, const char *input_path)
{
    struct stat input, file;
    int unknown =
        strcmp(input_path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(input_path, &input);
    if (output->kind != OUTPUT_REPLACED || unknown || stat(output->target, &file) != 0 ||
        !is_same(&input, &file))
        return true;
    return fail_at(output->path, 0, "this is the input, which would be lost; name another output");
}

/* Signals wait while the temporary file exists, so that Ctrl-C leaves none behind. */
static void block_signals(struct output *output)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, &output->old_signals);
}

static FILE *open_temporary(struct output *output)
{
    snprintf(output->temporary, sizeof output->temporary, "%s/.memplanctl-XXXXXX",
             folder_of(output->target).text);
    int fd = mkostemp(output->temporary, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    /* Only root may give a file away, and some file systems have no owners or modes. */
    if (fchown(fd, output->owner, output->group) != 0)
        (void)!fchown(fd, (uid_t)-1, output->group);
    fchmod(fd, output->mode);
    FILE *stream = fdopen(fd, "w");
    if (!stream) {
        close(fd);
        unlink(output->temporary);
    }
    return stream;
}

bool output_open(struct output *output)
{
    if (output->kind != OUTPUT_REPLACED) {
        output->stream = output->kind == OUTPUT_STDOUT ? stdout : fopen(output->path, "ae");
        return output->stream || fail_output(output, errno);
    }
    block_signals(output);
    output->stream = open_temporary(output);
    if (output->stream)
        return true;
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &output->old_signals, NULL);
    return fail_output(output, cause);
}

static bool store_and_close(struct output *output)
{
    FILE *stream = output->stream;
    if (fflush(stream) != 0 || ferror(stream) ||
        (output->kind == OUTPUT_REPLACED && fsync(fileno(stream)) != 0)) {
        int cause = errno;
        fclose(stream);
        return fail_output(output, cause);
    }
    return fclose(stream) == 0 || fail_output(output, errno);
}

bool output_close(struct output *output, bool complete)
{
    /* main reports errors on stdout. */
    if (output->kind == OUTPUT_STDOUT)
        return complete && fflush(stdout) == 0 && !ferror(stdout);
    bool kept = store_and_close(output) && complete;
    if (output->kind == OUTPUT_DIRECT)
        return kept;
    if (kept && rename(output->temporary, output->target) != 0)
        kept = fail_output(output, errno);
    if (!kept)
        unlink(output->temporary);
    pthread_sigmask(SIG_SETMASK, &output->old_signals, NULL);
    return kept;
}
