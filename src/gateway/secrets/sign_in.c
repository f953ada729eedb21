#include "gateway/secrets/sign_in.h"

#include "gateway/secrets/encode.h"
#include "gateway/secrets/jwt.h"
#include "gateway/secrets/sign_in_file.h"
#include "lib/agents/agent_files.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

#define REFRESH_TOKEN "refresh_token"

enum {
    SIGNATURE_LENGTH = 43,
    MOST_STAND_INS = 16, /* for one token */
};

struct sign_in {
    struct secrets *secrets;
    struct entry *entry; /* its first host is the token server */
    json_t *how;
    json_t *tokens; /* those of its "members" that are tokens of a reply */
    int file;       /* see sign_in_file.h */
    bool read_only; /* a rule denies writing the file */
    json_t *real;   /* the file's content */
    json_t *issued; /* each token's stand-ins, by its name in a reply, oldest first */
};

static const char *real_token(const struct sign_in *sign_in, const json_t *member)
{
    const char *token = json_string_value(json_at(sign_in->real, json_text(member, "at")));
    return token && *token ? token : NULL;
}

static bool was_issued(const json_t *stand_ins, const char *text)
{
    for_each_json (stand_in, stand_ins)
        if (streq(json_string_value(stand_in), text))
            return true;
    return false;
}

/* An agent reads its account and the expiry from a JWT, so that loses only its signature. Every
 * run of a workspace derives the same stand-in, as they share the agent's copy. */
static char *issue_stand_in(struct sign_in *sign_in, const json_t *member, const char *real)
{
    struct mint mint = mint_for(sign_in->secrets->seed, json_text(member, "at"));
    autojson json_t *claims = jwt_claims(bytes_of_text(real));
    struct buf token = {0};
    if (claims) {
        buf_add(&token, real, (size_t)(strrchr(real, '.') - real) + 1);
        mint_signature(&mint, SIGNATURE_LENGTH, &token);
    }
    char *text = claims ? buf_take(&token) : mint_stand_in(&mint, bytes_of_text(real));
    json_t *stand_ins = json_list(sign_in->issued, json_text(member, "from"));
    if (!was_issued(stand_ins, text))
        (void)json_array_append_new(stand_ins, json_string(text));
    if (json_array_size(stand_ins) > MOST_STAND_INS)
        (void)json_array_remove(stand_ins, 0);
    return text;
}

/* `content` is that of the user's file, or NULL. */
static void take_tokens(struct sign_in *sign_in, json_t *content)
{
    json_decref(sign_in->real);
    sign_in->real = json_incref(content);
    struct pairs injected = {0};
    struct pairs scrubbed = {0};
    for_each_json (member, sign_in->tokens) {
        const char *real = real_token(sign_in, member);
        const char *name = json_text(member, "from");
        if (!real)
            continue;
        free(issue_stand_in(sign_in, member, real));
        const json_t *stand_ins = json_object_get(sign_in->issued, name);
        for (size_t i = json_array_size(stand_ins); i-- > 0;)
            (void)pairs_add(streq(name, REFRESH_TOKEN) ? &scrubbed : &injected, bytes_of_text(real),
                            xstrdup(json_string_value(json_array_get(stand_ins, i))));
    }
    values_release(sign_in->entry->values);
    values_release(sign_in->entry->scrubbed);
    sign_in->entry->values = values_new(&injected);
    sign_in->entry->scrubbed = values_new(&scrubbed);
}

/* Makes a request of sign_in_file.h, and returns whether the answer was "busy". */
static bool ask(struct sign_in *sign_in, const char *action, json_t *reply)
{
    autojson json_t *request = json_pack("{ss sO?}", "do", action, "reply", reply);
    automsg struct msg msg = {0};
    autojson json_t *answer = NULL;
    if (msg_send_json(sign_in->file, MSG_SECRET, request) == 0 &&
        msg_receive(sign_in->file, &msg) > 0)
        answer = msg_json(&msg);
    buf_wipe(&msg.body);
    if (json_text(answer, "failure"))
        vault_warn(sign_in->secrets, json_text(sign_in->how, "name"),
                   "renewed for this run only, so sign in again outside: %s",
                   json_text(answer, "failure"));
    if (json_object_get(answer, "file") || !sign_in->entry->values)
        take_tokens(sign_in, json_object_get(answer, "file"));
    return json_object_get(answer, "busy") != NULL;
}

int sign_in_open(struct secrets *secrets, const struct policy *policy, const json_t *agent,
                 json_t *how, struct error *err)
{
    autofree char *path = path_join(json_text(agent, "outer"), json_text(how, "name"));
    autofree char *real = real_path(path);
    if (!agent_may_read(policy, real))
        return 0;
    struct sign_in *sign_in = xmalloc(sizeof *sign_in);
    *sign_in = (struct sign_in){.secrets = secrets,
                                .entry = entry_add(&secrets->entries, KEY_AGENT, path),
                                .how = json_deep_copy(how),
                                .tokens = json_array(),
                                .file = sign_in_file_start(how, json_text(agent, "outer"), err),
                                .read_only = policy_covers(policy, KEY_DENY_WRITE, real),
                                .issued = json_object()};
    sign_in->entry->sign_in = sign_in;
    if (sign_in->file < 0 || entry_add_host(sign_in->entry, json_text(how, "tokenHost"), err) < 0)
        return -1;
    for_each_json (host, json_object_get(how, "injectHosts"))
        if (entry_add_host(sign_in->entry, json_string_value(host), err) < 0)
            return -1;
    for_each_json (member, json_object_get(sign_in->how, "members"))
        if (streq(json_text(member, "as"), "token") && json_text(member, "from"))
            (void)json_array_append(sign_in->tokens, member);
    (void)ask(sign_in, "read", NULL);
    return 0;
}

void sign_in_free(struct sign_in *sign_in)
{
    if (!sign_in)
        return;
    json_decref(sign_in->how);
    json_decref(sign_in->tokens);
    json_decref(sign_in->real);
    json_decref(sign_in->issued);
    close_fd(&sign_in->file);
    free(sign_in);
}

static void mask_token(struct sign_in *sign_in, const json_t *member, json_t *token)
{
    if (json_string_length(token) == 0)
        return;
    autofree char *stand_in = issue_stand_in(sign_in, member, json_string_value(token));
    (void)json_string_set(token, stand_in);
}

void sign_in_mask(struct sign_in *sign_in, const char *name, json_t *root, struct strv *places)
{
    if (!streq(name, json_text(sign_in->how, "name")))
        return;
    for_each_json (member, sign_in->tokens) {
        json_t *token = json_at(root, json_text(member, "at"));
        mask_token(sign_in, member, token);
        if (token)
            strv_add(places, json_text(member, "at"));
    }
}

const struct entry *sign_in_read(struct sign_in *sign_in)
{
    (void)ask(sign_in, "read", NULL);
    return sign_in->entry;
}

bool sign_in_is_token_request(const struct sign_in *sign_in, const struct host *host, uint16_t port,
                              const struct http_request *request)
{
    const char *path = json_text(sign_in->how, "tokenPath");
    return host_pattern_matches(&sign_in->entry->hosts[0], host, port) &&
           streq(request->method, "POST") && starts_with(request->target, path) &&
           strchr("?", request->target[strlen(path)]);
}

static json_t *parse_form(struct cursor body)
{
    autofree char *text = xstrndup((const char *)body.at, body.left);
    autostrv struct strv pairs = {0};
    strv_split(&pairs, text, "&");
    json_t *fields = json_object();
    for_each_string (pair, &pairs) {
        const char *equals = strchrnul(*pair, '=');
        autobuf struct buf name = {0};
        autobuf struct buf value = {0};
        decode_percent(&name, cursor_over(*pair, (size_t)(equals - *pair)), ' ');
        decode_percent(&value, bytes_of_text(equals + (*equals != '\0')), ' ');
        (void)json_object_set_new(fields, buf_text(&name), json_string(buf_text(&value)));
    }
    return fields;
}

static void write_fields(json_t *fields, bool as_form, struct buf *out)
{
    autofree char *text = as_form ? NULL : json_dumps(fields, JSON_COMPACT);
    buf_add_text(out, text ? text : "");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (as_form ? fields : NULL, name, value) {
        buf_add_text(out, out->len ? "&" : "");
        encode_percent(out, bytes_of_text(name), "");
        buf_add_char(out, '=');
        encode_percent(out, bytes_of_text(json_string_value(value)), "");
    }
}

/* With a second grant beside the stand-in, the reply could be another account's. */
static bool is_renewal(const struct sign_in *sign_in, const struct http_request *request,
                       json_t *fields)
{
    const char *name = NULL;
    json_t *value = NULL;
    size_t grants = 0;
    json_object_foreach (fields, name, value)
        grants += strcasestr(name, "token") || strcasestr(name, "grant") ||
                  name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")] != '\0';
    const char *type = json_text(fields, "grant_type");
    const char *token = json_text(fields, REFRESH_TOKEN);
    return grants == 2 && !strchr(request->target, '?') && type && streq(type, REFRESH_TOKEN) &&
           token && was_issued(json_object_get(sign_in->issued, REFRESH_TOKEN), token);
}

static const char *refresh_token(const struct sign_in *sign_in)
{
    for_each_json (member, sign_in->tokens)
        if (streq(json_text(member, "from"), REFRESH_TOKEN))
            return real_token(sign_in, member);
    return NULL;
}

int sign_in_begin(struct sign_in *sign_in, const struct http_request *request, struct cursor body,
                  struct buf *out, struct error *err)
{
    if (sign_in->read_only)
        return fail(err, "the sign-in cannot be renewed, since a rule denies writing %s",
                    sign_in->entry->name);
    if (ask(sign_in, "lock", NULL))
        return 1;
    const char *type = http_fields_get(&request->fields, "Content-Type");
    bool as_form = type && strcasestr(type, "x-www-form-urlencoded");
    autojson json_t *fields =
        as_form ? parse_form(body) : json_loadb((const char *)body.at, body.left, 0, NULL);
    const char *real = refresh_token(sign_in);
    if (real && !is_renewal(sign_in, request, fields)) {
        sign_in_end(sign_in);
        return fail(err,
                    "you are signed in, and a sandbox cannot replace that; to sign in anew, do "
                    "it outside, which takes effect here too");
    }
    if (real) {
        (void)json_object_set_new(fields, REFRESH_TOKEN, json_string(real));
        write_fields(fields, as_form, out);
    } else {
        buf_add_bytes(out, body);
    }
    return 0;
}

int sign_in_take_reply(struct sign_in *sign_in, struct cursor reply, struct buf *out,
                       struct error *err)
{
    autojson json_t *root = json_loadb((const char *)reply.at, reply.left, 0, NULL);
    if (!json_text(root, "access_token"))
        return fail(err, "the token server's reply is not understood, so it was not passed on");
    (void)ask(sign_in, "store", root);
    for_each_json (member, sign_in->tokens)
        mask_token(sign_in, member, json_object_get(root, json_text(member, "from")));
    write_fields(root, false, out);
    return 0;
}

void sign_in_end(struct sign_in *sign_in)
{
    (void)ask(sign_in, "unlock", NULL);
}
