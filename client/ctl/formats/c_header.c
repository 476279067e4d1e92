#include "client/ctl/formats/c_header.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"

#include <inttypes.h>
#include <strings.h>

struct writer {
    FILE *stream;
    const struct input *input;
    const memplan_plan *plan;
    const char *prefix;
    size_t pool_count;
    struct c_name *buffers, *pools;
};

bool names_c_header(const char *path)
{
    return has_extension(path, "h") || has_extension(path, "hh") || has_extension(path, "hpp") ||
           has_extension(path, "hxx");
}

/*
 * Writes a user's text for a comment, in ASCII, which every compiler takes. Nothing in it can end
 * or start a comment, join lines or make a trigraph.
 */
static void print_inert(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
        if (*at < ' ' || *at > '~' || strchr("*\\\"", *at) || (at[0] == '?' && at[1] == '?'))
            fprintf(stream, "\\x%02x", *at);
        else
            putc(*at, stream);
    }
}

static void print_id(FILE *stream, const char *id)
{
    putc('"', stream);
    print_inert(stream, id);
    putc('"', stream);
}

/* Either part may be empty. */
static void start_macro(const struct writer *writer, const char *first, const char *second)
{
    fprintf(writer->stream, "#define %s_%s%s%s ", writer->prefix, first,
            *first && *second ? "_" : "", second);
}

static void define(const struct writer *writer, const char *first, const char *second,
                   uint64_t value)
{
    start_macro(writer, first, second);
    fprintf(writer->stream, "%" PRIu64 "\n", value);
}

/* Whether NAME_<ID>_<one of the endings> would be a pool's NAME_POOL_<POOL>. */
static bool meets_pool(const struct writer *writer, const char *id, const char *const *endings)
{
    for (size_t pool = 0; pool < writer->pool_count && strncasecmp(id, "POOL", 4) == 0; pool++) {
        char macro[sizeof "POOL_" + MAX_STEM];
        snprintf(macro, sizeof macro, "POOL_%s", memplan_plan_pool_name(writer->plan, pool));
        char *last = strrchr(macro, '_');
        *last++ = '\0';
        for (const char *const *ending = endings; *ending && strcasecmp(id, macro) == 0; ending++)
            if (strcasecmp(last, *ending) == 0)
                return true;
    }
    return false;
}

static bool choose_names(const struct writer *writer)
{
    static const char *const of_pools[] = {"PEAK", "ALIGNMENT", NULL};
    static const char *const of_buffers[] = {"OFFSET", "SIZE",  "POOL", "TYPE",
                                             "RANK",   "SHAPE", NULL};
    size_t count = memplan_plan_buffer_count(writer->plan);
    for (size_t i = 0; i < writer->pool_count; i++) {
        const char *id = memplan_plan_pool_name(writer->plan, i);
        writer->pools[i] = (struct c_name){id, meets_pool(writer, id, of_pools)};
    }
    for (size_t i = 0; i < count; i++) {
        const char *id = memplan_plan_id(writer->plan, i);
        writer->buffers[i] = (struct c_name){id, meets_pool(writer, id, of_buffers)};
    }
    return settle_names(writer->pools, writer->pool_count) && settle_names(writer->buffers, count);
}

static void print_origin(const struct writer *writer, const char *options)
{
    static const char *const conditions[] = {
        [MEMPLAN_ORDER_LISTED] = "one at a time, as they are listed",
        [MEMPLAN_ORDER_STREAMS] = "as they are listed within each stream",
        [MEMPLAN_ORDER_ANY] = "after those that they depend on",
        [MEMPLAN_ORDER_BEST] = "one at a time, in the order at the end of this file",
    };
    FILE *stream = writer->stream;
    fputs("/*\n * Do not edit. Made by: memplanctl plan ", stream);
    print_id(stream, basename(writer->input->name));
    print_inert(stream, options);
    fputs(" -o ...\n *\n * Sizes and offsets are in bytes.\n", stream);
    if (memplan_plan_is_graph(writer->plan))
        fprintf(stream, " * They are safe only if the ops run %s.\n",
                conditions[memplan_plan_order(writer->plan)]);
    if (writer->input->elements.kernels)
        fprintf(stream,
                " *\n * Outputs overwrite their inputs. That is safe only with\n * %s.\n"
                " * With others, such as CMSIS-NN, results can be wrong without any error.\n",
                writer->input->elements.kernels);
    else if (writer->input->permits_overlaps)
        fputs(
            " *\n * Outputs may overwrite their inputs. That is safe only with kernels that keep\n"
            " * the graph's leads. With others, results can be wrong without any error.\n",
            stream);
    else if (writer->input->settings.in_place)
        fputs(" *\n * Elementwise kernels must be able to write their output over their input.\n",
              stream);
    if (writer->input->settings.fuses_qdq)
        fputs(" *\n * A quantised operator must run as one integer kernel: its floats have no "
              "room.\n",
              stream);
    fputs(" *\n * There is no include guard: this file may be included twice as it is, and the\n"
          " * compiler objects if another plan has the same prefix.\n */\n\n",
          stream);
    fprintf(stream, "struct %s_plan; /* ISO C refuses a file that declares nothing. */\n",
            writer->prefix);
}

/* What the buffer's address is a multiple of, given that its array's is. */
static uint64_t alignment_of(const struct writer *writer, size_t index)
{
    const struct input *input = writer->input;
    if (memplan_plan_base(writer->plan, index) != index &&
        input->rows[index].alignment == MEMPLAN_NONE)
        return 1;
    return input_alignment(input, index);
}

/* For the buffers of one pool, or for MEMPLAN_NO_INDEX all of them. */
static bool print_array(const struct writer *writer, size_t pool, const char *name, uint64_t peak)
{
    uint64_t alignment = 1;
    for (size_t i = 0; i < memplan_plan_buffer_count(writer->plan); i++) {
        if (memplan_plan_offset(writer->plan, i) == MEMPLAN_NONE ||
            (pool != MEMPLAN_NO_INDEX && memplan_plan_pool_of(writer->plan, i) != pool))
            continue;
        if (!common_multiple(alignment, alignment_of(writer, i), &alignment))
            return fail_at(writer->input->name, 0,
                           "the alignments have no common multiple below 2^63, so no array can "
                           "start where all of them hold; use powers of two");
    }
    define(writer, name, "PEAK", peak);
    define(writer, name, "ALIGNMENT", alignment);
    return true;
}

static bool print_arrays(const struct writer *writer)
{
    fputs(
        writer->pool_count > 0
            ? "\n/* All pools together. Each is an array of its own, from which offsets count. */\n"
            : "\n/* The array's size, and what its address must be a multiple of. */\n",
        writer->stream);
    bool printed = print_array(writer, MEMPLAN_NO_INDEX, "", memplan_plan_peak(writer->plan));
    for (size_t pool = 0; pool < writer->pool_count && printed; pool++) {
        struct c_spelling name = spell_name(&writer->pools[pool]);
        fputs("\n/* The pool ", writer->stream);
        print_id(writer->stream, writer->pools[pool].id);
        fputs(" */\n", writer->stream);
        define(writer, "POOL", name.text, pool);
        printed = print_array(writer, pool, name.text, memplan_plan_pool_peak(writer->plan, pool));
    }
    return printed;
}

static void print_elements(const struct writer *writer, const char *name, struct elements elements)
{
    if (elements.type) {
        start_macro(writer, name, "TYPE");
        fprintf(writer->stream, "\"%s\"\n", elements.type);
    }
    if (!elements.shape)
        return;
    define(writer, name, "RANK", elements.rank);
    start_macro(writer, name, "SHAPE");
    /* C has no empty array, so a scalar gets {1}. */
    fprintf(writer->stream, "{%" PRIu64, elements.rank > 0 ? elements.shape[0] : 1);
    for (size_t axis = 1; axis < elements.rank; axis++)
        fprintf(writer->stream, ", %" PRIu64, elements.shape[axis]);
    fputs("}\n", writer->stream);
}

static void print_buffer(const struct writer *writer, size_t index)
{
    struct c_spelling name = spell_name(&writer->buffers[index]);
    uint64_t offset = memplan_plan_offset(writer->plan, index);
    size_t pool = memplan_plan_pool_of(writer->plan, index);
    fputs("\n/* ", writer->stream);
    print_id(writer->stream, writer->buffers[index].id);
    fputs(offset == MEMPLAN_NONE ? " is external. */\n" : " */\n", writer->stream);
    if (pool < writer->pool_count)
        define(writer, name.text, "POOL", pool);
    if (offset != MEMPLAN_NONE)
        define(writer, name.text, "OFFSET", offset);
    define(writer, name.text, "SIZE", memplan_plan_size(writer->plan, index));
    print_elements(writer, name.text, elements_of(&writer->input->elements, index));
}

static void print_order(const struct writer *writer)
{
    memplan_indexes ops = memplan_plan_sequence(writer->plan);
    fputs("\n/* Run the ops in this order. Each is given by its place in the graph, from 0. */\n",
          writer->stream);
    define(writer, "OP", "COUNT", ops.count);
    if (ops.count == 0)
        return;
    start_macro(writer, "OP", "ORDER");
    fputs("{ \\\n", writer->stream);
    for (size_t i = 0; i < ops.count; i++) {
        fprintf(writer->stream, "    %" PRIu32 ", /* ", ops.items[i]);
        print_id(writer->stream, memplan_plan_op_id(writer->plan, ops.items[i]));
        const char *type = input_op_type(writer->input, ops.items[i]);
        if (type) {
            fputs(" of type ", writer->stream);
            print_id(writer->stream, type);
        }
        fputs(" */ \\\n", writer->stream);
    }
    fputs("}\n", writer->stream);
}

static bool print_all(const struct writer *writer, const char *options)
{
    print_origin(writer, options);
    if (!print_arrays(writer))
        return false;
    for (size_t i = 0; i < memplan_plan_buffer_count(writer->plan); i++)
        print_buffer(writer, i);
    if (memplan_plan_order(writer->plan) == MEMPLAN_ORDER_BEST)
        print_order(writer);
    return true;
}

bool write_c_header(FILE *stream, const struct input *input, const memplan_plan *plan,
                    const char *prefix, const char *options)
{
    size_t count = memplan_plan_buffer_count(plan), pool_count = memplan_plan_pool_count(plan);
    struct c_name *names = calloc(count + pool_count + 1, sizeof *names);
    if (!names)
        return fail_allocation();
    struct writer writer = {stream, input, plan, prefix, pool_count, names, names + count};
    bool written = choose_names(&writer) && print_all(&writer, options);
    free(names);
    return written;
}
