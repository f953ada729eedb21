/* TOML, YAML, XML and Unicode's normal forms, through toml++, libyaml, Expat and utf8proc. They are
 * in a module that bawn loads only when it needs one, so that no other start pays for them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PARSERS_MODULE "libexec/bawn/bawn-parsers.so"
#define PARSER_ENTRY __attribute__((visibility("default")))

enum {
    PARSER_MOST_DEPTH = 64,
};

/* Returns the document as JSON text, or NULL with "LINE:COLUMN: what is wrong" in *problem.
 * The caller frees both. */
PARSER_ENTRY char *bawn_toml_to_json(const char *text, size_t len, char **problem);

/* The text with its accents composed or decomposed, or NULL if it is no UTF-8. The caller frees it.
 */
PARSER_ENTRY char *bawn_normalize(const char *text, bool composed);

struct value_filter {
    /* Returns the value to write in place of `value`, which the caller frees, or NULL to leave the
     * setting out. `section` is the name of what holds the setting. A name is itself offered as a
     * value, with "" for the other two, and its setting is left out unless it comes back. */
    char *(*keep)(struct value_filter *filter, const char *section, const char *name,
                  const char *value);
};

/* Each writes the document again with what the filter keeps, and without comments. It returns NULL
 * if the text is not valid. The caller frees the result. */
typedef char *document_filter(const char *text, size_t len, struct value_filter *filter);
PARSER_ENTRY document_filter bawn_filter_toml;
PARSER_ENTRY document_filter bawn_filter_yaml;
PARSER_ENTRY document_filter bawn_filter_xml;

#ifdef __cplusplus
}
#endif
