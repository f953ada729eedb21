/* Messages to the launcher. They are sent at once where the socket has room, so an event is on its
 * way before the client sees its effect, and are otherwise queued: the loop never waits. */
#pragma once

#include "gateway/core/state.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/msg.h"

void outbox_open(struct gateway *gateway, int control);
void outbox_send_bytes(struct gateway *gateway, enum msg_type type, const void *body, size_t len);
/* Sends `value` and releases it. Past MOST_QUEUED_BYTES, events are counted and dropped. */
void outbox_send(struct gateway *gateway, enum msg_type type, json_t *value);
/* Sends an event of lib/protocol/event.h and releases it. */
void outbox_event(struct gateway *gateway, json_t *event);
/* Sends event_verdict() of an allowed action, if the user wants those too. */
void outbox_allowed(struct gateway *gateway, const char *kind, const char *target,
                    const struct verdict *verdict);
void outbox_close(struct gateway *gateway);
