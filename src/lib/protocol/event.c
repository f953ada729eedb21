#include "lib/protocol/event.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

static const char *const outcome_names[] = {
    [OUTCOME_DENY] = "deny",
    [OUTCOME_ALLOW] = "allow",
    [OUTCOME_REPORT] = "report",
    [OUTCOME_ASK] = "ask",
};

void event_set_text(json_t *object, const char *field, const char *text)
{
    if (text)
        (void)json_object_set_new(object, field, json_from_text(text));
}

const char *event_text(const json_t *event, const char *field)
{
    const char *text = json_text(event, field);
    return text ? text : "";
}

static json_t *rule_json(const struct rule *rule)
{
    json_t *object = json_object();
    autofree char *description = rule_describe(rule);
    event_set_text(object, "key", rule->origin.key);
    event_set_text(object, "value", rule->text);
    event_set_text(object, "file", rule->origin.file);
    event_set_text(object, "text", description);
    return object;
}

static json_t *event_with(const char *kind, const char *target, const char *outcome,
                          const char *reason)
{
    json_t *event = json_object();
    event_set_text(event, "kind", kind);
    event_set_text(event, "target", target);
    event_set_text(event, "outcome", outcome);
    event_set_text(event, "reason", reason);
    return event;
}

void event_add_remedy(json_t *event, enum key key, const char *value)
{
    if (key == KEY_NONE)
        return;
    (void)json_array_append_new(json_list(event, REMEDIES_FIELD),
                                json_pack("[io]", (int)key, json_from_text(value)));
}

json_t *event_verdict(const char *kind, const char *target, const struct verdict *verdict)
{
    json_t *event = event_with(kind, target, outcome_names[verdict->outcome], verdict->reason);
    if (verdict->rule)
        (void)json_object_set_new(event, "rule", rule_json(verdict->rule));
    if (!verdict_allows(verdict))
        event_add_remedy(event, verdict->remedy, target);
    event_set_text(event, "hint", verdict->hint);
    return event;
}

json_t *event_failure(const char *kind, const char *target, const char *reason)
{
    return event_with(kind, target, "fail", reason);
}

void event_send(int socket, json_t *event)
{
    /* A send fails only when the launcher is gone, and then the run is ending. */
    if (socket >= 0 && msg_send_json(socket, MSG_EVENT, event) < 0)
        errno = 0;
    json_decref(event);
}
