/* The head of a request or a response, whichever version of HTTP carried it. Zero-initialise one.
 * It owns its strings, which hold no NUL, CR or LF. Values are wiped when they are released,
 * because a head on its way out may hold a real secret.
 *
 * Fields that describe one connection (Connection, Transfer-Encoding, Upgrade and their kin) are
 * not in the list, nor is Host. Content-Length is, at most once and valid: whoever changes the
 * length of a body changes or removes that field. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    HTTP_HEAD_MAX = 64 * 1024, /* bytes in one head, or in one set of trailers */
    HTTP_FIELDS_MAX = 256,
};

struct http_field {
    char *name; /* as it was spelled; every look-up ignores case */
    char *value;
    bool sensitive; /* HTTP/2 must keep it out of its compression tables */
};

struct http_fields {
    struct http_field *items;
    size_t count;
};

struct http_request {
    char *method;
    char *authority;  /* Host or :authority as it was spelled; NULL when there was none */
    char *host_field; /* a Host that came beside a URL or an :authority, or NULL; never sent on */
    char *target;     /* "/path?query", or "*" */
    char *upgrade;    /* the protocols that the client offers to switch to, or NULL */
    struct http_fields fields;
    bool has_body;
};

struct http_response {
    int status;
    char *reason;  /* NULL when there was none */
    char *upgrade; /* with status 101: the protocol that follows */
    struct http_fields fields;
    bool has_body;
};

/* The first value of that name, or NULL. */
const char *http_fields_get(const struct http_fields *fields, const char *name);
size_t http_fields_count(const struct http_fields *fields, const char *name);
/* Whether a comma-separated value of that name has this element, ignoring case. */
bool http_fields_list_has(const struct http_fields *fields, const char *name, const char *element);
/* These copy their arguments. Text that no parser has checked must first pass http_is_token()
 * for a name and http_is_value() for a value. */
void http_fields_add(struct http_fields *fields, const char *name, const char *value);
void http_fields_add_bytes(struct http_fields *fields, const void *name, size_t name_len,
                           const void *value, size_t value_len);
/* Leaves one field of that name, where the first one was. */
void http_fields_set(struct http_fields *fields, const char *name, const char *value);
void http_fields_remove(struct http_fields *fields, const char *name);
/* Removes every field for which http_names_alike() holds. */
void http_fields_remove_alike(struct http_fields *fields, const char *name);
void http_fields_remove_at(struct http_fields *fields, size_t index);
/* Removes the fields that describe one connection, and those that Connection names. */
void http_fields_drop_hops(struct http_fields *fields);
/* The same, but "TE: trailers" stays, which gRPC needs from end to end. */
void http_request_drop_hops(struct http_request *request);
/* Whether Connection has other options than "close" and the fields that are always removed. */
bool http_fields_name_more_hops(const struct http_fields *fields);
/* Removes the hops, and the fields that would frame or route a message if merged into its head. */
void http_trailers_drop_forbidden(struct http_fields *trailers);
/* Moves the fields out. */
struct http_fields http_fields_take(struct http_fields *fields);
void http_fields_free(struct http_fields *fields);

/* Counts one hop in the Max-Forwards of a TRACE or OPTIONS. False if it may go no further. */
MUST_USE bool http_request_count_hop(struct http_request *request);

/* Wipes and frees *slot (a value, a target or a reason) and stores `text`, which it takes. */
void http_replace(char **slot, char *text);

/* Content-Length, or -1 when there is none. */
int64_t http_content_length(const struct http_fields *fields);
/* -1 removes the field. */
void http_set_content_length(struct http_fields *fields, int64_t length);

/* Whether two field names differ only in case and in "-", "_" and ".", which CGI does not tell
 * apart. */
bool http_names_alike(const char *left, const char *right);
bool http_is_blank(uint8_t byte);
/* Without the blanks at either end. */
struct cursor http_trimmed(struct cursor text);
bool http_is_token(const void *text, size_t len);
/* No control character but tab. */
bool http_is_value(const void *text, size_t len);
/* Not empty, and no control character or space. */
bool http_is_target(const void *text, size_t len);
/* Whether a response with this status, to this method, can have a body. */
bool http_status_has_body(int status, const char *method);
/* Whether a comma-separated list has this element, ignoring case. */
bool http_list_has(const char *list, const char *element);
/* The usual phrase for a status, or "". */
const char *http_status_phrase(int status);

/* Each leaves the head zeroed. */
void http_request_free(struct http_request *request);
void http_response_free(struct http_response *response);
