#pragma once

#include <jansson.h>
#include <stdbool.h>

/* How one variable or file is masked. What is not set is NULL, 0 or false. */
struct secret_settings {
    json_t *document; /* owns what the rest points to */
    bool is_file;
    const char *extract;
    const char *on_no_match;
    bool decodes;         /* it holds JWTs */
    const json_t *claims; /* an array of the names to mask in those */
    bool masks_duplicates;
    const json_t *hosts; /* an array of patterns */
    bool in_body;
    /* Where the value comes from, if not from the variable or the file itself. */
    bool has_source;
    const char *source_file;
    const json_t *source_command; /* a shell line, or an array of arguments */
    json_int_t source_lifetime;
};

/* From a rule's detail, which it copies. Release `document`. */
struct secret_settings secret_settings_read(const json_t *detail);
/* Whether both take the same value and give the same stand-ins. */
bool secret_settings_mask_alike(const struct secret_settings *left,
                                const struct secret_settings *right);
