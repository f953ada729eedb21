/* A settings file as people save it, turned into a JSON tree. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/base/strv.h"

#include <jansson.h>

enum {
    DOCUMENT_MOST_BYTES = 4 << 20,
    DOCUMENT_MOST_DEPTH = 64,
    /* Counted by their punctuation before parsing: three bytes of text can cost 300 in a tree. */
    DOCUMENT_MOST_VALUES = 400000,
};

/* Zero-initialise it. */
struct document {
    struct buf text;              /* UTF-8; in JSON, comments and trailing commas are blanked */
    char digest[DIGEST_HEX_SIZE]; /* of the bytes as they were */
    bool is_toml;
    json_t *root;         /* an object */
    struct strv repeated; /* places of JSON keys that occur twice; the tree has the last */
};

enum document_need {
    DOCUMENT_NAMED,    /* the user named it: it must exist, and may be a pipe */
    DOCUMENT_OPTIONAL, /* a regular file, or nothing */
    DOCUMENT_MANAGED,  /* as OPTIONAL, and only root can change it */
};

/* Returns 1, 0 if there is no such file and none is needed, or -1. Errors name the file. */
MUST_USE int document_read(const char *path, enum document_need need, struct document *document,
                           struct error *err);
/* UTF-8 or UTF-16, with or without a byte-order mark. `name` is for errors and hints at TOML. */
MUST_USE int document_parse(const char *name, const void *bytes, size_t len,
                            struct document *document, struct error *err);
void document_free(struct document *document);

#define autodocument __attribute__((cleanup(document_free)))

/* The line of a place such as network.allowedDomains[2], or of its nearest ancestor; else 0. */
unsigned document_line(const struct document *document, const char *place);
/* Whether a key is one that people use for comments, such as _comment or $schema. */
bool is_comment_key(const char *key);

/* Sets an empty `out` to the text in UTF-8, without a byte-order mark. */
MUST_USE int document_decode(const void *content, size_t len, struct buf *out, struct error *err);
/* A function of lib/documents/parsers/parsers.h, by its name, or NULL. */
void *document_parser(const char *function, struct error *err);

/* Refuses text that would cost toml++ too much stack or memory. */
MUST_USE int toml_text_check(const char *name, const char *text, struct error *err);

/* Each fills document->root from document->text. */
MUST_USE int json_text_parse(const char *name, struct document *document, struct error *err);
MUST_USE int toml_text_parse(const char *name, struct document *document, struct error *err);
/* Adds an object as the TOML table `header`, which is "" for a whole document. */
void toml_text_write(json_t *table, const char *header, struct buf *out);
