#include "client/ctl/formats/importer.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/programs.h"
#include "client/ctl/formats/unzip.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Protobuf and flatbuffers both end there. */
#define MAX_COPIED_BYTES ((size_t)2 << 30)

/* An importer's descriptors. All are files, so neither side ever waits for the other. */
enum {
    MODEL,
    RESULT,
    MESSAGES,
    EXTRA, /* the offsets to embed, or for the elements */
    FILE_COUNT
};

static FILE *open_scratch(void)
{
    int fd = memfd_create("memplanctl", MFD_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");
    if (!file)
        say("cannot make a scratch file: %s", strerror(errno));
    return file;
}

static bool finish_scratch(FILE *file)
{
    return (fseek(file, 0, SEEK_SET) == 0 && !ferror(file)) ||
           fail("cannot write a scratch file: %s", strerror(errno));
}

void copy_rest(FILE *stream, FILE *file)
{
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        fwrite(block, 1, size, stream);
}

/* Whether the descriptor, mapped from its start, gives the very bytes that are being read. */
static bool can_be_mapped(const struct lines *lines, int fd)
{
    struct stat status;
    char start[8];
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           pread(fd, start, sizeof start, 0) == sizeof start &&
           memcmp(start, lines->buffer, sizeof start) == 0;
}

bool keep_model(struct input *input, struct lines *lines, int fd)
{
    if (can_be_mapped(lines, fd)) {
        input->model = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
        return input->model || fail_reading(input->name);
    }
    AUTO(FILE) *copy = open_scratch();
    if (!copy)
        return false;
    for (size_t size = 0; lines_next_block(lines);) {
        size += lines->length;
        if (size > MAX_COPIED_BYTES)
            return fail_at(input->name, 0, "a piped or gzipped model may have 2 GiB at most");
        fwrite(lines->text, 1, lines->length, copy);
    }
    if (lines->failed || !finish_scratch(copy))
        return false;
    input->model = copy;
    copy = NULL;
    return true;
}

static char *find_importer(const char *program)
{
    const char *folder = getenv("MEMPLAN_IMPORTERS");
    bool chosen = folder && *folder;
    char *path = chosen ? NULL : find_sibling(program);
    if (!path && asprintf(&path, "%s/%s", chosen ? folder : PKGLIBEXECDIR, program) < 0)
        return NULL;
    return path;
}

/* Returns 0 or an errno. Every file's descriptor is above 2, so none is overwritten too early. */
static int spawn(const char *path, const char **words, FILE *const files[FILE_COUNT], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = 0;
    for (int fd = 0; fd < FILE_COUNT && files[fd] && !cause; fd++)
        cause = posix_spawn_file_actions_adddup2(&actions, fileno(files[fd]), fd);
    if (!cause)
        cause = posix_spawn(pid, path, &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* Returns whether there were any. */
static bool relay_messages(const struct input *input, FILE *messages)
{
    AUTO(char) *line = NULL;
    size_t capacity = 0;
    rewind(messages);
    while (getline(&line, &capacity, messages) > 0)
        say_at(input->name, 0, "%.*s", (int)strcspn(line, "\n"), line);
    return ftell(messages) > 0;
}

/* words[0] is left for the program. Returns the result, to be read from its start, or NULL. */
static FILE *run_importer(const struct input *input, const char **words, FILE *extra)
{
    bool is_onnx = input->format == FORMAT_ONNX;
    words[0] = is_onnx ? "memplan-import-onnx" : "memplan-import-tflite";
    AUTO(char) *path = find_importer(words[0]);
    AUTO(FILE) *result = open_scratch();
    AUTO(FILE) *messages = result ? open_scratch() : NULL;
    if (!messages || (!path && !fail_allocation()))
        return NULL;
    pid_t pid;
    int cause = spawn(path, words, (FILE *[]){input->model, result, messages, extra}, &pid);
    if (cause) {
        say_at(input->name, 0,
               "%s needs the importer %s: %s; install %s, then configure and build memplan again",
               describe_format(input->format), path, strerror(cause),
               is_onnx ? "libonnx-dev and libprotobuf-dev" : "libflatbuffers-dev");
        return NULL;
    }
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    bool explained = relay_messages(input, messages);
    if (WIFSIGNALED(status))
        say_at(input->name, 0, "%s ended on it (%s); the file may be damaged", words[0],
               strsignal(WTERMSIG(status)));
    else if (status != 0 && !explained)
        say_at(input->name, 0, "%s failed without saying why", words[0]);
    if (status != 0)
        return NULL;
    FILE *kept = result;
    result = NULL;
    rewind(kept);
    return kept;
}

/* Adds at most four words that every run on the model takes, and returns their end. */
static const char **add_rule(const char **word, const struct input_settings *settings)
{
    if (settings->in_place)
        *word++ = "--in-place";
    if (settings->overlaps)
        *word++ = "--overlap=reference";
    if (settings->signature) {
        *word++ = "--signature";
        *word++ = settings->signature;
    }
    return word;
}

bool import_model(struct input *input)
{
    const struct input_settings *settings = &input->settings;
    const char *words[2 * (MAX_DIMS + MAX_KIND_PATTERNS) + 8] = {0}, **word = words + 1;
    for (size_t i = 0; i < settings->kinds.count; i++) {
        *word++ = kind_flag(settings->kinds.items[i].kind);
        *word++ = settings->kinds.items[i].glob;
    }
    word = add_rule(word, settings);
    if (settings->fuses_qdq)
        *word++ = "--fuse-qdq";
    for (size_t i = 0; i < settings->dim_count; i++) {
        *word++ = "--dim";
        *word++ = settings->dims[i];
    }
    if (input->format == FORMAT_TFLITE && settings->kinds.count == 0 &&
        (settings->needs_offsets || settings->prefers_offsets))
        *word = "--placement";
    else
        *word = "--elements";
    AUTO(FILE) *elements = open_scratch();
    return elements && (input->imported = run_importer(input, words, elements)) &&
           read_elements(&input->elements, elements);
}

FILE *import_recorded_graph(const struct input *input)
{
    const char *words[7] = {NULL, "--recorded"};
    add_rule(words + 2, &input->settings);
    return run_importer(input, words, NULL);
}

bool write_planned_model(FILE *stream, const struct input *input, const memplan_plan *plan)
{
    AUTO(FILE) *offsets = open_scratch();
    if (!offsets)
        return false;
    for (size_t i = 0; i < memplan_plan_buffer_count(plan); i++)
        fprintf(offsets, "%" PRIu64 "\n", memplan_plan_offset(plan, i));
    if (!finish_scratch(offsets))
        return false;
    const char *words[7] = {NULL, "--embed"};
    add_rule(words + 2, &input->settings);
    AUTO(FILE) *model = run_importer(input, words, offsets);
    if (model)
        copy_rest(stream, model);
    return model != NULL;
}
