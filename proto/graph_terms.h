/* The words of the graph format. The orders of both lists are part of the library's ABI. */
#pragma once

enum mp_kind {
    MP_TEMPORARY,
    MP_INPUT,
    MP_OUTPUT,
    MP_PERSISTENT,
    MP_EXTERNAL,
    MP_KINDS
};
static const char *const mp_kind_names[MP_KINDS] = {"temporary", "input", "output", "persistent",
                                                    "external"};

enum mp_order {
    MP_LISTED,
    MP_STREAMS,
    MP_ANY,
    MP_BEST,
    MP_ORDERS
};
static const char *const mp_order_names[MP_ORDERS] = {"listed", "streams", "any", "best"};
