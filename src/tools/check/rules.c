/* Lints of hosts, sockets, secrets and switches, in whichever format they came. */
#include "host/settings/place.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request.h"
#include "tools/check/lint.h"
#include "tools/findings/hazards.h"

/* A leading dot stands for the names that anyone can get beneath a domain. */
static const char *const upload_hosts[] = {
    "github.com",
    "api.github.com",
    "gist.github.com",
    "uploads.github.com",
    "gitlab.com",
    "bitbucket.org",
    "api.bitbucket.org",
    "codeberg.org",
    "pastebin.com",
    "paste.rs",
    "dpaste.org",
    "transfer.sh",
    "0x0.st",
    "file.io",
    "webhook.site",
    "discord.com",
    "slack.com",
    "hooks.slack.com",
    "api.telegram.org",
    "docs.google.com",
    "script.google.com",
    "www.googleapis.com",
    "storage.googleapis.com",
    "content.dropboxapi.com",
    "s3.amazonaws.com",
    "sentry.io",
    ".sentry.io",
    ".amazonaws.com",
    ".s3.amazonaws.com",
    ".storage.googleapis.com",
    ".blob.core.windows.net",
    ".azurewebsites.net",
    ".cloudfront.net",
    ".appspot.com",
    ".run.app",
    ".workers.dev",
    ".pages.dev",
    ".r2.cloudflarestorage.com",
    ".trycloudflare.com",
    ".vercel.app",
    ".netlify.app",
    ".herokuapp.com",
    ".fly.dev",
    ".ngrok.io",
    ".ngrok-free.app",
    ".m.pipedream.net",
};

bool check_takes_uploads(const struct host_pattern *pattern, struct host *host)
{
    /* Package registries take uploads too. They are known by the shape of their names. */
    *host = pattern->host;
    if (pattern->kind == PATTERN_EXACT &&
        text_match(pattern->host.text, starts_with,
                   TEXTS("registry.", "registry-", "upload.", "uploads.")))
        return true;
    for (size_t i = 0; pattern->kind != PATTERN_RANGE && i < ARRAY_LEN(upload_hosts); i++) {
        *host = (struct host){.kind = HOST_NAME};
        (void)snprintf(host->text, sizeof host->text, "%s%s",
                       upload_hosts[i][0] == '.' ? "anyone" : "", upload_hosts[i]);
        if (host_pattern_matches(pattern, host, 0))
            return true;
    }
    return false;
}

static void lint_hosts(const struct subject *subject)
{
    enum {
        HTTPS_PORT = 443,
        WIDEST_RANGE_BITS = 7, /* fc00::/7 is private */
    };
    for_each_rule (rule, subject->policy, KEY_ALLOW_HOST) {
        const struct host_pattern *pattern = rule->host;
        struct request upload = {"POST", .port = pattern->port ? pattern->port : HTTPS_PORT,
                                 .tls = true, .target = "/anyone", .carries_data = true};
        if (pattern->kind == PATTERN_ANY ||
            (pattern->kind == PATTERN_RANGE && pattern->prefix_bits < WIDEST_RANGE_BITS))
            lint_rule(subject, LINT_OPEN_NETWORK, rule, "opens the network");
        else if (check_takes_uploads(pattern, &upload.host) &&
                 verdict_request(subject->policy, &upload).outcome == OUTCOME_ALLOW)
            lint_rule(subject, LINT_UPLOAD_HOST, rule, "allows uploads");
    }
}

static void lint_sockets(const struct subject *subject)
{
    const struct policy *policy = subject->policy;
    autostrv struct strv engines = {0};
    hazards_engine_sockets(policy->home, &engines);
    for_each_rule (rule, policy, KEY_ALLOW_SOCKET) {
        bool engine = hazards_is_engine_socket(rule->text);
        for_each_string (path, &engines)
            engine = engine || (rule->text[0] == '/' && rule_covers(rule, *path));
        if (engine)
            lint_rule(subject, LINT_ENGINE_SOCKET, rule, "allows an engine's socket");
    }
    lint_switch(subject, LINT_ENGINE_SOCKET, KEY_ALLOW_ALL_SOCKETS,
                "allows every socket, an engine's too");
}

static void lint_pair(const struct subject *subject, const char *id, const char *secret,
                      const struct rule *pair)
{
    const struct policy *policy = subject->policy;
    if (pair && !policy_lists(policy, KEY_SECRET_ENV, id) &&
        !policy_lists(policy, KEY_SECRET_ENV, secret))
        lint_rule(subject, LINT_HALF_AWS_PAIR, pair, "pairs variables that are not masked");
    for_each_rule (mask, policy, KEY_SECRET_ENV) {
        const char *other = streq(mask->text, id) ? secret : streq(mask->text, secret) ? id : NULL;
        if (!other || policy_lists(policy, KEY_SECRET_ENV, other))
            continue;
        autofree char *what = xasprintf("is masked, and %s is not", other);
        lint_rule(subject, LINT_HALF_AWS_PAIR, mask, what);
    }
}

static void lint_masks(const struct subject *subject)
{
    static const char usual_id[] = "AWS_ACCESS_KEY_ID";
    static const enum key masks[] = {KEY_SECRET_ENV, KEY_SECRET_FILE};
    const struct policy *policy = subject->policy;
    if (!policy_lists(policy, KEY_AWS_PAIR, usual_id))
        lint_pair(subject, usual_id, "AWS_SECRET_ACCESS_KEY", NULL);
    for_each_rule (pair, policy, KEY_AWS_PAIR) {
        const char *secret = rule_detail(pair, "secretAccessKeyVar");
        if (secret)
            lint_pair(subject, pair->text, secret, pair);
    }
    /* bawn terminates TLS for a secret's hosts without being told to. */
    bool terminated = subject->dialect == DIALECT_BAWN || policy_get(policy, KEY_TLS_TERMINATE);
    if (terminated)
        lint_switch(subject, LINT_MASK_WITHOUT_TLS, KEY_PLAINTEXT_INJECT,
                    "sends real values over plain HTTP");
    for_each_in (key, masks) {
        for_each_rule (mask, policy, *key) {
            const json_t *hosts = json_object_get(mask->detail, "injectHosts");
            if (!terminated || (hosts && json_array_size(hosts) == 0))
                lint_rule(subject, LINT_MASK_WITHOUT_TLS, mask,
                          "is masked without TLS termination");
        }
    }
}

static void lint_switches(const struct subject *subject)
{
    const struct policy *policy = subject->policy;
    for_each_rule (rule, policy, KEY_EXCLUDED_COMMAND)
        lint_rule(subject, LINT_EXCLUDED_COMMAND, rule, "runs outside the sandbox");
    lint_switch(subject, LINT_WEAKER_NESTING, KEY_NESTED_USERNS,
                "lets the command make user namespaces");
    for_each_rule (rule, policy, KEY_ALLOW_WEAKER) {
        if (streq(rule->text, "guard"))
            lint_rule(subject, LINT_WEAKER_NESTING, rule, "protects only the names that exist");
    }
    const char *place = subject->dialect == DIALECT_CLAUDE ? "sandbox.enableWeakerNestedSandbox"
                                                           : "enableWeakerNestedSandbox";
    if (subject->document && json_is_true(value_at(subject->document->root, place)))
        lint_at(subject, LINT_WEAKER_NESTING, place, NULL, "%s shares the host's /proc", place);
}

void lint_rules(const struct subject *subject)
{
    lint_hosts(subject);
    lint_sockets(subject);
    lint_masks(subject);
    lint_switches(subject);
}

void lint_ignored_keys(const struct subject *subject)
{
    for_each_json (mark, subject->policy->ignored) {
        const char *place = json_text(mark, "place");
        struct subject located = *subject;
        located.file = subject->file ? subject->file : json_text(mark, "file");
        lint_at(&located, LINT_IGNORED_KEY, place, NULL, "%s: %s", place, json_text(mark, "text"));
    }
}
