/* A verdict from the decider of `srt proxy`, read strictly and applied to a request. No I/O. */
#pragma once

#include "gateway/http/message.h"
#include "lib/base/cursor.h"
#include "lib/policy/host.h"

#include <jansson.h>

enum decider_reply_action {
    DECIDER_REPLY_ALLOW,
    DECIDER_REPLY_DENY,
    DECIDER_REPLY_NEED_BODY,
};

/* Its pointers lead into `frame`; those of absent fields are NULL. */
struct decider_reply {
    json_t *frame;
    json_int_t id;
    enum decider_reply_action action;
    json_t *set, *remove; /* allow: {name: [values]} and [names] */
    const char *credential_class, *credential;
    json_int_t status; /* deny */
    const char *reason;
    json_int_t most; /* need_body */
};

/* Returns false for anything that the protocol does not allow. Release `frame` either way. */
MUST_USE bool decider_reply_parse(struct cursor frame, struct decider_reply *reply);
/* Edits the fields of a request to `host` as an allow says. */
void decider_reply_apply(const struct decider_reply *reply, const struct host *host,
                         struct http_fields *fields);
