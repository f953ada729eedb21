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

static bool is_among(const char *name, const char *const *names)
{
    while (*names && !http_names_alike(name, *names))
        names++;
    return *names != NULL;
}

static bool is_editable_name(const char *name)
{
    return name && http_is_token(name, strlen(name)) &&
           !strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") && !is_among(name, framing_names);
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
        if (!is_editable_name(name) || is_among(name, credential_names) || !json_is_array(values))
            return false;
        count += json_array_size(values) > 0 ? json_array_size(values) : 1;
        bytes += strlen(name);
        for (size_t i = 0; i < json_array_size(values); i++) {
            if (!is_value(json_string_value(json_array_get(values, i))))
                return false;
            bytes += json_string_length(json_array_get(values, i));
        }
    }
    return count > 0 && count <= MOST_NAMES && bytes <= MOST_FIELD_BYTES;
}

static bool is_valid_removal(const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!is_editable_name(json_string_value(json_array_get(names, i))))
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
static bool parse_action(const char *action, json_t *rest, struct decider_reply *decider_reply)
{
    if (streq(action, "allow")) {
        decider_reply->action = DECIDER_REPLY_ALLOW;
        return json_unpack(rest, "{s?o, s?o, s?s, s?s !}", "setHeaders", &decider_reply->set,
                           "removeHeaders", &decider_reply->remove, "cred",
                           &decider_reply->credential_class, "credential",
                           &decider_reply->credential) == 0 &&
               (!decider_reply->set || is_valid_set(decider_reply->set)) &&
               (!decider_reply->remove || is_valid_removal(decider_reply->remove)) &&
               is_valid_credential(decider_reply->credential_class, decider_reply->credential);
    }
    if (streq(action, "deny")) {
        decider_reply->action = DECIDER_REPLY_DENY;
        const char **reason = &decider_reply->reason;
        return json_unpack(rest, "{s:I, s?s !}", "status", &decider_reply->status, "reason",
                           reason) == 0 &&
               decider_reply->status >= FIRST_REFUSAL && decider_reply->status <= LAST_REFUSAL &&
               (!*reason || (**reason && strlen(*reason) <= MOST_REASON && is_value(*reason)));
    }
    decider_reply->action = DECIDER_REPLY_NEED_BODY;
    return streq(action, "need_body") &&
           json_unpack(rest, "{s:I !}", "max", &decider_reply->most) == 0 &&
           decider_reply->most > 0 && decider_reply->most <= MOST_BODY;
}

bool decider_reply_parse(struct cursor frame, struct decider_reply *decider_reply)
{
    *decider_reply = (struct decider_reply){
        .frame = json_loadb((const char *)frame.at, frame.left, JSON_REJECT_DUPLICATES, NULL)};
    const char *type = NULL;
    const char *action = NULL;
    if (json_unpack(decider_reply->frame, "{s:s, s:I, s:s}", "t", &type, "id", &decider_reply->id,
                    "action", &action) != 0 ||
        !streq(type, "verdict") || decider_reply->id < 1)
        return false;
    autojson json_t *rest = json_copy(decider_reply->frame);
    return json_object_del(rest, "t") == 0 && json_object_del(rest, "id") == 0 &&
           json_object_del(rest, "action") == 0 && parse_action(action, rest, decider_reply);
}

/* git's transport at GitHub takes a token only as a password. */
static void place_credential(const struct decider_reply *decider_reply, const struct host *host,
                             struct http_fields *fields)
{
    for (const char *const *name = credential_names; *name; name++)
        http_fields_remove_alike(fields, *name);
    autowipe struct buf value = {0};
    if (streq(decider_reply->credential_class, "github") && streq(host->text, "github.com")) {
        autowipe struct buf login = {0};
        buf_printf(&login, "x-access-token:%s", decider_reply->credential);
        buf_add_text(&value, "Basic ");
        encode_base64(&value, bytes_of_buf(&login), BASE64_PADDED);
    } else {
        buf_printf(&value, "Bearer %s", decider_reply->credential);
    }
    http_fields_add(fields, "Authorization", value.data);
}

void decider_reply_apply(const struct decider_reply *decider_reply, const struct host *host,
                         struct http_fields *fields)
{
    for (size_t i = 0; i < json_array_size(decider_reply->remove); i++)
        http_fields_remove_alike(fields,
                                 json_string_value(json_array_get(decider_reply->remove, i)));
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (decider_reply->set, name, values)
        http_fields_remove_alike(fields, name);
    json_object_foreach (decider_reply->set, name, values)
        for (size_t i = 0; i < json_array_size(values); i++)
            http_fields_add(fields, name, json_string_value(json_array_get(values, i)));
    if (decider_reply->credential)
        place_credential(decider_reply, host, fields);
}

void decider_reply_free(struct decider_reply *decider_reply)
{
    json_decref(decider_reply->frame);
    *decider_reply = (struct decider_reply){0};
}
