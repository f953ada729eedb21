/* A verdict from the decider of `srt proxy`, read strictly and applied to a request. No I/O. */
#pragma once

#include "base/cursor.h"
#include "http/message.h"
#include "policy/host.h"

#include <jansson.h>

enum ruling_action {
    RULING_ALLOW,
    RULING_DENY,
    RULING_NEED_BODY,
};

/* Its pointers lead into `frame`; those of absent fields are NULL. */
struct ruling {
    json_t *frame;
    json_int_t id;
    enum ruling_action action;
    json_t *set, *remove; /* allow: {name: [values]} and [names] */
    const char *credential_class, *credential;
    json_int_t status; /* deny */
    const char *reason;
    json_int_t most; /* need_body */
};

/* Returns false for anything that the protocol does not allow. Free the ruling either way. */
MUST_USE bool ruling_parse(struct cursor frame, struct ruling *ruling);
/* Edits the fields of a request to `host` as an allow says. */
void ruling_apply(const struct ruling *ruling, const struct host *host, struct http_fields *fields);
void ruling_free(struct ruling *ruling);
