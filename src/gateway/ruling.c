#include "gateway/ruling.h"

#include "base/mem.h"
#include "base/text.h"
#include "secrets/encode.h"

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
static bool parse_action(const char *action, json_t *rest, struct ruling *ruling)
{
    if (streq(action, "allow")) {
        ruling->action = RULING_ALLOW;
        return json_unpack(rest, "{s?o, s?o, s?s, s?s !}", "setHeaders", &ruling->set,
                           "removeHeaders", &ruling->remove, "cred", &ruling->credential_class,
                           "credential", &ruling->credential) == 0 &&
               (!ruling->set || is_valid_set(ruling->set)) &&
               (!ruling->remove || is_valid_removal(ruling->remove)) &&
               is_valid_credential(ruling->credential_class, ruling->credential);
    }
    if (streq(action, "deny")) {
        ruling->action = RULING_DENY;
        const char **reason = &ruling->reason;
        return json_unpack(rest, "{s:I, s?s !}", "status", &ruling->status, "reason", reason) ==
                   0 &&
               ruling->status >= FIRST_REFUSAL && ruling->status <= LAST_REFUSAL &&
               (!*reason || (**reason && strlen(*reason) <= MOST_REASON && is_value(*reason)));
    }
    ruling->action = RULING_NEED_BODY;
    return streq(action, "need_body") && json_unpack(rest, "{s:I !}", "max", &ruling->most) == 0 &&
           ruling->most > 0 && ruling->most <= MOST_BODY;
}

bool ruling_parse(struct cursor frame, struct ruling *ruling)
{
    *ruling = (struct ruling){
        .frame = json_loadb((const char *)frame.at, frame.left, JSON_REJECT_DUPLICATES, NULL)};
    const char *type = NULL;
    const char *action = NULL;
    if (json_unpack(ruling->frame, "{s:s, s:I, s:s}", "t", &type, "id", &ruling->id, "action",
                    &action) != 0 ||
        !streq(type, "verdict") || ruling->id < 1)
        return false;
    autojson json_t *rest = json_copy(ruling->frame);
    return json_object_del(rest, "t") == 0 && json_object_del(rest, "id") == 0 &&
           json_object_del(rest, "action") == 0 && parse_action(action, rest, ruling);
}

/* git's transport at GitHub takes a token only as a password. */
static void place_credential(const struct ruling *ruling, const struct host *host,
                             struct http_fields *fields)
{
    for (const char *const *name = credential_names; *name; name++)
        http_fields_remove_alike(fields, *name);
    autowipe struct buf value = {0};
    if (streq(ruling->credential_class, "github") && streq(host->text, "github.com")) {
        autowipe struct buf login = {0};
        buf_printf(&login, "x-access-token:%s", ruling->credential);
        buf_add_text(&value, "Basic ");
        encode_base64(&value, bytes_of_buf(&login), BASE64_PADDED);
    } else {
        buf_printf(&value, "Bearer %s", ruling->credential);
    }
    http_fields_add(fields, "Authorization", value.data);
}

void ruling_apply(const struct ruling *ruling, const struct host *host, struct http_fields *fields)
{
    for (size_t i = 0; i < json_array_size(ruling->remove); i++)
        http_fields_remove_alike(fields, json_string_value(json_array_get(ruling->remove, i)));
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (ruling->set, name, values)
        http_fields_remove_alike(fields, name);
    json_object_foreach (ruling->set, name, values)
        for (size_t i = 0; i < json_array_size(values); i++)
            http_fields_add(fields, name, json_string_value(json_array_get(values, i)));
    if (ruling->credential)
        place_credential(ruling, host, fields);
}

void ruling_free(struct ruling *ruling)
{
    json_decref(ruling->frame);
    *ruling = (struct ruling){0};
}
