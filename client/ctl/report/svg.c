#include "client/ctl/report/svg.h"

#include "client/ctl/base/number.h"
#include "client/ctl/report/escape.h"
#include "client/ctl/report/svg_marks.h"
#include "client/ctl/report/svg_plot.h"

#include <string.h>

enum {
    LEFT = 84,
    TOP = 84,
    RIGHT = 36,
    BOTTOM = 56,
    WIDTH = LEFT + PLOT_WIDTH + RIGHT,
    POOL_HEADING = 28,
    MARGIN = 24,
    MAX_NAME_CHARACTERS = 48,
    MAX_OFFSET_TICKS = 8,
    DIGIT_WIDTH = 7,
    TICK_SPACING = 44, /* between two labels */
};

static void write_fault_counts(FILE *stream, const struct picture *picture)
{
    if (picture->colliding_count > 0)
        fprintf(stream, "<tspan class=\"collision-count\"> · %s collide</tspan>",
                format_count(picture->colliding_count).text);
    if (picture->misaligned_count > 0)
        fprintf(stream, "<tspan class=\"misaligned-count\"> · %s misaligned</tspan>",
                format_count(picture->misaligned_count).text);
    if (picture_is_overfull(picture))
        fprintf(stream, "<tspan class=\"collision-count\"> · %s over its capacity</tspan>",
                format_size(picture->peak - picture->capacity).text);
}

static void write_full_count(FILE *stream, const struct album *album, size_t index)
{
    const struct explanation *explanation = &album->explanations[index];
    if (explanation->count > 0)
        fprintf(stream, "<tspan class=\"full\"> · %s %s step%s</tspan>",
                format_count(explanation->step_count).text,
                explanation->is_over_capacity ? "overfull" : "fullest",
                explanation->step_count == 1 ? "" : "s");
}

static void write_buffer_count(FILE *stream, size_t count)
{
    fprintf(stream, "%s buffer%s", format_count(count).text, count == 1 ? "" : "s");
}

static void write_heading(FILE *stream, const struct album *album)
{
    const struct picture *whole = &album->whole;
    fprintf(stream, "<text class=\"name\" x=\"%d\" y=\"34\">", MARGIN);
    write_markup(stream, whole->name, MAX_NAME_CHARACTERS);
    fprintf(stream, "</text>\n<text id=\"summary\" x=\"%d\" y=\"56\">", MARGIN);
    write_buffer_count(stream, whole->count);
    fprintf(stream, " in %s", format_size(whole->peak).text);
    fprintf(stream, ", against %s with no reuse", format_size(whole->no_reuse).text);
    if (album_has_pools(album)) {
        fprintf(stream, " · spill %s", format_size(album->spill).text);
        if (album->spill_bound != MEMPLAN_NONE)
            fprintf(stream, ", bound %s", format_size(album->spill_bound).text);
    } else {
        write_full_count(stream, album, 0);
    }
    write_fault_counts(stream, whole);
    fputs("</text>\n", stream);
    if (!whole->kernels)
        return;
    fprintf(stream, "<text class=\"collision-count\" x=\"%d\" y=\"71\">Safe only with ", MARGIN);
    write_markup(stream, whole->kernels, SIZE_MAX);
    fputs("</text>\n", stream);
}

static void write_pool_heading(FILE *stream, const struct album *album, size_t index,
                               const char *id_suffix)
{
    const struct picture *picture = &album->pictures[index];
    fprintf(stream, "<text id=\"summary%s\" x=\"%d\" y=\"-18\"><tspan class=\"name\">", id_suffix,
            MARGIN - LEFT);
    write_markup(stream, picture->pool, MAX_NAME_CHARACTERS);
    fputs("</tspan> · ", stream);
    write_buffer_count(stream, picture->count - picture->external_count);
    fprintf(stream, " · capacity %s · peak %s · traffic %s",
            picture->capacity == MEMPLAN_NONE ? "unlimited" : format_size(picture->capacity).text,
            format_size(picture->peak).text, format_size(picture->traffic).text);
    write_full_count(stream, album, index);
    write_fault_counts(stream, picture);
    fputs("</text>\n", stream);
}

/* Entries go from right to left. Returns where the next one ends. */
static int write_legend_entry(FILE *stream, int end, const char *line, const char *label,
                              const char *value)
{
    const char *space = *value ? " " : "";
    int start = end - DIGIT_WIDTH * (int)(strlen(label) + strlen(space) + strlen(value));
    fprintf(stream, "<path class=\"%s\" d=\"M%d 30h20\"/><text x=\"%d\" y=\"34\">%s%s%s</text>\n",
            line, start - 26, start, label, space, value);
    return start - 38;
}

static void write_legend(FILE *stream, const struct album *album)
{
    int end = WIDTH - RIGHT;
    if (album_has_pools(album)) {
        end = write_legend_entry(stream, end, "bound", "capacity", "");
        end = write_legend_entry(stream, end, "peak", "peak", "");
    } else {
        const struct picture *whole = &album->whole;
        end = write_legend_entry(stream, end, "bound", "bound", format_size(whole->bound).text);
        end = write_legend_entry(stream, end, "peak", "peak", format_size(whole->peak).text);
    }
    write_legend_entry(stream, end, "live", "live", "bytes");
}

/* "32 MiB", not "32.0 MiB" */
static struct formatted format_tick(uint64_t bytes)
{
    struct formatted tick = format_size(bytes);
    char *zero = strstr(tick.text, ".0 ");
    if (zero)
        memmove(zero, zero + 2, strlen(zero + 2) + 1);
    return tick;
}

static void write_offset_axis(FILE *stream, const struct picture *picture)
{
    uint64_t ceiling = plot_ceiling(picture), interval = 1;
    /* A quarter of a unit would be rounded in its label. */
    while (ceiling / interval >= MAX_OFFSET_TICKS ||
           (__builtin_ctzll(interval) % 10 == 8 && ceiling / interval > 4))
        interval *= 2;
    for (uint64_t i = 0; i <= ceiling / interval; i++) {
        double y = plot_y(picture, i * interval);
        fprintf(stream,
                "<path class=\"grid\" d=\"M-4 %.1fH%d\"/>"
                "<text class=\"offset\" x=\"-8\" y=\"%.1f\">%s</text>\n",
                y, PLOT_WIDTH, y + 4, format_tick(i * interval).text);
    }
}

/* The least of 1, 2, 5, 10, 20 and so on that leaves room for the labels. */
static size_t step_interval(const struct picture *picture)
{
    size_t digits = strlen(format_count(picture->steps[picture->column_count]).text);
    size_t most_ticks = PLOT_WIDTH / (DIGIT_WIDTH * digits + TICK_SPACING), interval = 1;
    for (int i = 0; picture->column_count / interval > most_ticks; i++)
        interval = i % 3 == 1 ? interval / 2 * 5 : interval * 2;
    return interval;
}

static void write_step_axis(FILE *stream, const struct picture *picture)
{
    bool to_scale = picture_is_to_scale(picture);
    size_t interval = step_interval(picture);
    size_t first = to_scale ? (interval - picture->steps[0] % interval) % interval : 0;
    for (size_t column = first; column <= picture->column_count; column += interval) {
        struct formatted label = format_count(picture->steps[column]);
        double x = plot_x(picture, column), half = (double)strlen(label.text) * DIGIT_WIDTH / 2;
        if (x + half < PLOT_WIDTH + RIGHT && x - half > -LEFT)
            fprintf(stream,
                    "<path class=\"grid\" d=\"M%.1f %dv5\"/>"
                    "<text class=\"step\" x=\"%.1f\" y=\"%d\">%s</text>\n",
                    x, PLOT_HEIGHT, x, PLOT_HEIGHT + 19, label.text);
    }
    fprintf(stream, "<text class=\"step\" x=\"%d\" y=\"%d\">step%s%s</text>\n", PLOT_WIDTH / 2,
            PLOT_HEIGHT + 40, to_scale ? "" : " (not to scale)",
            picture->is_one_of_many_orders ? ", in only one possible order of the ops" : "");
}

static void write_level(FILE *stream, const struct picture *picture, const char *line,
                        const char *name, const char *id_suffix, uint64_t bytes)
{
    fprintf(stream, "<path id=\"%s%s\" class=\"%s\" d=\"M0 %.2fH%d\"><title>%s %s</title></path>\n",
            name, id_suffix, line, plot_y(picture, bytes), PLOT_WIDTH, name,
            format_bytes(bytes).text);
}

/* The ids of a pool's elements end in its index. */
static bool write_picture(FILE *stream, const struct album *album, size_t index, int top)
{
    const struct picture *picture = &album->pictures[index];
    char id_suffix[24] = "";
    fprintf(stream, "<g transform=\"translate(%d %d)\">\n", LEFT, top);
    if (picture->pool) {
        snprintf(id_suffix, sizeof id_suffix, "-%zu", index);
        write_pool_heading(stream, album, index, id_suffix);
    }
    write_offset_axis(stream, picture);
    write_step_axis(stream, picture);
    fprintf(stream, "<g id=\"buffers%s\">\n", id_suffix);
    bool written = write_svg_pieces(stream, picture);
    fputs("</g>\n", stream);
    write_svg_full_steps(stream, picture, &album->explanations[index], id_suffix);
    write_svg_curve(stream, picture, id_suffix);
    write_level(stream, picture, "peak", "peak", id_suffix, picture->peak);
    if (picture_limit(picture) != MEMPLAN_NONE)
        write_level(stream, picture, "bound", picture->pool ? "capacity" : "bound", id_suffix,
                    picture_limit(picture));
    write_svg_collisions(stream, picture);
    fputs("</g>\n", stream);
    return written;
}

bool write_svg(FILE *stream, const struct album *album)
{
    int heading = album_has_pools(album) ? POOL_HEADING : 0;
    int pitch = heading + PLOT_HEIGHT + BOTTOM, height = TOP + (int)album->count * pitch;
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Buffers over steps and offsets\">\n"
            "<style>\n%s</style>\n"
            "<rect class=\"card\" x=\".5\" y=\".5\" width=\"%d\" height=\"%d\" rx=\"10\"/>\n",
            WIDTH, height, WIDTH, height, (const char *)svg_style, WIDTH - 1, height - 1);
    write_heading(stream, album);
    write_legend(stream, album);
    bool written = true;
    for (size_t i = 0; written && i < album->count; i++)
        written = write_picture(stream, album, i, TOP + heading + (int)i * pitch);
    fputs("</svg>\n", stream);
    return written;
}
