#include "client/ctl/report/page.h"

#include "client/ctl/report/escape.h"
#include "client/ctl/report/page_data.h"

#include <sodium.h>
#include <string.h>

/* The page's security policy allows only the script and the style that have these hashes. */
static void write_hash(FILE *stream, const unsigned char *text)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char encoded[2 * sizeof hash];
    crypto_hash_sha256(hash, text, strlen((const char *)text));
    sodium_bin2base64(encoded, sizeof encoded, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL);
    fprintf(stream, "sha256-%s", encoded);
}

static void write_kernels(FILE *stream, const char *kernels)
{
    if (!kernels)
        return;
    fputs(
        "\n<p class=\"notice fault\">Outputs may overwrite their inputs, which is safe only with ",
        stream);
    write_markup(stream, kernels, SIZE_MAX);
    fputs(". With others, such as CMSIS-NN, results can be wrong without any error.</p>", stream);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool write_page(FILE *stream, const struct album *album, const struct comparison *comparison)
{
    bool written = true;
    const char *rest = (const char *)page_template;
    for (const char *slot; (slot = strstr(rest, "{{")); rest = strstr(slot, "}}") + 2) {
        fwrite(rest, 1, (size_t)(slot - rest), stream);
        if (starts_with(slot, "{{name}}"))
            write_markup(stream, album->whole.name, SIZE_MAX);
        else if (starts_with(slot, "{{kernels}}"))
            write_kernels(stream, album->whole.kernels);
        else if (starts_with(slot, "{{data}}"))
            written = write_page_data(stream, album, comparison);
        else if (starts_with(slot, "{{style}}"))
            fputs((const char *)page_style, stream);
        else if (starts_with(slot, "{{script}}"))
            fputs((const char *)page_script, stream);
        else
            write_hash(stream, starts_with(slot, "{{style hash}}") ? page_style : page_script);
    }
    fputs(rest, stream);
    return written;
}
