#include "client/ctl/commands/support/arguments.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/message.h"
#include "client/ctl/base/number.h"
#include "client/ctl/formats/graph_format.h"

#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

struct value_type {
    bool (*parse)(const char *text, uint64_t *number);
    const char *expected;
};

static bool parse_alignment(const char *text, uint64_t *bytes)
{
    return parse_bytes(text, bytes) && *bytes > 0;
}

static bool parse_count(const char *text, uint64_t *count)
{
    return scan_digits(&text, count) && *text == '\0' && *count <= INT_MAX;
}

static bool parse_frames(const char *text, uint64_t *count)
{
    return parse_count(text, count) && *count > 0;
}

static bool parse_seconds(const char *text, uint64_t *milliseconds)
{
    char *end;
    double exact = strtod(text, &end) * 1000;
    if (*end != '\0' || !(exact > 0 && exact < (double)INT64_MAX))
        return false;
    *milliseconds = exact < 1 ? 1 : (uint64_t)(exact + 0.5);
    return true;
}

static bool asks_for_max(const char *dim)
{
    return strcmp(strrchr(dim, '='), "=max") == 0;
}

static bool parse_dim(const char *text, uint64_t *extent)
{
    const char *at = strrchr(text, '=');
    if (!at || at++ == text)
        return false;
    return asks_for_max(text) || (scan_digits(&at, extent) && *at == '\0');
}

static bool parse_kernels(const char *text, uint64_t *is_known)
{
    *is_known = strcmp(text, "reference") == 0;
    return *is_known;
}

static const struct value_type kernels_type = {
    parse_kernels, "reference: only TFLite Micro's reference kernels are known to read and write "
                   "in a safe order, and others, such as CMSIS-NN, give wrong results"};
static const struct value_type bytes_type = {parse_bytes,
                                             "a byte count such as 4096, 64K, 512M or 2G"};
static const struct value_type alignment_type = {parse_alignment,
                                                 "a byte count above 0, such as 64 or 4K"};
static const struct value_type order_type = {parse_order, ORDER_CHOICES};
static const struct value_type dim_type = {
    parse_dim, "a name and a whole number, such as batch=8, or batch=max"};
static const struct value_type count_type = {parse_count, "a whole number such as 4"};
static const struct value_type frames_type = {parse_frames, "a whole number above 0, such as 4"};
static const struct value_type seconds_type = {parse_seconds,
                                               "a number of seconds above 0, such as 10 or 0.5"};

static const struct option_spec {
    const char *name;
    const char *value; /* NULL for a flag */
    const char *help;
    const struct value_type *type; /* NULL for text */
    char letter;
} specs[OPTION_COUNT] = {
    [OPTION_NAME] = {"name", "NAME", "the region's name"},
    [OPTION_ARENA] = {"arena", "NAME", "use this shared arena in place of your own"},
    [OPTION_SIZE] = {"size", "BYTES", "the scratch's size; takes K, M and G", &bytes_type},
    [OPTION_STEPS] = {"steps", "A,B", "the two steps at which it is needed"},
    [OPTION_OUTPUT] = {"output", "OUT", "write this file; - is stdout", .letter = 'o'},
    [OPTION_PREFIX] = {"prefix", "PREFIX", "start a C header's macros with this, not OUT's name"},
    [OPTION_STRATEGY] = {"strategy", "S", "auto (default), best, basic or a classic strategy"},
    [OPTION_CAPACITY] = {"capacity", "BYTES", "the most that the peak may be; takes K, M and G",
                         &bytes_type},
    [OPTION_POOL] = {"pool", "NAME[=BYTES]", "a memory; repeat for each, the fastest first"},
    [OPTION_TIME_LIMIT] = {"time-limit", "SECONDS", "search this long, not for a fixed effort",
                           &seconds_type},
    [OPTION_THREADS] = {"threads", "N", "the most threads to plan with (default: all)",
                        &count_type},
    [OPTION_ALIGN] = {"align", "N", "every offset is a multiple of N", &alignment_type},
    [OPTION_ORDER] = {"order", "O", "for a graph: " ORDER_CHOICES, &order_type},
    [OPTION_EXTERNAL] = {"external", "PATTERN", "for a graph: these tensors are your own memory"},
    [OPTION_PERSISTENT] = {"persistent", "PATTERN", "for a graph: these tensors keep their bytes"},
    [OPTION_IN_PLACE] = {"in-place", NULL, "for a model: reshape and work elementwise in place"},
    [OPTION_OVERLAP] = {"overlap", "KERNELS", "for TFLite: outputs overlap inputs; only reference",
                        &kernels_type},
    [OPTION_DIM] = {"dim", "NAME=N", "for ONNX: a dimension, or max; repeat for each", &dim_type},
    [OPTION_FUSE_QDQ] = {"fuse-qdq", NULL, "for ONNX: quantised operators make no floats"},
    [OPTION_SIGNATURE] = {"signature", "NAME", "for TFLite: the signature to plan"},
    [OPTION_DEVICE] = {"device", "DEVICE", "for a trace: cpu, cuda:0 and so on"},
    [OPTION_IGNORE_OFFSETS] = {"ignore-offsets", NULL,
                               "plan afresh: the file's offsets are not pins"},
    [OPTION_WAIT] = {"wait", "SECONDS", "wait this long for the memory or the name", &seconds_type},
    [OPTION_KEEP] = {"keep", NULL, "keep the weights when their last process ends"},
    [OPTION_INTERVAL] = {"interval", "SECONDS", "the time between frames (default: 1)",
                         &seconds_type},
    [OPTION_FRAMES] = {"count", "N", "stop after N frames", &frames_type},
    [OPTION_JSON] = {"json", NULL, "print JSON"},
    [OPTION_SOCKET] = {"socket", "PATH", "use the daemon at this socket"},
    [OPTION_HELP] = {"help", NULL, "show this help", .letter = 'h'},
    [OPTION_VERSION] = {"version", NULL, "show the version"},
};

/* What getopt_long returns for an operand, and for the first option that has no letter. */
enum {
    OPERAND_KEY = 1,
    FIRST_LONG_KEY = 256
};

static int key_of(int id)
{
    return specs[id].letter ? specs[id].letter : FIRST_LONG_KEY + id;
}

/* OPTION_COUNT if there is none. */
static int option_with_key(int key)
{
    int id = 0;
    while (id < OPTION_COUNT && key_of(id) != key)
        id++;
    return id;
}

static void add_operand(struct arguments *arguments, char **word,
                        bool (*runs_program)(const char *command))
{
    const char *text = *word;
    if (arguments->command && runs_program(arguments->command))
        arguments->program = word;
    if (!arguments->command)
        arguments->command = text;
    else if (arguments->operand_count < COUNT_OF(arguments->operands))
        arguments->operands[arguments->operand_count++] = text;
}

static memplan_kind kind_of(int id)
{
    return id == OPTION_EXTERNAL ? MEMPLAN_KIND_EXTERNAL : MEMPLAN_KIND_PERSISTENT;
}

static bool gives_kind(int id)
{
    return id == OPTION_EXTERNAL || id == OPTION_PERSISTENT;
}

static bool add_dim(struct arguments *arguments, const char *text)
{
    if (arguments->dim_count == MAX_DIMS)
        return fail("--dim may be given %d times at most", MAX_DIMS);
    if (asks_for_max(text) && arguments->has_max_dim)
        return fail("only one of --dim %s and --dim %s can be max; give the other a number",
                    quote(arguments->dims[arguments->max_dim]).text, quote(text).text);
    if (asks_for_max(text)) {
        arguments->has_max_dim = true;
        arguments->max_dim = arguments->dim_count;
    }
    arguments->dims[arguments->dim_count++] = text;
    return true;
}

static bool add_option(struct arguments *arguments, int id, const char *text)
{
    const struct option_spec *spec = &specs[id];
    if (spec->value && (!text || *text == '\0'))
        return fail("--%s needs a value: --%s %s", spec->name, spec->name, spec->value);
    if (spec->type && !spec->type->parse(text, &arguments->number[id]))
        return fail("--%s: %s is not %s", spec->name, quote(text).text, spec->type->expected);
    if (id == OPTION_DIM && !add_dim(arguments, text))
        return false;
    if (id == OPTION_POOL && !pool_list_add(&arguments->pools, text))
        return false;
    if (gives_kind(id) && !kind_list_add(&arguments->kinds, text, kind_of(id)))
        return false;
    arguments->given |= (uint64_t)1 << id;
    arguments->text[id] = text;
    return true;
}

static bool refuse_option(const char *word)
{
    int id = option_with_key(optopt);
    if (id < OPTION_COUNT)
        return fail("--%s takes no value", specs[id].name);
    char letter[] = {'-', (char)optopt, '\0'};
    return fail("unknown option %s; see memplanctl COMMAND --help",
                quote(optopt ? letter : word).text);
}

bool arguments_parse(struct arguments *arguments, int argc, char **argv,
                     bool (*runs_program)(const char *command))
{
    /* "-" yields operands in place, whatever POSIXLY_CORRECT says; ":" leaves errors to us. */
    char letters[2 * (size_t)OPTION_COUNT + sizeof "-:"] = "-:";
    char *letter = letters + strlen(letters);
    struct option options[OPTION_COUNT + 1] = {0};
    for (int id = 0; id < OPTION_COUNT; id++) {
        options[id] = (struct option){
            specs[id].name, specs[id].value ? required_argument : no_argument, NULL, key_of(id)};
        if (specs[id].letter)
            *letter++ = specs[id].letter;
        if (specs[id].letter && specs[id].value)
            *letter++ = ':';
    }

    *arguments = (struct arguments){0};
    for (int key;
         !arguments->program && (key = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (key == '?')
            return refuse_option(argv[optind - 1]);
        if (key == ':')
            return add_option(arguments, option_with_key(optopt), NULL);
        if (key == OPERAND_KEY)
            add_operand(arguments, &argv[optind - 1], runs_program);
        else if (!add_option(arguments, option_with_key(key), optarg))
            return false;
    }
    while (!arguments->program && optind < argc)
        add_operand(arguments, &argv[optind++], runs_program);
    return true;
}

const char *first_option_name(uint64_t set)
{
    return specs[__builtin_ctzll(set)].name;
}

static void repeat_option(FILE *stream, const struct arguments *arguments, int id)
{
    if (id == OPTION_DIM) {
        for (size_t i = 0; i < arguments->dim_count; i++)
            fprintf(stream, " --dim %s", arguments->dims[i]);
    } else if (gives_kind(id)) {
        for (size_t i = 0; i < arguments->kinds.count; i++)
            if (arguments->kinds.items[i].kind == kind_of(id))
                fprintf(stream, " --%s '%s'", specs[id].name, arguments->kinds.items[i].glob);
    } else if (id == OPTION_POOL) {
        for (size_t i = 0; i < arguments->pools.count; i++) {
            const struct named_pool *pool = &arguments->pools.items[i];
            fprintf(stream, " --pool %s", pool->name);
            if (pool->capacity != MEMPLAN_NONE)
                fprintf(stream, "=%" PRIu64, pool->capacity);
        }
    } else if (specs[id].value) {
        fprintf(stream, " --%s %s", specs[id].name, arguments->text[id]);
    } else {
        fprintf(stream, " --%s", specs[id].name);
    }
}

char *repeat_options(const struct arguments *arguments, uint64_t set)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (int id = 0; stream && id < OPTION_COUNT; id++)
        if ((arguments->given & set) >> id & 1)
            repeat_option(stream, arguments, id);
    if (stream && fclose(stream) == 0 && text)
        return text;
    free(text);
    say("out of memory");
    return NULL;
}

void print_options(uint64_t set)
{
    enum {
        HELP_COLUMN = 28
    };
    puts("\nOptions:");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &specs[id];
        if (!(set >> id & 1))
            continue;
        int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
        width += printf("--%s %s", spec->name, spec->value ? spec->value : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", spec->help);
    }
}

void print_option_usage(uint64_t set)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        if (set >> id & 1)
            printf(" --%s %s", specs[id].name, specs[id].value);
}
