#include "client/ctl/report/svg_plot.h"

#include "client/ctl/base/number.h"
#include "client/ctl/report/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_RECTANGLES = 3000, /* the smaller pieces are merged into one shape */
    MAX_TITLE_CHARACTERS = 200,
    LABEL_HEIGHT = 18,
    LABEL_CHARACTER_WIDTH = 7,
    MIN_LABEL_CHARACTERS = 5,
    MAX_LABELLED_PIECES = 200,
    MIN_OUTLINED = 4,
    COLOURS = 7
};

struct box {
    double left, top, width, height;
    const struct piece *piece;
};

/* How many boxes touch each pixel, held as differences so that adding one takes constant time. */
struct coverage {
    int32_t changes[PLOT_HEIGHT + 1][PLOT_WIDTH + 1];
};

uint64_t plot_ceiling(const struct picture *picture)
{
    uint64_t live = picture->live[picture->fullest_column];
    uint64_t limit = picture_limit(picture);
    return MAX(MAX(picture->peak, limit == MEMPLAN_NONE ? 0 : limit), MAX(live, 1));
}

double plot_x(const struct picture *picture, size_t column)
{
    return PLOT_WIDTH * ((double)column / (double)picture->column_count);
}

double plot_y(const struct picture *picture, uint64_t bytes)
{
    return PLOT_HEIGHT * (1 - (double)bytes / (double)plot_ceiling(picture));
}

/* NULL for a buffer that is placed well. */
static const char *fault_of(const struct picture *picture, const struct piece *piece)
{
    const struct picture_buffer *buffer = &picture->buffers[piece->buffer];
    if (buffer->rival != NO_BUFFER)
        return "colliding";
    return buffer->missed_alignment > 0 ? "misaligned" : NULL;
}

static int by_falling_area(const void *a, const void *b)
{
    const struct box *left = a, *right = b;
    double excess = right->width * right->height - left->width * left->height;
    if (excess != 0)
        return excess > 0 ? 1 : -1;
    return (left->piece > right->piece) - (left->piece < right->piece);
}

void write_svg_name(FILE *stream, const char *id, const char *kind)
{
    write_markup(stream, id, MAX_TITLE_CHARACTERS);
    if (!kind)
        return;
    fputs(" (", stream);
    write_markup(stream, kind, MAX_TITLE_CHARACTERS);
    fputs(")", stream);
}

/* Says why a piece is not as tall as its buffer. */
static void explain_part(FILE *stream, const struct picture *picture, const struct piece *piece)
{
    const struct picture_buffer *buffer = &picture->buffers[piece->buffer];
    if (piece->top - piece->bottom == buffer->size)
        return;
    if (buffer->heir == NO_BUFFER) {
        fprintf(stream, ", in a window of %s", format_size(piece->top - piece->bottom).text);
        return;
    }
    fputs(", partly overwritten by ", stream);
    write_markup(stream, picture->buffers[buffer->heir].id, MAX_TITLE_CHARACTERS);
}

static void write_rectangle(FILE *stream, const struct picture *picture, const struct box *box)
{
    const struct picture_buffer *buffer = &picture->buffers[box->piece->buffer];
    const char *fault = fault_of(picture, box->piece);
    if (fault)
        fprintf(stream, "<rect class=\"%s\"", fault);
    else
        fprintf(stream, "<rect class=\"c%" PRIu32 "%s\"", box->piece->buffer % COLOURS,
                MIN(box->width, box->height) >= MIN_OUTLINED ? " edged" : "");
    fprintf(stream, " x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\"><title>", box->left,
            box->top, MAX(box->width, 0.01), MAX(box->height, 0.01));
    write_svg_name(stream, buffer->id, buffer->label);
    fprintf(stream, ": %s", format_size(buffer->size).text);
    explain_part(stream, picture, box->piece);
    fputs("</title></rect>\n", stream);
}

/* The inner svg element clips a label whose characters are wider than most. */
static void write_label(FILE *stream, const struct picture *picture, const struct box *box)
{
    size_t room = (size_t)(box->width / LABEL_CHARACTER_WIDTH);
    if (box->height < LABEL_HEIGHT || room < MIN_LABEL_CHARACTERS)
        return;
    fprintf(stream,
            "<svg x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\">"
            "<text class=\"id\" x=\"5\" y=\"14\">",
            box->left, box->top, box->width, box->height);
    const struct picture_buffer *buffer = &picture->buffers[box->piece->buffer];
    if (buffer->label && strlen(buffer->id) + strlen(buffer->label) + strlen(" ()") <= room - 2)
        write_svg_name(stream, buffer->id, buffer->label);
    else
        write_markup(stream, buffer->id, room - 2);
    fputs("</text></svg>\n", stream);
}

static void cover(struct coverage *coverage, const struct box *box)
{
    int left = MIN((int)(box->left + 0.5), PLOT_WIDTH - 1);
    int top = MIN((int)(box->top + 0.5), PLOT_HEIGHT - 1);
    int right = MAX((int)(box->left + box->width + 0.5), left + 1);
    int bottom = MAX((int)(box->top + box->height + 0.5), top + 1);
    coverage->changes[top][left]++;
    coverage->changes[top][right]--;
    coverage->changes[bottom][left]--;
    coverage->changes[bottom][right]++;
}

static void write_runs(FILE *stream, const struct coverage *coverage)
{
    int32_t above[PLOT_WIDTH + 1] = {0};
    for (int y = 0; y < PLOT_HEIGHT; y++) {
        for (int x = 0, start = 0, depth = 0; x <= PLOT_WIDTH; x++) {
            bool was_covered = depth > 0;
            above[x] += coverage->changes[y][x];
            depth += above[x];
            if (!was_covered)
                start = x;
            else if (depth == 0)
                fprintf(stream, "M%d %d.5H%d", start, y, x);
        }
    }
}

/* One path for the boxes that have a fault, or for those that have none. */
static bool write_merged(FILE *stream, const struct picture *picture, const struct box *boxes,
                         bool faulty)
{
    if (picture->piece_count <= MAX_RECTANGLES)
        return true;
    struct coverage *coverage = calloc(1, sizeof *coverage);
    if (!coverage)
        return fail_allocation();
    for (size_t i = MAX_RECTANGLES; i < picture->piece_count; i++)
        if ((fault_of(picture, boxes[i].piece) != NULL) == faulty)
            cover(coverage, &boxes[i]);
    fprintf(stream, "<path class=\"%s\" d=\"", faulty ? "merged-faults" : "merged");
    write_runs(stream, coverage);
    fputs("\"/>\n", stream);
    free(coverage);
    return true;
}

bool write_svg_pieces(FILE *stream, const struct picture *picture)
{
    size_t count = picture->piece_count;
    struct box *boxes = calloc(count + 1, sizeof *boxes);
    if (!boxes)
        return fail_allocation();
    for (size_t i = 0; i < count; i++) {
        const struct piece *piece = &picture->pieces[i];
        double left = plot_x(picture, piece->first), top = plot_y(picture, piece->top);
        boxes[i] = (struct box){left, top, plot_x(picture, piece->end) - left,
                                plot_y(picture, piece->bottom) - top, piece};
    }
    qsort(boxes, count, sizeof *boxes, by_falling_area);

    bool written = write_merged(stream, picture, boxes, false);
    for (size_t i = 0; i < MIN(count, MAX_RECTANGLES); i++)
        write_rectangle(stream, picture, &boxes[i]);
    written = written && write_merged(stream, picture, boxes, true);
    for (size_t i = 0; count <= MAX_LABELLED_PIECES && i < count; i++)
        write_label(stream, picture, &boxes[i]);
    free(boxes);
    return written;
}

/* Where several columns fall on one pixel, the fullest of them is drawn. */
void write_svg_curve(FILE *stream, const struct picture *picture, const char *id_suffix)
{
    size_t columns = picture->column_count, parts = MIN(columns, PLOT_WIDTH);
    fprintf(stream, "<path id=\"live%s\" class=\"live\" d=\"M0 %d", id_suffix, PLOT_HEIGHT);
    for (size_t part = 0, column = 0; part < parts; part++) {
        uint64_t live = 0;
        for (; column < (part + 1) * columns / parts; column++)
            live = MAX(live, picture->live[column]);
        fprintf(stream, "V%.1fH%.1f", plot_y(picture, live), plot_x(picture, column));
    }
    fputs("\"/>\n", stream);
}
