#include "gateway/secrets/sigv4.h"

#include "gateway/secrets/digest.h"
#include "gateway/secrets/encode.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <strings.h>
#include <time.h>

static const char algorithm[] = "AWS4-HMAC-SHA256";
static const char hash_field[] = "x-amz-content-sha256";

enum {
    CREDENTIAL_ID,
    CREDENTIAL_DATE,
    CREDENTIAL_REGION,
    CREDENTIAL_SERVICE,
    CREDENTIAL_TERMINATOR,
    CREDENTIAL_PARTS,
};

/* The value of NAME= in an Authorization field, or "". The caller frees it. */
static char *parameter(const char *authorization, const char *name)
{
    autostrv struct strv words = {0};
    strv_split(&words, authorization, ", \t");
    for_each_string (word, &words)
        if (starts_with(*word, name))
            return xstrdup(*word + strlen(name));
    return xstrdup("");
}

/* Adds "NAME VALUE" for each parameter. A space sorts before every encoded character, so the order
 * of these strings is by name and then by value. */
static void add_query_parameters(const char *target, struct strv *parameters)
{
    autostrv struct strv raw = {0};
    const char *query = strchr(target, '?');
    strv_split(&raw, query ? query + 1 : "", "&");
    for_each_string (text, &raw) {
        size_t len = strcspn(*text, "=");
        autobuf struct buf name = {0};
        autobuf struct buf value = {0};
        decode_percent(&name, cursor_over(*text, len), ' ');
        decode_percent(&value, bytes_of_text(*text + len + ((*text)[len] == '=')), ' ');
        struct buf encoded = {0};
        encode_percent(&encoded, bytes_of_buf(&name), "");
        buf_add_char(&encoded, ' ');
        encode_percent(&encoded, bytes_of_buf(&value), "");
        strv_add_owned(parameters, buf_take(&encoded));
    }
}

static bool is_presigned(const char *target, const char *key_id)
{
    if (!strstr(target, key_id))
        return false;
    autostrv struct strv parameters = {0};
    autofree char *wanted = xasprintf("X-Amz-Credential %s%%2F", key_id);
    add_query_parameters(target, &parameters);
    for_each_string (text, &parameters)
        if (starts_with(*text, wanted))
            return true;
    return false;
}

enum sigv4_kind sigv4_classify(const struct http_request *request, const char *key_id)
{
    if (is_presigned(request->target, key_id))
        return SIGV4_PRESIGNED;
    const char *authorization = http_fields_get(&request->fields, "Authorization");
    if (!authorization || !starts_with(authorization, "AWS4-"))
        return SIGV4_NONE;
    autofree char *credential = parameter(authorization, "Credential=");
    if (!starts_with(credential, key_id) || credential[strlen(key_id)] != '/')
        return SIGV4_NONE;
    if (!starts_with(authorization, algorithm))
        return SIGV4_ASYMMETRIC;
    /* STREAMING-UNSIGNED-PAYLOAD-TRAILER has no signatures in the body, so it can be signed. */
    const char *hash = http_fields_get(&request->fields, hash_field);
    return hash && starts_with(hash, "STREAMING-AWS4-") ? SIGV4_STREAMING : SIGV4_HEADER;
}

bool sigv4_needs_body(const struct http_request *request)
{
    return request->has_body && !http_fields_get(&request->fields, hash_field);
}

static void add_path(struct buf *out, const char *target, const char *service)
{
    autofree char *path = xstrndup(target, strcspn(target, "?"));
    /* These sign the path as it is sent. The others normalise it and encode it once more. */
    if (streq_any(service, "s3", "s3-outposts", "s3-object-lambda", "s3express")) {
        buf_add_text(out, path);
        return;
    }
    bool directory = ends_with(path, "/");
    autofree char *clean = xasprintf("/%s", path);
    path_clean(clean);
    encode_percent(out, bytes_of_text(clean), "/");
    if (directory && !streq(clean, "/"))
        buf_add_char(out, '/');
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void add_query(struct buf *out, const char *target)
{
    autostrv struct strv parameters = {0};
    add_query_parameters(target, &parameters);
    if (parameters.count > 0)
        qsort(parameters.items, parameters.count, sizeof *parameters.items, compare_texts);
    for_each_string (text, &parameters)
        *strchr(*text, ' ') = '=';
    text_join(out, &parameters, "&");
}

static void add_trimmed(struct buf *out, const char *value)
{
    static const char blank[] = " \t";
    for (value += strspn(value, blank); *value;) {
        size_t len = strcspn(value, blank);
        buf_add(out, value, len);
        value += len + strspn(value + len, blank);
        if (*value)
            buf_add_char(out, ' ');
    }
}

/* A field that the upstream will not get, such as Connection or Expect, can no longer be signed. */
static bool add_field(struct buf *out, const struct http_request *request, const char *name)
{
    if (streq(name, "host")) {
        buf_printf(out, "host:%s\n", request->authority);
        return true;
    }
    size_t found = 0;
    for (size_t i = 0; i < request->fields.count && !streq(name, "expect"); i++) {
        if (strcasecmp(request->fields.items[i].name, name) != 0)
            continue;
        buf_printf(out, "%s%c", found ? "" : name, found ? ',' : ':');
        add_trimmed(out, request->fields.items[i].value);
        found++;
    }
    if (found)
        buf_add_char(out, '\n');
    return found > 0;
}

static void add_hex(struct buf *out, const uint8_t hash[SHA256_BYTES])
{
    for (size_t i = 0; i < SHA256_BYTES; i++)
        buf_printf(out, "%02x", hash[i]);
}

static void add_hash(struct buf *out, struct cursor bytes)
{
    uint8_t hash[SHA256_BYTES];
    digest_sha256(bytes, hash);
    add_hex(out, hash);
}

/* Appends the hash of the canonical request to `out`, and the signed names to `names`. */
static void add_request_hash(struct buf *out, const struct http_request *request,
                             const char *service, struct cursor body, struct buf *names)
{
    autofree char *asked =
        parameter(http_fields_get(&request->fields, "Authorization"), "SignedHeaders=");
    autostrv struct strv wanted = {0};
    strv_split(&wanted, asked, ";");
    strv_add(&wanted, "host");
    strv_sort_unique(&wanted);
    autowipe struct buf canonical = {0};
    buf_printf(&canonical, "%s\n", request->method);
    add_path(&canonical, request->target, service);
    buf_add_char(&canonical, '\n');
    add_query(&canonical, request->target);
    buf_add_char(&canonical, '\n');
    for_each_string (name, &wanted)
        if (add_field(&canonical, request, *name))
            buf_printf(names, "%s%s", names->len ? ";" : "", *name);
    buf_printf(&canonical, "\n%s\n", buf_text(names));
    const char *hash = http_fields_get(&request->fields, hash_field);
    if (hash)
        buf_add_text(&canonical, hash);
    else
        add_hash(&canonical, body);
    add_hash(out, bytes_of_buf(&canonical));
}

static bool add_time(struct buf *out, const struct http_fields *fields)
{
    const char *date = http_fields_get(fields, "X-Amz-Date");
    if (!date)
        date = http_fields_get(fields, "Date");
    struct tm parts = {0};
    char text[64];
    if (date && strptime(date, "%a, %d %b %Y %H:%M:%S", &parts) &&
        strftime(text, sizeof text, "%Y%m%dT%H%M%SZ", &parts) > 0)
        date = text;
    if (date)
        buf_add_text(out, date);
    return date != NULL;
}

static void add_signature(struct buf *out, const struct secret *key, const struct strv *credential,
                          struct cursor text)
{
    autowipe struct buf first = {0};
    buf_add_text(&first, "AWS4");
    buf_add_bytes(&first, secret_reveal(key));
    uint8_t mac[SHA256_BYTES];
    struct cursor derived = bytes_of_buf(&first);
    for (size_t i = CREDENTIAL_DATE; i < CREDENTIAL_PARTS; i++) {
        digest_hmac(derived, bytes_of_text(credential->items[i]), mac);
        derived = cursor_over(mac, sizeof mac);
    }
    digest_hmac(derived, text, mac);
    add_hex(out, mac);
}

int sigv4_sign(struct http_request *request, const struct secret *key, struct cursor body,
               struct error *err)
{
    if (http_fields_count(&request->fields, "Authorization") != 1 || !request->authority)
        return fail(err, "an AWS request needs one Authorization and one Host");
    autofree char *text =
        parameter(http_fields_get(&request->fields, "Authorization"), "Credential=");
    autostrv struct strv credential = {0};
    strv_split(&credential, text, "/");
    if (credential.count != CREDENTIAL_PARTS ||
        !streq(credential.items[CREDENTIAL_TERMINATOR], "aws4_request"))
        return fail(err, "the AWS credential is not KEY/DATE/REGION/SERVICE/aws4_request");
    autobuf struct buf to_sign = {0};
    buf_printf(&to_sign, "%s\n", algorithm);
    if (!add_time(&to_sign, &request->fields))
        return fail(err, "the AWS request has neither X-Amz-Date nor Date");
    buf_printf(&to_sign, "\n%s\n", text + strcspn(text, "/") + 1);
    autobuf struct buf names = {0};
    add_request_hash(&to_sign, request, credential.items[CREDENTIAL_SERVICE], body, &names);
    autowipe struct buf field = {0};
    buf_printf(&field, "%s Credential=%s, SignedHeaders=%s, Signature=", algorithm, text,
               buf_text(&names));
    add_signature(&field, key, &credential, bytes_of_buf(&to_sign));
    http_fields_set(&request->fields, "Authorization", field.data);
    return 0;
}
