/* bawn export kubernetes: turns the options and the policy into the values of the manifests. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/loopback.h"
#include "lib/policy/units.h"
#include "tools/export/guard_settings.h"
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

extern const struct export_kind export_kind_kubernetes;

static uint64_t number_of(const struct policy *policy, enum key key, uint64_t fallback)
{
    const struct rule *rule = policy_get(policy, key);
    return rule ? rule->number : fallback;
}

static json_t *quantity(uint64_t bytes)
{
    static const char *const units[] = {"", "Ki", "Mi", "Gi"};
    size_t unit = 0;
    for (; unit + 1 < ARRAY_LEN(units) && bytes % KIBIBYTE == 0; unit++)
        bytes /= KIBIBYTE;
    return json_sprintf("%" PRIu64 "%s", bytes, units[unit]);
}

/* Adds a scalar for a field in which Kubernetes expands $(NAME). */
static void add_literal(struct buf *out, const char *text)
{
    autobuf struct buf doubled = {0};
    for (const char *at = text; *at; at++)
        buf_printf(&doubled, *at == '$' ? "$%c" : "%c", *at);
    yaml_quote(out, buf_text(&doubled));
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
        const char *value, *fallback;
        size_t most;
    } names[] = {
        {OPTION_NAME, "name", "agent", MOST_NAME},
        {OPTION_NAMESPACE, "namespace", "bawn", MOST_LABEL},
        {OPTION_MONITORING, "monitoring", "monitoring", MOST_LABEL},
        {OPTION_RUNTIME_CLASS, "runtime_class", NULL, MOST_SUBDOMAIN},
        {OPTION_CLAIM, "claim", NULL, MOST_SUBDOMAIN},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *text = export_value(request, names[i].option, names[i].fallback);
        if (text && !is_object_name(text, names[i].most))
            return fail(err, "%s takes up to %zu lower-case letters, digits and inner hyphens",
                        export_kind_kubernetes.options[names[i].option].flag, names[i].most);
        json_object_set_new(values, names[i].value, json_string(text));
    }
    const char *name = json_text(values, "name");
    const char *namespace = json_text(values, "namespace");
    if (!isalpha((unsigned char)name[0]))
        return fail(err, "--name must start with a letter");
    if (streq(namespace, "default") || starts_with(namespace, "kube-")) {
        error_set(err, 0, "the export would cut off every pod in the namespace %s", namespace);
        return fail_with_fix(err, "give agents a namespace of their own");
    }
    autofree char *service = xasprintf("%s_PROXY", name);
    for (char *at = service; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    json_object_set_new(values, "service", json_string(service));
    json_object_set_new(values, "agent_labels",
                        json_sprintf("{bawn/name: \"%s\", bawn/role: agent}", name));
    json_object_set_new(values, "proxy_labels",
                        json_sprintf("{bawn/name: \"%s\", bawn/role: proxy}", name));
    return 0;
}

static int set_runtime(const struct export_request *request, json_t *values, struct error *err)
{
    static const enum key walls[] = {KEY_BOUNDARY, KEY_MINIMUM_BOUNDARY};
    for (size_t i = 0; i < ARRAY_LEN(walls) && !json_text(values, "runtime_class"); i++) {
        const struct rule *wall = policy_get(request->policy, walls[i]);
        if (wall && (streq(wall->text, "gvisor") || streq(wall->text, "vm"))) {
            error_set(err, 0, "the policy asks for the boundary %s", wall->text);
            return fail_with_fix(err, "name the cluster's gVisor or Kata with --runtime-class");
        }
    }
    const struct rule *image = policy_get(request->policy, KEY_IMAGE);
    if (!image) {
        error_set(err, 0, "the Job needs an image");
        return fail_with_fix(err, "add --image IMAGE; it must have /bin/sh and the command");
    }
    json_object_set_new(values, "confined",
                        json_string("{allowPrivilegeEscalation: false, readOnlyRootFilesystem: "
                                    "true, capabilities: {drop: [ALL]}}"));
    const char *own = export_value(request, OPTION_BAWN_IMAGE, USUAL_IMAGE);
    if (export_check_image("--image", image->text, err) < 0 ||
        export_check_image("--bawn-image", own, err) < 0)
        return -1;
    json_object_set_new(values, "image", json_sprintf("\"%s\"", image->text));
    json_object_set_new(values, "bawn_image", json_sprintf("\"%s\"", own));
    return 0;
}

static int set_user(const struct policy *policy, json_t *values, struct error *err)
{
    const struct rule *user = policy_get(policy, KEY_USER);
    uint64_t uid = USUAL_ID;
    uint64_t gid = USUAL_ID;
    if (user) {
        const char *colon = strchr(user->text, ':');
        autofree char *first = xstrndup(user->text, strcspn(user->text, ":"));
        if (!parse_uint(first, INT32_MAX, &uid) || uid == 0 ||
            !parse_uint(colon ? colon + 1 : first, INT32_MAX, &gid))
            return fail(err, "a pod's --user is UID[:GID] in numbers, and not root");
    }
    json_object_set_new(values, "uid", json_integer((json_int_t)uid));
    json_object_set_new(values, "gid", json_integer((json_int_t)gid));
    if (json_text(values, "claim"))
        json_object_set_new(values, "claim_gid", json_integer((json_int_t)gid));
    return 0;
}

static int set_resources(const struct export_request *request, json_t *values, struct error *err)
{
    const struct policy *policy = request->policy;
    uint64_t disk = 0;
    if (parse_size(export_value(request, OPTION_DISK, "10G"), &disk, err) < 0)
        return fail_within(err, "--disk");
    if (json_text(values, "claim") && policy_is_on(policy, KEY_EPHEMERAL))
        return fail(err, "--ephemeral throws the changes away, and --claim keeps them");
    uint64_t seconds = (number_of(policy, KEY_TIMEOUT, USUAL_TIMEOUT_MS) - 1) / MS_PER_SECOND + 1;
    json_object_update_new(
        values, json_pack("{so so so sI sI ss}", "home_size", quantity(disk), "memory",
                          quantity(number_of(policy, KEY_MEMORY, 4 * GIBIBYTE)), "tmp_size",
                          quantity(number_of(policy, KEY_TMP_SIZE, 2 * GIBIBYTE)), "millicpus",
                          (json_int_t)number_of(policy, KEY_CPUS, USUAL_MILLICPUS), "deadline",
                          (json_int_t)seconds, "read_only",
                          export_workspace_is_writable(policy) ? "false" : "true"));
    if (!json_text(values, "claim"))
        json_object_set_new(values, "workspace_size", quantity(disk));
    return 0;
}

static int set_probes(const struct strv *probes, json_t *values, struct error *err)
{
    json_t *list = json_list(values, "probes");
    for_each_string (probe, probes) {
        struct host host;
        uint16_t port = 0;
        if (host_parse_with_port(*probe, strlen(*probe), &host, &port, err) < 0)
            return fail_within(err, "--probe");
        if (host.kind == HOST_NAME || port == 0)
            return fail(err, "--probe takes ADDRESS:PORT, since the pod cannot resolve a name");
        autofree char *target = host_format(&host, port);
        json_array_append_new(list, json_sprintf("\"%s\"", target));
    }
    return 0;
}

static int set_command(const struct strv *command, json_t *values, struct error *err)
{
    if (command->count == 0)
        return fail(err, "the Job needs a command, after --");
    json_t *list = json_list(values, "command");
    for_each_string (word, command) {
        autojson json_t *checked = json_string(*word);
        if (!checked)
            return fail(err, "Kubernetes cannot hold the argument \"%s\": it is not UTF-8", *word);
        autobuf struct buf item = {0};
        add_literal(&item, *word);
        json_array_append_new(list, json_string(buf_text(&item)));
    }
    return 0;
}

static void set_variables(const struct policy *policy, json_t *values)
{
    autojson json_t *variables = json_pack("{ss}", "HOME", "/home/agent");
    for_each_rule (rule, policy, KEY_SET_ENV) {
        autofree char *name = xstrndup(rule->text, strcspn(rule->text, "="));
        if (export_rule_counts(policy, rule) && !export_portable(policy, rule))
            json_object_set_new(variables, name, json_string(rule->text + strlen(name) + 1));
    }
    json_t *list = json_list(values, "variables");
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        autobuf struct buf item = {0};
        buf_add_text(&item, "{name: ");
        yaml_quote(&item, name);
        buf_add_text(&item, ", value: ");
        add_literal(&item, json_string_value(value));
        json_array_append_new(list, json_sprintf("%s}", buf_text(&item)));
    }
}

static int set_secrets(const struct kubernetes_proxy *proxy, json_t *values, struct error *err)
{
    json_t *list = json_list(values, "secret_variables");
    for_each_string (name, &proxy->variables) {
        if ((*name)[strspn(*name, LABEL_BYTES UPPER_CASE "_")] || strchr(*name, '-') ||
            streq(*name, "HOME") || streq(*name, "BAWN_PROXY_TOKEN"))
            return fail(err, "the proxy cannot take a secret named \"%s\" from a Secret", *name);
        json_array_append_new(list, json_sprintf("{name: \"%s\", valueFrom: {secretKeyRef: "
                                                 "{name: %s-secrets, key: \"%s\"}}}",
                                                 *name, json_text(values, "name"), *name));
    }
    autobuf struct buf items = {0};
    for_each_string (key, &proxy->file_keys)
        buf_printf(&items, "%s{key: %s, path: %s}", items.len ? ", " : "", *key, *key);
    if (items.len > 0) {
        json_object_set_new(values, "secret_files", json_sprintf("[%s]", buf_text(&items)));
        json_object_set_new(values, "secret_dir", json_string(KUBERNETES_SECRET_DIR));
    }
    return 0;
}

static int set_settings(json_t *values, const char *name, const struct buf *json, struct error *err)
{
    autobuf struct buf text = {0};
    yaml_quote(&text, buf_text(json));
    if (text.len > MOST_CONFIG_MAP)
        return fail(err, "the rules take %zu bytes, too many for a ConfigMap", text.len);
    buf_truncate(&text, 0);
    yaml_json_block(&text, buf_text(json), SETTINGS_INDENT);
    return json_object_set_new(values, name, json_string(buf_text(&text)));
}

static int set_proxy(const struct export_request *request, const struct kubernetes_proxy *proxy,
                     json_t *values, struct error *err)
{
    uint64_t replicas = 0;
    if (!parse_uint(export_value(request, OPTION_REPLICAS, "1"), MOST_REPLICAS, &replicas) ||
        replicas == 0)
        return fail(err, "--replicas takes a number from 1 to %d", MOST_REPLICAS);
    if (replicas > 1 && !proxy->has_own_ca) {
        error_set(err, 0, "each replica would make a CA and stand-ins of its own");
        return fail_with_fix(err, "set caCertPath and caKeyPath in network.tlsTerminate");
    }
    json_object_update_new(
        values, json_pack("{sI ss so}", "replicas", (json_int_t)replicas, "strategy",
                          proxy->has_own_ca ? "RollingUpdate" : "Recreate", "digest",
                          json_sprintf("%016" PRIx64, text_digest(0, buf_text(&proxy->settings)))));
    return set_settings(values, "settings", &proxy->settings, err) < 0
               ? -1
               : set_secrets(proxy, values, err);
}

/* The image and the volumes stay as open as they are without it, and the proxy judges each host. */
static int set_guard(const struct policy *policy, const struct kubernetes_proxy *proxy,
                     json_t *values, struct export_result *result, struct error *err)
{
    autojson json_t *settings = guard_settings(policy, result);
    autojson json_t *own = json_pack("{s:{s:[s] s:[s] s:[ss]} s:{s:[s] sb} s:[s] sb}", "filesystem",
                                     "allowRead", "/", "denyRead", "/run/bawn/env.sh", "allowWrite",
                                     ".", "~", "network", "allowedDomains", "*", "inspect", false,
                                     "allowWeaker", "network", "noUndo", true);
    const char *name = NULL;
    json_t *list = NULL;
    json_object_foreach (json_object_get(own, "filesystem"), name, list)
        json_array_extend(json_list(export_section(settings, "filesystem"), name), list);
    json_object_update_missing(settings, own);
    /* A wildcard does not reach a private address. */
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        if (export_rule_counts(policy, rule) && rule->host->host.kind != HOST_NAME &&
            !host_is_loopback(&rule->host->host))
            json_array_append_new(json_list(export_section(settings, "network"), "allowedDomains"),
                                  json_string(rule->text));
    }
    for_each_string (stand_in, &proxy->variables)
        json_array_append_new(json_list(export_section(settings, "environment"), "pass"),
                              json_string(*stand_in));
    autobuf struct buf text = {0};
    export_add_json(&text, settings);
    json_object_set_new(values, "guarded", json_string(""));
    return set_settings(values, "guard_settings", &text, err);
}

/* The commands keep the values out of the manifests, and off any command line. */
static void advise(const struct kubernetes_proxy *proxy, const json_t *values, struct strv *advice)
{
    autofree char *create = xasprintf("  kubectl -n %s create secret generic %s",
                                      json_text(values, "namespace"), json_text(values, "name"));
    strv_add(advice,
             "Apply the directory with `kubectl apply -f`. The pods wait for this, in bash:");
    strv_add_owned(advice,
                   xasprintf("%s-proxy-token --from-file=token=<(openssl rand -hex 24)", create));
    autobuf struct buf keys = {0};
    for_each_string (name, &proxy->variables)
        buf_printf(&keys, " --from-file=%s=<(printf %%s \"$%s\")", *name, *name);
    for (size_t i = 0; i < proxy->files.count; i++) {
        buf_printf(&keys, " --from-file=%s=<(cat ", proxy->file_keys.items[i]);
        text_shell_quote(&keys, proxy->files.items[i]);
        buf_add_char(&keys, ')');
    }
    if (keys.len > 0)
        strv_add_owned(advice, xasprintf("%s-secrets%s", create, buf_text(&keys)));
}

static int make(const struct export_request *request, struct export_result *result,
                struct error *err)
{
    __attribute__((cleanup(kubernetes_proxy_free))) struct kubernetes_proxy proxy = {0};
    /* gVisor has neither Landlock nor a listener for seccomp. */
    bool has_guard =
        policy_is_guarded(request->policy) && !export_value(request, OPTION_RUNTIME_CLASS, NULL);
    kubernetes_plan_proxy(request->policy, has_guard, &proxy, result);
    autojson json_t *values = json_object();
    if (set_names(request, values, err) < 0 || set_runtime(request, values, err) < 0 ||
        set_user(request->policy, values, err) < 0 || set_resources(request, values, err) < 0 ||
        set_probes(&request->choices[OPTION_PROBE].values, values, err) < 0 ||
        set_command(request->command, values, err) < 0 ||
        set_proxy(request, &proxy, values, err) < 0 ||
        (has_guard && set_guard(request->policy, &proxy, values, result, err) < 0))
        return -1;
    set_variables(request->policy, values);
    kubernetes_add_manifests(values, result);
    advise(&proxy, values, &result->advice);
    return 0;
}

const struct export_kind export_kind_kubernetes = {
    .name = "kubernetes",
    .summary = "an agent Job whose only exit is a proxy that holds the secrets",
    .directory = "bawn-kubernetes",
    .takes_command = true,
    .options =
        {
            [OPTION_NAME] = {"--name", "NAME", "of the Job and its proxy (default agent)"},
            [OPTION_NAMESPACE] = {"--namespace", "NAME", "one for agents alone (default bawn)"},
            [OPTION_BAWN_IMAGE] = {"--bawn-image", "IMAGE", "bawn's own (default " USUAL_IMAGE ")"},
            [OPTION_RUNTIME_CLASS] = {"--runtime-class", "NAME", "run the agent in gVisor or Kata"},
            [OPTION_CLAIM] = {"--claim", "NAME", "a PersistentVolumeClaim for /workspace"},
            [OPTION_DISK] = {"--disk", "SIZE", "of home, and of a new workspace (default 10G)"},
            [OPTION_REPLICAS] = {"--replicas", "N", "of the proxy; over 1 needs your own CA"},
            [OPTION_MONITORING] = {"--monitoring-namespace", "NAME",
                                   "who may read the metrics (default monitoring)"},
            [OPTION_PROBE] = {"--probe", "ADDRESS:PORT", "one more target that must be cut off"},
        },
    .make = make,
};
