#include "client/ctl/report/page_data.h"

#include "client/ctl/report/escape.h"
#include "client/ctl/report/page_values.h"

static void write_steps(FILE *stream, const struct picture *picture)
{
    start_numbers(stream, "steps");
    size_t step_count = picture_is_to_scale(picture) ? 1 : picture->column_count + 1;
    for (size_t i = 0; i < step_count; i++)
        write_number(stream, picture->steps[i]);
    end_numbers(stream);
}

static void write_live(FILE *stream, const struct picture *picture)
{
    start_numbers(stream, "live");
    for (size_t i = 0; i < picture->column_count; i++)
        write_number(stream, picture->live[i]);
    end_numbers(stream);
}

static void write_buffers(FILE *stream, const struct picture *picture)
{
    start_numbers(stream, "buffers");
    for (size_t i = 0; i < picture->count; i++) {
        const struct picture_buffer *buffer = &picture->buffers[i];
        uint32_t first = picture_column(picture, buffer->lower);
        write_number(stream, buffer->size);
        write_number(stream, buffer->offset == MEMPLAN_NONE ? 0 : buffer->offset);
        write_number(stream, first);
        write_number(stream, picture_column(picture, buffer->upper) - first);
    }
    end_numbers(stream);
    fputs("\"ids\":[", stream);
    for (size_t i = 0; i < picture->count; i++) {
        fputs(i > 0 ? "," : "", stream);
        write_script_string(stream, picture->buffers[i].id);
    }
    fputs("],\n", stream);
}

static void write_gaps(FILE *stream, const struct picture *picture)
{
    const char *separator = "";
    fputs("\"gaps\":{", stream);
    for (size_t i = 0; i < picture->count; i++)
        if (picture->buffers[i].gaps) {
            fprintf(stream, "%s\"%zu\":", separator, i);
            write_script_string(stream, picture->buffers[i].gaps);
            separator = ",";
        }
    fputs("},\n", stream);
}

/* For each buffer, their number and then the uses. Empty without ops. */
static void write_uses(FILE *stream, const struct picture *picture, const struct op_list *ops)
{
    start_numbers(stream, "uses");
    for (size_t i = 0; ops->count > 0 && i < picture->count; i++) {
        const struct picture_buffer *buffer = &picture->buffers[i];
        write_number(stream, buffer->use_count);
        for (size_t use = 0; use < buffer->use_count; use++)
            write_number(stream, buffer->uses[use]);
    }
    end_numbers(stream);
}

static void write_collisions(FILE *stream, const struct picture *picture)
{
    start_numbers(stream, "collisions");
    for (size_t i = 0; i < picture->count; i++) {
        if (!picture_lists_collision(picture, i))
            continue;
        const struct collision *collision = &picture->buffers[i].collision;
        write_number(stream, i);
        write_number(stream, picture->buffers[i].rival);
        write_number(stream, collision->first);
        write_number(stream, collision->end - collision->first);
        write_number(stream, collision->bottom);
        write_number(stream, collision->top - collision->bottom);
    }
    end_numbers(stream);
}

/* Each is told by how it differs from its buffer, which is mostly not at all. */
static void write_pieces(FILE *stream, const struct picture *picture)
{
    start_numbers(stream, "pieces");
    for (size_t i = 0; i < picture->piece_count; i++) {
        const struct piece *piece = &picture->pieces[i];
        const struct picture_buffer *buffer = &picture->buffers[piece->buffer];
        write_number(stream, piece->buffer - (i > 0 ? piece[-1].buffer : 0));
        write_number(stream, piece->first - picture_column(picture, buffer->lower));
        write_number(stream, picture_column(picture, buffer->upper) - piece->end);
        write_number(stream, piece->bottom - buffer->offset);
        write_number(stream, buffer->offset + buffer->size - piece->top);
    }
    end_numbers(stream);
}

/* What few buffers have. The order is that of data.js. */
enum fact {
    FACT_EXTERNAL,
    FACT_BASE,
    FACT_HEIR,
    FACT_MISSED_ALIGNMENT,
};

static void write_fact(FILE *stream, size_t buffer, enum fact fact, uint64_t value)
{
    write_number(stream, buffer);
    write_number(stream, fact);
    write_number(stream, value);
}

static void write_facts(FILE *stream, const struct picture *picture)
{
    start_numbers(stream, "facts");
    for (size_t i = 0; i < picture->count; i++) {
        const struct picture_buffer *buffer = &picture->buffers[i];
        if (buffer->offset == MEMPLAN_NONE)
            write_fact(stream, i, FACT_EXTERNAL, 1);
        if (buffer->base != NO_BUFFER)
            write_fact(stream, i, FACT_BASE, buffer->base);
        if (buffer->heir != NO_BUFFER)
            write_fact(stream, i, FACT_HEIR, buffer->heir);
        if (buffer->missed_alignment > 0)
            write_fact(stream, i, FACT_MISSED_ALIGNMENT, buffer->missed_alignment);
    }
    end_numbers(stream);
}

static bool write_ops(FILE *stream, const struct op_list *ops)
{
    fputs("\"ops\":", stream);
    write_array(stream, ops->ids, ops->count);
    fputs(",\n", stream);
    return write_words(stream, "opTypes", ops->types, sizeof *ops->types, ops->count);
}

/* Each starts where the one before ends, plus its first number. */
static bool write_full_steps(FILE *stream, const struct album *album,
                             const struct explanation *explanation)
{
    start_numbers(stream, "steps");
    uint32_t end = 0;
    for (size_t i = 0; i < explanation->count; i++) {
        uint32_t first = picture_column(&album->whole, explanation->steps[i].lower);
        write_number(stream, first - end);
        end = picture_column(&album->whole, explanation->steps[i].upper);
        write_number(stream, end - first);
    }
    end_numbers(stream);
    /* The page has a graph's ops already. */
    static const struct full_steps none;
    size_t count = album->ops.count > 0 ? 0 : explanation->count;
    const struct full_steps *steps = count > 0 ? explanation->steps : &none;
    return write_words(stream, "ops", &steps->op, sizeof *steps, count);
}

static void write_advice(FILE *stream, const struct explanation *explanation)
{
    start_numbers(stream, "shrink");
    for (size_t i = 0; i < explanation->shrink_count; i++) {
        write_number(stream, explanation->shrink[i].buffer);
        write_number(stream, explanation->shrink[i].heir_count);
        write_number(stream, explanation->shrink[i].bytes);
    }
    end_numbers(stream);
    fputs("\"levers\":[", stream);
    for (size_t i = 0; i < explanation->lever_count; i++) {
        const struct lever *lever = &explanation->levers[i];
        fputs(i > 0 ? ",{" : "{", stream);
        write_text(stream, "options", lever->options);
        write_text(stream, "demand", lever->demand);
        write_bytes(stream, "peak", lever->peak);
        fputs("\"outcome\":", stream);
        write_script_string(stream, lever->outcome);
        fputs("}", stream);
    }
    fputs("],\"remarks\":", stream);
    write_array(stream, explanation->remarks, explanation->remark_count);
}

static bool write_explanation(FILE *stream, const struct album *album, size_t index)
{
    const struct explanation *explanation = &album->explanations[index];
    fputs("\"explanation\":{", stream);
    write_bytes(stream, "stepCount", explanation->step_count);
    write_bytes(stream, "mostLive", explanation->most_live);
    write_bytes(stream, "mostLiveWithout", explanation->most_live_without);
    write_bytes(stream, "exceeded",
                explanation->is_over_capacity ? explanation->capacity : MEMPLAN_NONE);
    if (!write_full_steps(stream, album, explanation))
        return false;
    write_advice(stream, explanation);
    fputs("},\n", stream);
    return true;
}

static void write_attempts(FILE *stream, const struct comparison *comparison)
{
    fputs("\"attempts\":[", stream);
    for (size_t i = 0; i < comparison->count; i++) {
        const struct attempt *attempt = &comparison->attempts[i];
        fputs(i > 0 ? ",{" : "{", stream);
        write_bytes(stream, "peak", attempt->peak);
        write_bytes(stream, "fragmentation", fragmentation_of(comparison, attempt));
        fprintf(stream, "\"strategy\":\"%s\",\"remark\":\"%s\"}", attempt->strategy,
                remark_on(comparison, attempt));
    }
    fputs("]", stream);
}

static bool write_picture(FILE *stream, const struct album *album, size_t index)
{
    const struct picture *picture = &album->pictures[index];
    fputs("{\"pool\":", stream);
    if (picture->pool) {
        fputs("{", stream);
        write_bytes(stream, "capacity", picture->capacity);
        write_bytes(stream, "traffic", picture->traffic);
        fputs("\"name\":", stream);
        write_script_string(stream, picture->pool);
    }
    fputs(picture->pool ? "}," : "null,", stream);
    write_bytes(stream, "peak", picture->peak);
    write_bytes(stream, "limit", picture_limit(picture));
    write_live(stream, picture);
    write_buffers(stream, picture);
    if (!write_words(stream, "labels", &picture->buffers->label, sizeof *picture->buffers,
                     picture->count) ||
        !write_explanation(stream, album, index))
        return false;
    write_gaps(stream, picture);
    write_uses(stream, picture, &album->ops);
    write_collisions(stream, picture);
    write_pieces(stream, picture);
    write_facts(stream, picture);
    fprintf(stream, "\"fullestColumn\":%zu}", picture->fullest_column);
    return true;
}

bool write_page_data(FILE *stream, const struct album *album, const struct comparison *comparison)
{
    const struct picture *whole = &album->whole;
    fputs("{\"strategy\":", stream);
    write_script_string(stream, whole->strategy ? whole->strategy : "file");
    fprintf(stream, ",\"isOneOfManyOrders\":%s,", whole->is_one_of_many_orders ? "true" : "false");
    write_bytes(stream, "peak", whole->peak);
    write_bytes(stream, "bound", whole->bound);
    write_bytes(stream, "noReuse", whole->no_reuse);
    write_bytes(stream, "spill", album->spill);
    write_bytes(stream, "spillBound", album->spill_bound);
    write_steps(stream, whole);
    fputs("\"pictures\":[", stream);
    for (size_t i = 0; i < album->count; i++) {
        fputs(i > 0 ? ",\n" : "", stream);
        if (!write_picture(stream, album, i))
            return false;
    }
    fputs("],\n", stream);
    if (!write_ops(stream, &album->ops))
        return false;
    write_attempts(stream, comparison);
    fputs("}", stream);
    return true;
}
