/* The pictures of a report: one for each pool, or a single one if there are no pools. */
#pragma once

#include "client/ctl/report/explanation.h"
#include "client/ctl/report/op_list.h"
#include "client/ctl/report/picture.h"

struct album {
    struct picture whole; /* with pools it is not drawn, and holds their totals */
    struct picture *pictures;
    size_t count;
    uint64_t spill;
    uint64_t spill_bound; /* without a plan, MEMPLAN_NONE until the caller finds one */
    struct op_list ops;
    struct explanation *explanations; /* one for each picture; left to explain_album */
};

/*
 * Without a plan, it shows the input's own offsets and finds their faults. The album points into
 * both, and needs album_clear even after a failure.
 */
bool album_build(struct album *album, const struct input *input, const memplan_plan *plan);
void album_clear(struct album *album);
#define AUTO_ALBUM __attribute__((cleanup(album_clear))) struct album

static inline bool album_has_pools(const struct album *album)
{
    return album->pictures != &album->whole;
}
