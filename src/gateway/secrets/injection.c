#include "gateway/secrets/encode.h"
#include "gateway/secrets/exchange.h"
#include "gateway/secrets/sign_in.h"
#include "gateway/secrets/sigv4.h"
#include "gateway/secrets/vault.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <strings.h>

static const struct {
    const char *option;
    const char *what;
} unsignable[] = {
    [SIGV4_STREAMING] = {"streaming", "an upload with signed chunks"},
    [SIGV4_PRESIGNED] = {"presigned", "a presigned URL"},
    [SIGV4_ASYMMETRIC] = {"sigv4a", "a SigV4A request"},
};

static void add_use(struct injection *injection, struct use use)
{
    use.values->holders++;
    swapper_add_all(&injection->scrubber, &use.values->swaps[SCRUB]);
    (void)array_add(injection->uses, injection->use_count, use);
}

static struct use *find_use(const struct injection *injection, const struct secrets *secrets,
                            const char *name)
{
    const struct entry *entry = entry_find(secrets->entries, name);
    for (size_t i = 0; entry && i < injection->use_count; i++)
        if (injection->uses[i].values == entry->values)
            return &injection->uses[i];
    return NULL;
}

/* AWS never receives a secret key, so one is never injected: it could only be stored or echoed. */
static void pair_aws_keys(struct injection *injection, const struct secrets *secrets)
{
    for_each_json (pair, secrets->aws_pairs) {
        struct use *id = find_use(injection, secrets, json_text(pair, "accessKeyIdVar"));
        struct use *key = find_use(injection, secrets, json_text(pair, "secretAccessKeyVar"));
        if (key)
            key->in_head = key->in_body = false;
        if (id) {
            id->aws_key_id = true;
            id->aws_key = key ? key->values->pairs.items[0].real : NULL;
        }
    }
}

struct injection *injection_begin(struct secrets *secrets, const struct host *host, uint16_t port,
                                  bool verified)
{
    /* Such a request is not scrubbed either: whoever answers it was never sent a secret, and could
     * learn one from which guesses are held back. */
    if ((!verified && !secrets->plain_text) || !secrets_cover(secrets, host, port))
        return NULL;
    struct injection *injection = xmalloc(sizeof *injection);
    *injection = (struct injection){.host = *host, .port = port};
    for (const struct entry *entry = secrets->entries; entry; entry = entry->next) {
        if (!entry_covers(entry, host, port))
            continue;
        if (entry->sign_in)
            (void)sign_in_read(entry->sign_in);
        if (!injection->sign_in)
            injection->sign_in = entry->sign_in;
        add_use(injection,
                (struct use){entry->values, .in_head = true, .in_body = entry->how.in_body});
        if (entry->scrubbed)
            add_use(injection, (struct use){.values = entry->scrubbed});
    }
    injection->sigv4 = json_incref(secrets->sigv4);
    pair_aws_keys(injection, secrets);
    return injection;
}

void injection_free(struct injection *injection)
{
    if (!injection)
        return;
    if (injection->holds_sign_in)
        sign_in_end(injection->sign_in);
    buf_wipe(&injection->token_reply);
    swapper_free(&injection->body);
    swapper_free(&injection->scrubber);
    swapper_free(&injection->undecoded);
    for (size_t i = 0; i < injection->use_count; i++)
        values_release(injection->uses[i].values);
    free(injection->uses);
    json_decref(injection->sigv4);
    (void)inflateEnd(&injection->inflater);
    buf_wipe(&injection->unchecked);
    explicit_bzero(injection, sizeof *injection);
    free(injection);
}

bool swap_in_place(struct swapper *swapper, char **slot)
{
    struct cursor text = bytes_of_text(*slot);
    if (!swapper_finds(swapper, text))
        return false;
    struct buf swapped = {0};
    (void)buf_reserve(&swapped, text.left);
    (void)swapper_whole(swapper, text, &swapped);
    http_replace(slot, buf_take(&swapped));
    return true;
}

static void add_for_head(const struct injection *injection, enum spelling spelling,
                         struct swapper *swapper)
{
    for (size_t i = 0; i < injection->use_count; i++)
        if (injection->uses[i].in_head)
            swapper_add_all(swapper, &injection->uses[i].values->swaps[spelling]);
}

static bool inject_basic(struct injection *injection, struct swapper *plain, char **value)
{
    static const char scheme[] = "Basic ";
    if (strncasecmp(*value, scheme, strlen(scheme)) != 0)
        return false;
    const char *encoded = *value + strlen(scheme);
    encoded += strspn(encoded, " ");
    autobuf struct buf credentials = {0};
    autowipe struct buf real = {0};
    if (!decode_base64(&credentials, bytes_of_text(encoded)) ||
        swapper_whole(plain, bytes_of_buf(&credentials), &real) == 0)
        return false;
    struct buf field = {0};
    buf_add_text(&field, scheme);
    encode_base64(&field, bytes_of_buf(&real), BASE64_PADDED);
    /* The general forms leave the digits at a secret's edges, and skip a short secret. */
    scrubber_add(&injection->scrubber, bytes_of_text(field.data + strlen(scheme)),
                 bytes_of_text(encoded));
    http_replace(value, buf_take(&field));
    return true;
}

static int inject_fields(struct injection *injection, struct http_fields *fields, struct error *err)
{
    autoswapper struct swapper plain = {0};
    add_for_head(injection, INJECT_PLAIN, &plain);
    for (size_t i = 0; i < fields->count; i++) {
        struct http_field *field = &fields->items[i];
        /* A stand-in of digits in Content-Length must not change how the request is framed. */
        if (strcasecmp(field->name, "Content-Length") == 0)
            continue;
        bool injected = (strcasecmp(field->name, "Authorization") == 0 &&
                         inject_basic(injection, &plain, &field->value)) ||
                        swap_in_place(&plain, &field->value);
        field->sensitive |= injected;
        if (injected && !http_is_value(field->value, strlen(field->value))) {
            http_replace(&field->value, xstrdup(""));
            error_set(err, 0, "the secret for %s has a line break or a control character",
                      field->name);
            return fail_with_fix(err, "mask only the token, with extract");
        }
    }
    return 0;
}

static void inject_query(const struct injection *injection, struct http_request *request)
{
    const char *query = strchr(request->target, '?');
    if (!query)
        return;
    autoswapper struct swapper percent = {0};
    add_for_head(injection, INJECT_PERCENT, &percent);
    autowipe struct buf target = {0};
    buf_add(&target, request->target, (size_t)(query - request->target));
    if (swapper_whole(&percent, bytes_of_text(query), &target) > 0)
        http_replace(&request->target, buf_take(&target));
}

/* A compressed body is left alone: a stand-in cannot be seen in it. */
static enum request_plan plan_body(struct injection *injection, const struct http_request *request)
{
    if (!request->has_body || http_fields_get(&request->fields, "Content-Encoding"))
        return REQUEST_AS_IS;
    const char *type = http_fields_get(&request->fields, "Content-Type");
    enum spelling spelling = !type                                       ? INJECT_PLAIN
                             : strcasestr(type, "x-www-form-urlencoded") ? INJECT_PERCENT
                             : strcasestr(type, "json")                  ? INJECT_JSON
                                                                         : INJECT_PLAIN;
    for (size_t i = 0; i < injection->use_count; i++)
        if (injection->uses[i].in_body)
            swapper_add_all(&injection->body, &injection->uses[i].values->swaps[spelling]);
    if (injection->body.count == 0)
        return REQUEST_AS_IS;
    return swapper_keeps_length(&injection->body) ? REQUEST_FILTERED : REQUEST_RESIZED;
}

static enum request_plan plan_unsignable(const struct injection *injection, enum sigv4_kind kind,
                                         struct error *err)
{
    const char *choice = json_text(injection->sigv4, unsignable[kind].option);
    if (choice && streq(choice, "passthrough"))
        return REQUEST_AS_IS;
    error_set(err, 0, "%s made with the stand-in AWS key cannot be signed again",
              unsignable[kind].what);
    return fail_with_fix(err, "set credentials.sigv4.%s to \"passthrough\" to send it as it is",
                         unsignable[kind].option);
}

enum request_plan injection_request(struct injection *injection, struct http_request *request,
                                    struct error *err)
{
    /* The answer to TRACE is the request itself. */
    if (strcasecmp(request->method, "TRACE") == 0)
        return fail(err, "TRACE is not sent to a host that has secrets");
    scrub_negotiate(injection, &request->fields);
    for (size_t i = 0; i < injection->use_count && !injection->signing_key; i++) {
        const struct use *use = &injection->uses[i];
        enum sigv4_kind kind = use->aws_key_id
                                   ? sigv4_classify(request, use->values->pairs.items[0].stand_in)
                                   : SIGV4_NONE;
        if (kind == SIGV4_NONE)
            continue;
        if (kind != SIGV4_HEADER)
            return plan_unsignable(injection, kind, err);
        if (!use->aws_key) {
            error_set(err, 0, "the AWS key ID is masked for this host, but its secret key is not");
            return fail_with_fix(err, "mask both, with the same hosts");
        }
        injection->signing_key = use->aws_key;
    }
    if (inject_fields(injection, &request->fields, err) < 0)
        return REQUEST_REFUSED;
    inject_query(injection, request);
    if (injection->sign_in &&
        sign_in_is_token_request(injection->sign_in, &injection->host, injection->port, request))
        return REQUEST_FOR_TOKENS;
    if (!injection->signing_key)
        return plan_body(injection, request);
    if (!sigv4_needs_body(request))
        return injection_sign(injection, request, cursor_over("", 0), err) < 0 ? REQUEST_REFUSED
                                                                               : REQUEST_AS_IS;
    if (http_content_length(&request->fields) > INJECTION_MOST_HELD)
        return fail(err, "an AWS request whose body is signed can have at most %d MiB",
                    INJECTION_MOST_HELD >> 20);
    return REQUEST_HELD;
}

void injection_body(struct injection *injection, struct cursor bytes, bool last, struct buf *out)
{
    (void)swapper_feed(&injection->body, bytes, last, out);
}

int injection_sign(struct injection *injection, struct http_request *request, struct cursor body,
                   struct error *err)
{
    return sigv4_sign(request, injection->signing_key, body, err);
}

int injection_ask_for_tokens(struct injection *injection, struct http_request *request,
                             struct cursor body, struct buf *out, struct error *err)
{
    int result = sign_in_begin(injection->sign_in, request, body, out, err);
    if (result != 0)
        return result;
    injection->holds_sign_in = true;
    /* Another program may have renewed the tokens while this request waited. */
    add_use(injection, (struct use){.values = sign_in_read(injection->sign_in)->scrubbed});
    http_fields_set(&request->fields, "Accept-Encoding", "identity");
    http_set_content_length(&request->fields, (int64_t)out->len);
    return 0;
}
