#include "client/ctl/report/svg_marks.h"

#include "client/ctl/base/number.h"
#include "client/ctl/report/svg_plot.h"

#include <sys/param.h>

enum {
    LEAST_PIXELS = 3,
    TAB_HEIGHT = 7,
    RING_RADIUS = 9,
    MAX_COLLISIONS = 200,
    MAX_NAMED_STEPS = 6 /* in one mark's title */
};

/* Pixels along one axis, grown about their middle to the least that can be seen. */
struct span {
    double start, length;
};

static struct span visible_span(double start, double end)
{
    double length = MAX(end - start, LEAST_PIXELS);
    return (struct span){(start + end - length) / 2, length};
}

static void write_range(FILE *stream, const char *noun, uint64_t lower, uint64_t upper)
{
    fprintf(stream, "%s%s %s", noun, upper - lower > 1 ? "s" : "", format_count(lower).text);
    if (upper - lower > 1)
        fprintf(stream, " to %s", format_count(upper - 1).text);
}

static double step_x(const struct picture *picture, uint64_t step)
{
    return plot_x(picture, picture_column(picture, step));
}

static void write_band(FILE *stream, const struct picture *picture, const struct full_steps *steps,
                       size_t count)
{
    struct span span =
        visible_span(step_x(picture, steps[0].lower), step_x(picture, steps[count - 1].upper));
    fprintf(stream,
            "<path class=\"full-band\" d=\"M%.2f 0h%.2fV%dH%.2fz\"/>"
            "<rect class=\"full\" x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\"><title>",
            span.start, span.length, PLOT_HEIGHT, span.start, span.start, -TAB_HEIGHT - 2,
            span.length, TAB_HEIGHT);
    for (size_t i = 0; i < MIN(count, MAX_NAMED_STEPS); i++) {
        write_range(stream, i > 0 ? "\nstep" : "step", steps[i].lower, steps[i].upper);
        if (steps[i].op) {
            fputs(": ", stream);
            write_svg_name(stream, steps[i].op, steps[i].type);
        }
    }
    if (count > MAX_NAMED_STEPS)
        fprintf(stream, "\nand more, up to step %s", format_count(steps[count - 1].upper - 1).text);
    fputs("</title></rect>\n", stream);
}

/* Steps whose marks would touch share one, so there are never more marks than fit side by side. */
void write_svg_full_steps(FILE *stream, const struct picture *picture,
                          const struct explanation *explanation, const char *id_suffix)
{
    const struct full_steps *steps = explanation->steps;
    fprintf(stream, "<g id=\"full-steps%s\">\n", id_suffix);
    for (size_t first = 0, end = 1; first < explanation->count; first = end++) {
        while (end < explanation->count &&
               step_x(picture, steps[end].lower) - step_x(picture, steps[end - 1].upper) <
                   LEAST_PIXELS)
            end++;
        write_band(stream, picture, &steps[first], end - first);
    }
    fputs("</g>\n", stream);
}

static void write_collision(FILE *stream, const struct picture *picture,
                            const struct picture_buffer *buffer)
{
    const struct collision *collision = &buffer->collision;
    const struct picture_buffer *rival = &picture->buffers[buffer->rival];
    struct span across =
        visible_span(plot_x(picture, collision->first), plot_x(picture, collision->end));
    struct span down =
        visible_span(plot_y(picture, collision->top), plot_y(picture, collision->bottom));
    fputs("<g class=\"collision\"><title>", stream);
    write_svg_name(stream, buffer->id, buffer->label);
    fputs(" and ", stream);
    write_svg_name(stream, rival->id, rival->label);
    write_range(stream, " share byte", collision->bottom, collision->top);
    write_range(stream, " at step", picture->steps[collision->first],
                picture->steps[collision->end]);
    fprintf(stream, "</title><rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\"/>",
            across.start, down.start, across.length, down.length);
    if (MIN(across.length, down.length) < RING_RADIUS)
        fprintf(stream, "<circle cx=\"%.2f\" cy=\"%.2f\" r=\"%d\"/>",
                across.start + across.length / 2, down.start + down.length / 2, RING_RADIUS);
    fputs("</g>\n", stream);
}

void write_svg_collisions(FILE *stream, const struct picture *picture)
{
    for (size_t i = 0, written = 0; i < picture->count && written < MAX_COLLISIONS; i++)
        if (picture_lists_collision(picture, i)) {
            write_collision(stream, picture, &picture->buffers[i]);
            written++;
        }
}
