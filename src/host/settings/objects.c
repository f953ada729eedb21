/* The settings whose values are objects. Each becomes a rule with the checked object as detail. */
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

static const struct field parent_proxy[] = {
    {"http", .type = FIELD_TEXT},
    {"https", .type = FIELD_TEXT},
    {"noProxy", .type = FIELD_TEXT},
    {0},
};

static const struct field mitm_proxy[] = {
    {"socketPath", FIELD_FILE, .required = true},
    {"domains", FIELD_HOST, .list = true, .required = true, .non_empty = true},
    {0},
};

static const struct field client_certificate[] = {
    {"hosts", FIELD_HOST, .list = true, .required = true, .non_empty = true},
    {"certPath", FIELD_FILE, .required = true},
    {"keyPath", FIELD_FILE, .required = true},
    {0},
};

static const struct field tls_terminate[] = {
    {"caCertPath", .type = FIELD_FILE},
    {"caKeyPath", .type = FIELD_FILE},
    {"excludeDomains", FIELD_HOST, .list = true},
    {"extraCaCertPaths", FIELD_FILE, .list = true},
    {"maxTunnels", FIELD_INTEGER, .least = 1, .most = 65536},
    {"handshakeTimeoutMs", FIELD_INTEGER, .least = 100, .most = 600000},
    {"clientCertificates", FIELD_OBJECT, .list = true, .members = client_certificate},
    {0},
};

static const struct field secret_source[] = {
    {"command", .type = FIELD_COMMAND},
    {"file", .type = FIELD_FILE},
    {"ttl", FIELD_DURATION, .least = 1000},
    {0},
};

/* clang-format off */
#define CREDENTIAL_FIELDS                                                                          \
    {"mode", FIELD_TEXT, .choices = "deny mask"},                                                  \
    {"extract", .type = FIELD_TEXT},                                                               \
    {"onExtractNoMatch", FIELD_TEXT, .choices = "warn deny error"},                                \
    {"decode", FIELD_TEXT, .choices = "jwt"},                                                      \
    {"maskClaims", FIELD_TEXT, .list = true, .non_empty = true},                                   \
    {"injectHosts", FIELD_HOST, .list = true, .non_empty = true},                                  \
    {"injectBody", .type = FIELD_BOOL}
/* clang-format on */

static const struct field secret_env[] = {
    {"name", FIELD_NAME, .required = true},
    {"source", FIELD_OBJECT, .members = secret_source},
    CREDENTIAL_FIELDS,
    {0},
};

static const struct field secret_file[] = {
    {"path", FIELD_FILE, .required = true},
    {"maskDuplicates", .type = FIELD_BOOL},
    CREDENTIAL_FIELDS,
    {0},
};

static const struct field aws_pair[] = {
    {"accessKeyIdVar", FIELD_NAME, .required = true},
    {"secretAccessKeyVar", FIELD_NAME, .required = true},
    {"sessionTokenVar", .type = FIELD_NAME},
    {0},
};

static const struct field sigv4[] = {
    {"streaming", FIELD_TEXT, .choices = "deny passthrough"},
    {"presigned", FIELD_TEXT, .choices = "deny passthrough"},
    {"sigv4a", FIELD_TEXT, .choices = "deny passthrough"},
    {0},
};

static const struct {
    const struct field *members;
    const char *label; /* the member that becomes the rule's text */
} shapes[KEY_END] = {
    [KEY_PARENT_PROXY] = {parent_proxy, NULL},
    [KEY_MITM_PROXY] = {mitm_proxy, "socketPath"},
    [KEY_TLS_TERMINATE] = {tls_terminate, NULL},
    [KEY_SECRET_ENV] = {secret_env, "name"},
    [KEY_SECRET_FILE] = {secret_file, "path"},
    [KEY_AWS_PAIR] = {aws_pair, "accessKeyIdVar"},
    [KEY_SIGV4] = {sigv4, NULL},
    [KEY_AGENT] = {agent_fields, "name"},
};

static bool has(const json_t *object, const char *name)
{
    return json_object_get(object, name) != NULL;
}

/* What the tables cannot say. */
static const char *find_conflict(const json_t *detail)
{
    const json_t *origin = json_object_get(detail, "source");
    if (has(detail, "caCertPath") != has(detail, "caKeyPath"))
        return "give both caCertPath and caKeyPath, or neither";
    if (has(detail, "maskClaims") && !has(detail, "decode"))
        return "maskClaims needs \"decode\": \"jwt\"";
    if (origin && has(origin, "command") == has(origin, "file"))
        return "a source has either a command or a file";
    return NULL;
}

/* A glob cannot be masked, and what cannot be masked is denied. */
static bool is_denial(const struct source *source, enum key key, const char *place,
                      const json_t *entry)
{
    const char *mode = json_text(entry, "mode");
    const char *path = json_text(entry, "path");
    if (mode && streq(mode, "deny"))
        return true;
    if (key != KEY_SECRET_FILE || !path || (!strpbrk(path, "*?") && !ends_with(path, "/")))
        return false;
    source_warn(source, place, "a glob or a directory cannot be masked, so it is hidden");
    return true;
}

/* {command substring: [substrings of what to leave out of the summary]}, a rule for each. */
static int read_ignored(const struct source *source, const char *place, json_t *value,
                        struct error *err)
{
    static const struct field lines = {.type = FIELD_TEXT, .list = true};
    if (!json_is_object(value))
        return fail_type(source, place, "an object", value, err);
    const char *command;
    json_t *member;
    json_object_foreach (value, command, member) {
        autofree char *inner = place_member(place, command);
        json_t *list = NULL;
        if (is_comment_key(command))
            continue;
        if (field_read(source, inner, &lines, member, &list, err) < 0)
            return -1;
        autojson json_t *detail = json_pack("{so}", command, list);
        if (source_add(source, KEY_IGNORE_VIOLATIONS, place, command, detail, err) < 0)
            return -1;
    }
    return 0;
}

int object_read(const struct source *source, enum key key, const char *place, json_t *value,
                struct error *err)
{
    if (key == KEY_IGNORE_VIOLATIONS)
        return read_ignored(source, place, value, err);
    const char *label = shapes[key].label;
    autojson json_t *detail = NULL;
    if (fields_read(source, place, shapes[key].members, value, &detail, err) < 0)
        return -1;
    if (find_conflict(detail))
        return fail_at(source, place, err, "%s", find_conflict(detail));
    if (key == KEY_SECRET_ENV || key == KEY_SECRET_FILE) {
        autojson json_t *denial = json_pack("{sb}", "credential", true);
        if (is_denial(source, key, place, value))
            return source_add(source, key == KEY_SECRET_ENV ? KEY_DENY_ENV : KEY_DENY_READ, place,
                              json_text(value, label), denial, err);
        json_object_set_new(detail, "mode", json_string("mask"));
    }
    if (key == KEY_AGENT && agent_read(*source, place, detail, err) < 0)
        return -1;
    return source_add(source, key, place, label ? json_text(detail, label) : "", detail, err);
}
