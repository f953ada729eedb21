/* Checks a JSON value against a table, and gives it back in canonical form. */
#pragma once

#include "host/settings/source.h"

enum field_type {
    FIELD_ANY,
    FIELD_BOOL,
    FIELD_TEXT,     /* one of `choices`, if there are any */
    FIELD_INTEGER,  /* from `least` to `most` */
    FIELD_DURATION, /* becomes milliseconds, at least `least` */
    FIELD_FILE,     /* becomes an absolute path */
    FIELD_HOST,     /* a host pattern */
    FIELD_NAME,     /* of a variable */
    FIELD_COMMAND,  /* a string, or a list of them */
    FIELD_OBJECT,   /* with `members` */
};

struct field {
    const char *name;
    enum field_type type;
    bool list; /* a list of such values; one alone becomes a list */
    bool map;  /* an object of such values, under any names */
    bool required;
    bool non_empty; /* of a list */
    const char *choices;
    int64_t least;
    int64_t most;
    const struct field *members; /* ends in {0} */
};

/* `out` may be NULL, to check only. The caller owns *out. */
MUST_USE int field_read(const struct source *source, const char *place, const struct field *field,
                        json_t *value, json_t **out, struct error *err);
/* The same for an object with these members. */
MUST_USE int fields_read(const struct source *source, const char *place,
                         const struct field *members, json_t *value, json_t **out,
                         struct error *err);
/* The error for a value of the wrong JSON type. `wanted` is such as "a list". */
MUST_USE int fail_type(const struct source *source, const char *place, const char *wanted,
                       const json_t *value, struct error *err);
