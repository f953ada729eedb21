/* bawn export kubernetes: turns the options and the policy into the values of the manifests. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/loopback.h"
#include "lib/policy/units.h"
#include "tools/export/kubernetes.h"
#include "tools/export/portable.h"
#include "tools/export/yaml.h"

#include <ctype.h>
#include <inttypes.h>

#define LABEL_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define USUAL_IMAGE "localhost/bawn:" BAWN_VERSION
#define GIBIBYTE (UINT64_C(1) << 30)

enum {
    OPTION_NAME,
    OPTION_NAMESPACE,
    OPTION_BAWN_IMAGE,
    OPTION_RUNTIME_CLASS,
    OPTION_CLAIM,
    OPTION_DISK,
    OPTION_REPLICAS,
    OPTION_MONITORING,
    OPTION_PROBE,
};

enum {
    MOST_NAME = 45, /* leaves room for the suffixes, ours and those of a pod's name */
    MOST_LABEL = 63,
    MOST_SUBDOMAIN = 253,
    MOST_REPLICAS = 100,
    MOST_CONFIG_MAP = 240 << 10, /* `kubectl apply` keeps a copy in an annotation of 256 KiB */
    USUAL_ID = 1000,
    USUAL_MILLICPUS = 2000,
    USUAL_TIMEOUT_MS = 8 * 3600 * 1000,
    MS_PER_SECOND = 1000,
    SETTINGS_INDENT = 4,
    KIBIBYTE = 1024,
};

/* Adds a value for the manifests. Their line is repeated for each value of that name. */
PRINTF_LIKE(3, 4) static void add(json_t *values, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_array_append_new(json_list(values, name), json_vsprintf(format, args));
    va_end(args);
}

static uint64_t number_of(const struct policy *policy, enum key key, uint64_t fallback)
{
    const struct rule *rule = policy_get(policy, key);
    return rule ? rule->number : fallback;
}

static void add_quantity(json_t *values, const char *name, uint64_t bytes)
{
    static const char *const units[] = {"", "Ki", "Mi", "Gi"};
    size_t unit = 0;
    for (; unit + 1 < ARRAY_LEN(units) && bytes % KIBIBYTE == 0; unit++)
        bytes /= KIBIBYTE;
    add(values, name, "%" PRIu64 "%s", bytes, units[unit]);
}

/* A scalar for a field in which Kubernetes expands $(NAME). The caller frees it. */
static char *quote_literal(const char *text)
{
    autobuf struct buf doubled = {0};
    for (const char *at = text; *at; at++)
        buf_printf(&doubled, *at == '$' ? "$%c" : "%c", *at);
    return yaml_quote(buf_text(&doubled));
}

static bool is_object_name(const char *text, size_t most)
{
    size_t len = strlen(text);
    return len > 0 && len <= most && isalnum((unsigned char)text[0]) &&
           isalnum((unsigned char)text[len - 1]) &&
           strspn(text, most == MOST_SUBDOMAIN ? LABEL_BYTES "." : LABEL_BYTES) == len;
}

static int set_names(const struct export_request *request, json_t *values, struct error *err)
{
    static const struct {
        size_t option;
        const char *value;
        size_t most;
    } names[] = {
        {OPTION_NAME, "name", MOST_NAME},
        {OPTION_NAMESPACE, "namespace", MOST_LABEL},
        {OPTION_MONITORING, "monitoring", MOST_LABEL},
        {OPTION_RUNTIME_CLASS, "runtime_class", MOST_SUBDOMAIN},
        {OPTION_CLAIM, "claim", MOST_SUBDOMAIN},
    };
    for_each_in (row, names) {
        const char *text = request->values[row->option];
        if (text && !is_object_name(text, row->most))
            return fail(err, "%s takes up to %zu lower-case letters, digits and inner hyphens",
                        export_kind_kubernetes.options[row->option].flag, row->most);
        if (text)
            add(values, row->value, "%s", text);
    }
    const char *name = request->values[OPTION_NAME];
    const char *namespace = request->values[OPTION_NAMESPACE];
    if (!isalpha((unsigned char)name[0]))
        return fail(err, "--name must start with a letter");
    if (streq(namespace, "default") || starts_with(namespace, "kube-")) {
        error_set(err, 0, "the export would cut off every pod in the namespace %s", namespace);
        return fail_with_fix(err, "give agents a namespace of their own");
    }
    autofree char *service = xstrdup(name);
    for (char *at = service; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    add(values, "service", "%s_PROXY", service);
    return 0;
}

static int set_runtime(const struct export_request *request, json_t *values, struct error *err)
{
    static const enum key keys[] = {KEY_BOUNDARY, KEY_MINIMUM_BOUNDARY};
    for_each_in (key, keys) {
        const struct rule *boundary = policy_get(request->policy, *key);
        if (boundary && streq_any(boundary->text, "gvisor", "vm") &&
            !request->values[OPTION_RUNTIME_CLASS]) {
            error_set(err, 0, "the policy asks for the boundary %s", boundary->text);
            return fail_with_fix(err, "name the cluster's gVisor or Kata with --runtime-class");
        }
    }
    const struct rule *image = policy_get(request->policy, KEY_IMAGE);
    if (!image) {
        error_set(err, 0, "the Job needs an image");
        return fail_with_fix(err, "add --image IMAGE; it must have /bin/sh and the command");
    }
    const char *own = request->values[OPTION_BAWN_IMAGE];
    if (export_check_image("--image", image->text, err) < 0 ||
        export_check_image("--bawn-image", own, err) < 0)
        return -1;
    add(values, "image", "\"%s\"", image->text);
    add(values, "bawn_image", "\"%s\"", own);
    return 0;
}

static int set_user(const struct export_request *request, json_t *values, struct error *err)
{
    const struct rule *user = policy_get(request->policy, KEY_USER);
    uint64_t uid = USUAL_ID;
    uint64_t gid = USUAL_ID;
    if (user) {
        const char *colon = strchr(user->text, ':');
        autofree char *first = xstrndup(user->text, strcspn(user->text, ":"));
        if (!parse_uint(first, INT32_MAX, &uid) || uid == 0 ||
            !parse_uint(colon ? colon + 1 : first, INT32_MAX, &gid))
            return fail(err, "a pod's --user is UID[:GID] in numbers, and not root");
    }
    add(values, "uid", "%" PRIu64, uid);
    add(values, "gid", "%" PRIu64, gid);
    if (request->values[OPTION_CLAIM])
        add(values, "claim_gid", "%" PRIu64, gid);
    return 0;
}

static int set_resources(const struct export_request *request, json_t *values, struct error *err)
{
    const struct policy *policy = request->policy;
    uint64_t disk = 0;
    if (parse_size(request->values[OPTION_DISK], &disk, err) < 0)
        return fail_within(err, "--disk");
    if (request->values[OPTION_CLAIM] && policy_is_on(policy, KEY_EPHEMERAL))
        return fail(err, "--ephemeral throws the changes away, and --claim keeps them");
    uint64_t seconds = (number_of(policy, KEY_TIMEOUT, USUAL_TIMEOUT_MS) - 1) / MS_PER_SECOND + 1;
    add(values, "deadline", "%" PRIu64, seconds);
    add(values, "millicpus", "%" PRIu64, number_of(policy, KEY_CPUS, USUAL_MILLICPUS));
    add(values, "read_only", export_workspace_is_writable(policy) ? "false" : "true");
    add_quantity(values, "memory", number_of(policy, KEY_MEMORY, 4 * GIBIBYTE));
    add_quantity(values, "tmp_size", number_of(policy, KEY_TMP_SIZE, 2 * GIBIBYTE));
    add_quantity(values, "home_size", disk);
    if (!request->values[OPTION_CLAIM])
        add_quantity(values, "workspace_size", disk);
    return 0;
}

static int set_probes(const struct strv *probes, json_t *values, struct error *err)
{
    for_each_string (probe, probes) {
        struct host host;
        uint16_t port = 0;
        if (host_parse_with_port(*probe, strlen(*probe), &host, &port, err) < 0)
            return fail_within(err, "--probe");
        if (host.kind == HOST_NAME || port == 0)
            return fail(err, "--probe takes ADDRESS:PORT, since the pod cannot resolve a name");
        autofree char *target = host_format(&host, port);
        add(values, "probes", "\"%s\"", target);
    }
    return 0;
}

static int set_command(const struct strv *command, json_t *values, struct error *err)
{
    if (command->count == 0)
        return fail(err, "the Job needs a command, after --");
    for_each_string (word, command) {
        autojson json_t *checked = json_string(*word);
        if (!checked)
            return fail(err, "Kubernetes cannot hold the argument \"%s\": it is not UTF-8", *word);
        autofree char *quoted = quote_literal(*word);
        add(values, "command", "%s", quoted);
    }
    return 0;
}

static void set_variables(const struct policy *policy, json_t *values)
{
    autojson json_t *variables = json_pack("{ss}", "HOME", "/home/agent");
    for_each_rule (rule, policy, KEY_SET_ENV) {
        if (export_rule_counts(policy, rule) && !export_portable(policy, rule))
            export_set_variable(variables, rule);
    }
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        autofree char *quoted_name = yaml_quote(name);
        autofree char *quoted_value = quote_literal(json_string_value(value));
        add(values, "variables", "{name: %s, value: %s}", quoted_name, quoted_value);
    }
}

static int set_secrets(const char *job, const struct kubernetes_proxy *proxy, json_t *values,
                       struct error *err)
{
    for_each_string (name, &proxy->variables) {
        if ((*name)[strspn(*name, LABEL_BYTES UPPER_CASE "_")] || strchr(*name, '-') ||
            streq_any(*name, "HOME", "BAWN_PROXY_TOKEN"))
            return fail(err, "the proxy cannot take a secret named \"%s\" from a Secret", *name);
        add(values, "secret_variables",
            "{name: \"%s\", valueFrom: {secretKeyRef: {name: %s-secrets, key: \"%s\"}}}", *name,
            job, *name);
    }
    autobuf struct buf items = {0};
    for_each_string (key, &proxy->file_keys)
        buf_printf(&items, "%s{key: %s, path: %s}", items.len ? ", " : "", *key, *key);
    if (items.len > 0) {
        add(values, "secret_files", "[%s]", buf_text(&items));
        add(values, "secret_dir", KUBERNETES_SECRET_DIR);
    }
    return 0;
}

static int set_settings(json_t *values, const char *name, const char *json, struct error *err)
{
    autofree char *quoted = yaml_quote(json);
    if (strlen(quoted) > MOST_CONFIG_MAP)
        return fail(err, "the rules take %zu bytes, too many for a ConfigMap", strlen(quoted));
    autofree char *block = yaml_json_block(json, SETTINGS_INDENT);
    add(values, name, "%s", block);
    return 0;
}

static int set_proxy(const struct export_request *request, const struct kubernetes_proxy *proxy,
                     json_t *values, struct error *err)
{
    uint64_t replicas = 0;
    if (!parse_uint(request->values[OPTION_REPLICAS], MOST_REPLICAS, &replicas) || replicas == 0)
        return fail(err, "--replicas takes a number from 1 to %d", MOST_REPLICAS);
    if (replicas > 1 && !proxy->has_own_ca) {
        error_set(err, 0, "each replica would make a CA and stand-ins of its own");
        return fail_with_fix(err, "set caCertPath and caKeyPath in network.tlsTerminate");
    }
    add(values, "replicas", "%" PRIu64, replicas);
    add(values, "strategy", proxy->has_own_ca ? "RollingUpdate" : "Recreate");
    add(values, "digest", "%016" PRIx64, text_digest(0, proxy->settings));
    return set_settings(values, "settings", proxy->settings, err);
}

static void add_entry(json_t *settings, enum key key, const char *text)
{
    json_array_append_new(export_put(settings, key_place(key), json_array()), json_string(text));
}

/* The image and the volumes stay as open as they are without it, and the proxy judges each host. */
static int set_guard(const struct policy *policy, const struct kubernetes_proxy *proxy,
                     json_t *values, struct export_result *result, struct error *err)
{
    autojson json_t *settings = export_settings(policy, export_guard_holds, NULL, result);
    add_entry(settings, KEY_ALLOW_READ, "/");
    add_entry(settings, KEY_DENY_READ, "/run/bawn/env.sh");
    add_entry(settings, KEY_ALLOW_WRITE, ".");
    add_entry(settings, KEY_ALLOW_WRITE, "~");
    add_entry(settings, KEY_ALLOW_HOST, "*");
    export_put(settings, key_place(KEY_INSPECT), json_false());
    add_entry(settings, KEY_ALLOW_WEAKER, "network");
    export_put(settings, key_place(KEY_NO_UNDO), json_true());
    /* A wildcard does not reach a private address. */
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        if (export_rule_counts(policy, rule) && rule->host->host.kind != HOST_NAME &&
            !host_is_loopback(&rule->host->host))
            add_entry(settings, KEY_ALLOW_HOST, rule->text);
    }
    for_each_string (stand_in, &proxy->variables)
        add_entry(settings, KEY_PASS_ENV, *stand_in);
    autofree char *text = export_json_text(settings);
    add(values, "guarded", "%s", "");
    return set_settings(values, "guard_settings", text, err);
}

/* The commands keep the values out of the manifests, and off any command line. */
static void advise(const struct export_request *request, const struct kubernetes_proxy *proxy,
                   struct strv *advice)
{
    autofree char *create =
        xasprintf("  kubectl -n %s create secret generic %s", request->values[OPTION_NAMESPACE],
                  request->values[OPTION_NAME]);
    strv_add(advice,
             "Apply the directory with `kubectl apply -f`. The pods wait for this, in bash:");
    strv_printf(advice, "%s-proxy-token --from-file=token=<(openssl rand -hex 24)", create);
    autobuf struct buf keys = {0};
    for_each_string (name, &proxy->variables)
        buf_printf(&keys, " --from-file=%s=<(printf %%s \"$%s\")", *name, *name);
    for (size_t i = 0; i < proxy->files.count; i++) {
        buf_printf(&keys, " --from-file=%s=<(cat ", proxy->file_keys.items[i]);
        text_shell_quote(&keys, proxy->files.items[i]);
        buf_add_char(&keys, ')');
    }
    if (keys.len > 0)
        strv_printf(advice, "%s-secrets%s", create, buf_text(&keys));
}

static int make(const struct export_request *request, struct export_result *result,
                struct error *err)
{
    __attribute__((cleanup(kubernetes_proxy_free))) struct kubernetes_proxy proxy = {0};
    /* gVisor has neither Landlock nor a listener for seccomp. */
    bool has_guard = policy_is_guarded(request->policy) && !request->values[OPTION_RUNTIME_CLASS];
    kubernetes_plan_proxy(request->policy, has_guard, &proxy, result);
    autojson json_t *values = json_object();
    if (set_names(request, values, err) < 0 || set_runtime(request, values, err) < 0 ||
        set_user(request, values, err) < 0 || set_resources(request, values, err) < 0 ||
        set_probes(request->repeated, values, err) < 0 ||
        set_command(request->command, values, err) < 0 ||
        set_proxy(request, &proxy, values, err) < 0 ||
        set_secrets(request->values[OPTION_NAME], &proxy, values, err) < 0 ||
        (has_guard && set_guard(request->policy, &proxy, values, result, err) < 0))
        return -1;
    set_variables(request->policy, values);
    kubernetes_add_manifests(values, result);
    advise(request, &proxy, &result->advice);
    return 0;
}

const struct export_kind export_kind_kubernetes = {
    .name = "kubernetes",
    .summary = "an agent Job whose only exit is a proxy that holds the secrets",
    .directory = "bawn-kubernetes",
    .takes_command = true,
    .options =
        {
            [OPTION_NAME] = {"--name", "NAME", "of the Job and its proxy (default agent)", "agent"},
            [OPTION_NAMESPACE] = {"--namespace", "NAME", "one for agents alone (default bawn)",
                                  "bawn"},
            [OPTION_BAWN_IMAGE] = {"--bawn-image", "IMAGE", "bawn's own (default " USUAL_IMAGE ")",
                                   USUAL_IMAGE},
            [OPTION_RUNTIME_CLASS] = {"--runtime-class", "NAME", "run the agent in gVisor or Kata"},
            [OPTION_CLAIM] = {"--claim", "NAME", "a PersistentVolumeClaim for /workspace"},
            [OPTION_DISK] = {"--disk", "SIZE", "of home, and of a new workspace (default 10G)",
                             "10G"},
            [OPTION_REPLICAS] = {"--replicas", "N", "of the proxy; over 1 needs your own CA", "1"},
            [OPTION_MONITORING] = {"--monitoring-namespace", "NAME",
                                   "who may read the metrics (default monitoring)", "monitoring"},
            [OPTION_PROBE] = {"--probe", "ADDRESS:PORT", "one more target that must be cut off",
                              .repeats = true},
        },
    .make = make,
};
