#include "gateway/core/decider_reply.h"

#include "gateway/secrets/encode.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    MOST_NAMES = 190,
    MOST_FIELD_BYTES = 64 << 10,
    MOST_REASON = 1024,
    MOST_CREDENTIAL = 8192,
    MOST_BODY = 32 << 20,
    FIRST_REFUSAL = 400,
    LAST_REFUSAL = 599,
};

static const char *const framing_names[] = {
    "host", "content-length", "transfer-encoding", "connection",       "upgrade",
    "te",   "trailer",        "keep-alive",        "proxy-connection", NULL,
};
static const char *const credential_names[] = {
    "authorization", "proxy-authorization", "cookie", "x-api-key", NULL,
};

static bool is_editable_name(const char *name)
{
    return name && http_is_token(name, strlen(name)) &&
           !strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
           !text_match(name, http_names_alike, framing_names);
}

static bool is_value(const char *text)
{
    return text && http_is_value(text, strlen(text));
}

static bool is_valid_set(json_t *set)
{
    size_t count = 0;
    size_t bytes = 0;
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (set, name, values) {
        if (!is_editable_name(name) || text_match(name, http_names_alike, credential_names) ||
            !json_is_array(values))
            return false;
        count += json_array_size(values) > 0 ? json_array_size(values) : 1;
        bytes += strlen(name);
        for_each_json (item, values) {
            if (!is_value(json_string_value(item)))
                return false;
            bytes += json_string_length(item);
        }
    }
    return count > 0 && count <= MOST_NAMES && bytes <= MOST_FIELD_BYTES;
}

static bool is_valid_removal(const json_t *names)
{
    for_each_json (item, names)
        if (!is_editable_name(json_string_value(item)))
            return false;
    return json_array_size(names) > 0 && json_array_size(names) <= MOST_NAMES;
}

static bool is_valid_credential(const char *class, const char *credential)
{
    if (!class || !credential)
        return !class && !credential;
    size_t len = 0;
    while (credential[len] > ' ' && credential[len] <= '~')
        len++;
    return *class && len > 0 && len <= MOST_CREDENTIAL && !credential[len];
}

/* `rest` has what is left of the frame without the fields that every verdict has. */
static bool parse_action(const char *action, json_t *rest, struct decider_reply *reply)
{
    if (streq(action, "allow")) {
        reply->action = DECIDER_REPLY_ALLOW;
        return json_unpack(rest, "{s?o, s?o, s?s, s?s !}", "setHeaders", &reply->set,
                           "removeHeaders", &reply->remove, "cred", &reply->credential_class,
                           "credential", &reply->credential) == 0 &&
               (!reply->set || is_valid_set(reply->set)) &&
               (!reply->remove || is_valid_removal(reply->remove)) &&
               is_valid_credential(reply->credential_class, reply->credential);
    }
    if (streq(action, "deny")) {
        reply->action = DECIDER_REPLY_DENY;
        const char **reason = &reply->reason;
        return json_unpack(rest, "{s:I, s?s !}", "status", &reply->status, "reason", reason) == 0 &&
               reply->status >= FIRST_REFUSAL && reply->status <= LAST_REFUSAL &&
               (!*reason || (**reason && strlen(*reason) <= MOST_REASON && is_value(*reason)));
    }
    reply->action = DECIDER_REPLY_NEED_BODY;
    return streq(action, "need_body") && json_unpack(rest, "{s:I !}", "max", &reply->most) == 0 &&
           reply->most > 0 && reply->most <= MOST_BODY;
}

bool decider_reply_parse(struct cursor frame, struct decider_reply *reply)
{
    *reply = (struct decider_reply){
        .frame = json_loadb((const char *)frame.at, frame.left, JSON_REJECT_DUPLICATES, NULL)};
    const char *type = NULL;
    const char *action = NULL;
    if (json_unpack(reply->frame, "{s:s, s:I, s:s}", "t", &type, "id", &reply->id, "action",
                    &action) != 0 ||
        !streq(type, "verdict") || reply->id < 1)
        return false;
    autojson json_t *rest = json_copy(reply->frame);
    return json_object_del(rest, "t") == 0 && json_object_del(rest, "id") == 0 &&
           json_object_del(rest, "action") == 0 && parse_action(action, rest, reply);
}

/* git's transport at GitHub takes a token only as a password. */
static void place_credential(const struct decider_reply *reply, const struct host *host,
                             struct http_fields *fields)
{
    for (const char *const *name = credential_names; *name; name++)
        http_fields_remove_alike(fields, *name);
    autowipe struct buf value = {0};
    if (streq(reply->credential_class, "github") && streq(host->text, "github.com")) {
        autowipe struct buf login = {0};
        buf_printf(&login, "x-access-token:%s", reply->credential);
        buf_add_text(&value, "Basic ");
        encode_base64(&value, bytes_of_buf(&login), BASE64_PADDED);
    } else {
        buf_printf(&value, "Bearer %s", reply->credential);
    }
    http_fields_add(fields, "Authorization", value.data);
}

void decider_reply_apply(const struct decider_reply *reply, const struct host *host,
                         struct http_fields *fields)
{
    for_each_json (item, reply->remove)
        http_fields_remove_alike(fields, json_string_value(item));
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (reply->set, name, values)
        http_fields_remove_alike(fields, name);
    json_object_foreach (reply->set, name, values)
        for_each_json (item, values)
            http_fields_add(fields, name, json_string_value(item));
    if (reply->credential)
        place_credential(reply, host, fields);
}
