/* Ids as parts of macro names. docs/header.md has the rules. */
#pragma once

#include "client/ctl/formats/input.h"

enum {
    MAX_STEM = 64
};

/* Takes NULL for --prefix, and then the output's name gives it. False, with a message. */
bool choose_prefix(const char *given, const char *path, char prefix[MAX_STEM + 1]);

/* One for each of a list of distinct ids. */
struct c_name {
    const char *id;
    bool has_checksum;
    uint32_t rank; /* among those that have the same stem and checksum */
};

struct c_spelling {
    char text[MAX_STEM + sizeof "_x01234567n4294967295"];
};

/* Makes the names distinct. Each starts with its id, and with a checksum if its stem is taken. */
bool settle_names(struct c_name *names, size_t count);
struct c_spelling spell_name(const struct c_name *name);
