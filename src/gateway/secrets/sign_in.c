#include "gateway/secrets/sign_in.h"

#include "gateway/secrets/encode.h"
#include "gateway/secrets/jwt.h"
#include "gateway/secrets/sign_in_file.h"
#include "lib/agents/agent_files.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define REFRESH_TOKEN "refresh_token"

enum {
    SIGNATURE_LENGTH = 43,
    MOST_STAND_INS = 16, /* for one token */
};

struct sign_in {
    struct sign_in *next;
    struct secrets *secrets;
    json_t *how;
    struct entry hosts;
    struct entry token_host;
    int file;       /* see sign_in_file.h */
    bool read_only; /* a rule denies writing the file */
    json_t *real;   /* the file's content */
    json_t *issued; /* each token's stand-ins, by its name in a reply, oldest first */
    struct values *injected;
    struct values *scrubbed;
};

#define for_each_token(member, sign_in)                                                            \
    for (size_t at_ = 0;                                                                           \
         ((member) = json_array_get(json_object_get((sign_in)->how, "members"), at_)); at_++)      \
        if (streq(json_text(member, "as"), "token") && json_text(member, "from"))

static const char *real_token(const struct sign_in *sign_in, const json_t *member)
{
    const char *token = json_string_value(json_at(sign_in->real, json_text(member, "at")));
    return token && *token ? token : NULL;
}

static bool was_issued(const json_t *stand_ins, const char *text)
{
    for (size_t i = 0; i < json_array_size(stand_ins); i++) {
        if (streq(json_string_value(json_array_get(stand_ins, i)), text))
            return true;
    }
    return false;
}

/* An agent reads its account and the expiry from a JWT, so that loses only its signature. Every
 * run of a workspace derives the same stand-in, as they share the agent's copy. */
static json_t *stand_in_for(struct sign_in *sign_in, const json_t *member, const char *real)
{
    const char *name = json_text(member, "from");
    struct mint mint = mint_for(sign_in->secrets->seed, json_text(member, "at"));
    autojson json_t *claims = jwt_claims(bytes_of_text(real));
    autofree char *text = claims ? NULL : mint_stand_in(&mint, bytes_of_text(real));
    if (claims) {
        struct buf token = {0};
        buf_add(&token, real, (size_t)(strrchr(real, '.') - real) + 1);
        mint_text(&mint, SIGNATURE_LENGTH - 1, &token);
        buf_add_char(&token, 'A'); /* strict decoders want the spare bits zero */
        text = buf_take(&token);
    }
    json_t *stand_ins = json_list(sign_in->issued, name);
    if (!was_issued(stand_ins, text))
        (void)json_array_append_new(stand_ins, json_string(text));
    if (json_array_size(stand_ins) > MOST_STAND_INS)
        (void)json_array_remove(stand_ins, 0);
    return json_string(text);
}

/* Takes the answer, and returns whether it was "busy". */
static bool take_answer(struct sign_in *sign_in, json_t *answer)
{
    autojson json_t *owned = answer;
    if (json_text(owned, "failure")) {
        autofree char *reason = xasprintf("renewed for this run only, so sign in again outside: %s",
                                          json_text(owned, "failure"));
        vault_warn(sign_in->secrets, sign_in_name(sign_in), reason);
    }
    if (!json_object_get(owned, "file") && sign_in->injected)
        return json_object_get(owned, "busy") != NULL;
    json_decref(sign_in->real);
    sign_in->real = json_incref(json_object_get(owned, "file"));
    struct pairs injected = {0};
    struct pairs scrubbed = {0};
    const json_t *member = NULL;
    for_each_token(member, sign_in)
    {
        const char *real = real_token(sign_in, member);
        const char *name = json_text(member, "from");
        autojson json_t *newest = real ? stand_in_for(sign_in, member, real) : NULL;
        const json_t *stand_ins = newest ? json_object_get(sign_in->issued, name) : NULL;
        for (size_t i = json_array_size(stand_ins); i-- > 0;)
            (void)pairs_add(streq(name, REFRESH_TOKEN) ? &scrubbed : &injected, bytes_of_text(real),
                            xstrdup(json_string_value(json_array_get(stand_ins, i))));
    }
    values_release(sign_in->injected);
    values_release(sign_in->scrubbed);
    sign_in->injected = values_new(&injected);
    sign_in->scrubbed = values_new(&scrubbed);
    return false;
}

static bool ask(struct sign_in *sign_in, const char *action, json_t *reply)
{
    return take_answer(sign_in, sign_in_file_ask(sign_in->file, json_pack("{ss sO?}", "do", action,
                                                                          "reply", reply)));
}

int sign_in_open(struct secrets *secrets, const struct policy *policy, const json_t *agent,
                 json_t *how, struct error *err)
{
    autofree char *path = path_join(json_text(agent, "outer"), json_text(how, "name"));
    autofree char *real = real_path(path);
    if (!agent_may_read(policy, real))
        return 0;
    struct sign_in *sign_in = xmalloc(sizeof *sign_in);
    *sign_in = (struct sign_in){.next = secrets->sign_ins,
                                .secrets = secrets,
                                .how = json_deep_copy(how),
                                .hosts.name = steal(path),
                                .token_host.name = xstrdup("the token server"),
                                .file = sign_in_file_start(how, json_text(agent, "outer"), err),
                                .read_only = policy_covers(policy, KEY_DENY_WRITE, real),
                                .issued = json_object()};
    secrets->sign_ins = sign_in;
    autojson json_t *token_host = json_pack("[O]", json_object_get(how, "tokenHost"));
    if (sign_in->file < 0 || entry_add_hosts(&sign_in->token_host, token_host, err) < 0 ||
        entry_add_hosts(&sign_in->hosts, token_host, err) < 0 ||
        entry_add_hosts(&sign_in->hosts, json_object_get(how, "injectHosts"), err) < 0)
        return -1;
    (void)ask(sign_in, "read", NULL);
    return 0;
}

void sign_ins_free(struct sign_in *first)
{
    while (first) {
        autofree struct sign_in *sign_in = first;
        first = sign_in->next;
        json_decref(sign_in->how);
        json_decref(sign_in->real);
        json_decref(sign_in->issued);
        entry_free(&sign_in->hosts);
        entry_free(&sign_in->token_host);
        close_fd(&sign_in->file);
        values_release(sign_in->injected);
        values_release(sign_in->scrubbed);
    }
}

struct sign_in *sign_in_next(const struct sign_in *sign_in)
{
    return sign_in->next;
}

const char *sign_in_name(const struct sign_in *sign_in)
{
    return json_text(sign_in->how, "name");
}

static void mask_token(struct sign_in *sign_in, const json_t *member, json_t *token)
{
    autojson json_t *stand_in = json_string_length(token) > 0
                                    ? stand_in_for(sign_in, member, json_string_value(token))
                                    : NULL;
    if (stand_in)
        (void)json_string_set(token, json_string_value(stand_in));
}

void sign_in_mask(struct sign_in *sign_in, json_t *root, struct strv *places)
{
    const json_t *member = NULL;
    for_each_token(member, sign_in)
    {
        json_t *token = json_at(root, json_text(member, "at"));
        mask_token(sign_in, member, token);
        if (token)
            strv_add(places, json_text(member, "at"));
    }
}

bool sign_in_covers(const struct sign_in *sign_in, const struct host *host, uint16_t port)
{
    return entry_covers(&sign_in->hosts, host, port);
}

void sign_in_values(struct sign_in *sign_in, struct values **injected, struct values **scrubbed)
{
    (void)ask(sign_in, "read", NULL);
    *injected = sign_in->injected;
    *scrubbed = sign_in->scrubbed;
}

bool sign_in_is_token_request(const struct sign_in *sign_in, const struct host *host, uint16_t port,
                              const struct http_request *request)
{
    const char *path = json_text(sign_in->how, "tokenPath");
    return entry_covers(&sign_in->token_host, host, port) && streq(request->method, "POST") &&
           starts_with(request->target, path) && strchr("?", request->target[strlen(path)]);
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
    const json_t *member = NULL;
    for_each_token(member, sign_in)
    {
        if (streq(json_text(member, "from"), REFRESH_TOKEN))
            return real_token(sign_in, member);
    }
    return NULL;
}

int sign_in_begin(struct sign_in *sign_in, const struct http_request *request, struct cursor body,
                  struct buf *out, struct error *err)
{
    if (sign_in->read_only)
        return fail(err, "the sign-in cannot be renewed, since a rule denies writing %s",
                    sign_in->hosts.name);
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
    const json_t *member = NULL;
    for_each_token(member, sign_in)
        mask_token(sign_in, member, json_object_get(root, json_text(member, "from")));
    write_fields(root, false, out);
    return 0;
}

void sign_in_end(struct sign_in *sign_in)
{
    (void)ask(sign_in, "unlock", NULL);
}
