/* Lints of devcontainer.json. A key and the engine's flag for it in runArgs share their lint. */
#include "host/settings/place.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "tools/check/lint.h"
#include "tools/findings/hazards.h"

struct container {
    const struct subject *subject;
    bool has_firewall;
    bool offline;
    const char *user;
};

static bool is_one_of(const char *word, const char *choices)
{
    autostrv struct strv words = {0};
    strv_split(&words, choices, " ");
    for_each_string (choice, &words) {
        if (strcasecmp(*choice, word) == 0)
            return true;
    }
    return false;
}

static void privileged(const struct container *container, const char *place, const char *what,
                       const char *value)
{
    lint_at(container->subject, LINT_PRIVILEGED, place, NULL, "%s %s %s", place, what, value);
}

static void take_capability(struct container *container, const char *place, const char *name)
{
    static const char usual[] = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID SETPCAP "
                                "SETFCAP NET_BIND_SERVICE NET_RAW SYS_CHROOT MKNOD AUDIT_WRITE";
    const char *bare = strncasecmp(name, "CAP_", 4) == 0 ? name + 4 : name;
    if (!is_one_of(bare, usual) && !(container->has_firewall && is_one_of(bare, "NET_ADMIN")))
        privileged(container, place, "adds the capability", name);
}

static void take_security(struct container *container, const char *place, const char *option)
{
    if (strstr(option, "unconfined") || ends_with(option, "disable") ||
        starts_with(option, "unmask"))
        privileged(container, place, "sets", option);
}

static void take_namespace(struct container *container, const char *place, const char *mode)
{
    if (streq(mode, "host"))
        privileged(container, place, "shares a namespace with the", mode);
}

static void take_network(struct container *container, const char *place, const char *mode)
{
    container->offline = streq(mode, "none");
    take_namespace(container, place, mode);
}

static void take_user(struct container *container, const char *place, const char *user)
{
    (void)place;
    container->user = user;
}

/* NULL for a volume, or for a path that starts at the project. The caller frees it. */
static char *host_path(const char *home, const char *source)
{
    static const char *const homes[] = {"${localEnv:HOME}",
                                        "${localEnv:USERPROFILE}",
                                        "${env:HOME}",
                                        "${env:USERPROFILE}",
                                        "${HOME}",
                                        "$HOME",
                                        "~"};
    const char *rest = source;
    for_each_in (prefix, homes)
        rest += starts_with(rest, *prefix) ? strlen(*prefix) : 0;
    if (rest == source && *source != '/')
        return NULL;
    char *path = xasprintf("/%s/%s", rest == source ? "" : home, rest);
    path_clean(path);
    return path;
}

static void lint_writable(const struct subject *subject, const char *place, const char *source,
                          const char *path)
{
    for (enum lint lint = LINT_WRITE_PATH; lint <= LINT_WRITE_AGENT_CONFIG; lint++) {
        autostrv struct strv sensitive = {0};
        list_sensitive_paths(subject->policy, lint, &sensitive);
        for_each_string (one, &sensitive) {
            if (path_within(*one, path) || path_within(path, *one)) {
                lint_at(subject, lint, place, "mount it read-only, or use a volume",
                        "%s mounts %s writable, with %s", place, source, *one);
                break;
            }
        }
    }
}

static void lint_mount(const struct subject *subject, const char *place, const char *source,
                       bool read_only)
{
    autofree char *path = host_path(subject->policy->home, source);
    autostrv struct strv engines = {0};
    hazards_engine_sockets(subject->policy->home, &engines);
    bool engine = hazards_is_engine_socket(source);
    for_each_string (socket, &engines)
        engine = engine || (path && path_within(*socket, path));
    if (engine)
        lint_at(subject, LINT_ENGINE_SOCKET, place, "remove it", "%s mounts %s", place, source);
    if (strstr(source, "SSH_AUTH_SOCK"))
        lint_at(subject, LINT_CREDENTIALS_MOUNTED, place, NULL, "%s mounts the ssh agent", place);
    if (!path || policy_lists(subject->hazards, KEY_ALLOW_READ, path))
        return;
    for_each_rule (store, subject->hazards, KEY_DENY_READ) {
        if (path_within(store->text, path) || path_within(path, store->text)) {
            lint_at(subject, LINT_CREDENTIALS_MOUNTED, place, NULL, "%s mounts %s, with %s", place,
                    source, store->origin.key);
            break;
        }
    }
    if (!read_only)
        lint_writable(subject, place, source, path);
}

/* source=A,target=B,type=bind[,readonly] */
static void take_mount(struct container *container, const char *place, const char *mount)
{
    autostrv struct strv fields = {0};
    strv_split(&fields, mount, ",");
    const char *source = NULL;
    bool read_only = false;
    for_each_string (field, &fields) {
        const char *text = *field + strspn(*field, " ");
        if (starts_with(text, "source=") || starts_with(text, "src="))
            source = strchr(text, '=') + 1;
        read_only |= is_one_of(text, "readonly ro readonly=true ro=true readonly=1");
    }
    if (source)
        lint_mount(container->subject, place, source, read_only);
}

/* A:B[:ro], where A may hold ${localEnv:NAME} */
static void take_volume(struct container *container, const char *place, const char *volume)
{
    const char *end = volume;
    while (*end && *end != ':')
        end += starts_with(end, "${") ? strcspn(end, "}") : 1;
    autofree char *source = xstrndup(volume, (size_t)(end - volume));
    if (*end)
        lint_mount(container->subject, place, source, ends_with(end, ":ro") || strstr(end, ":ro,"));
}

static void lint_variable(const struct subject *subject, const char *place, const char *name,
                          const char *value)
{
    static const char from_host[] = "${localEnv:";
    const char *inherited = value ? strstr(value, from_host) : NULL;
    const char *start = inherited ? inherited + strlen(from_host) : NULL;
    autofree char *origin = start ? xstrndup(start, strcspn(start, ":}")) : NULL;
    if (((!value || *value) && hazards_is_secret(subject->hazards, name, value)) ||
        (origin && hazards_is_secret(subject->hazards, origin, NULL)))
        lint_at(subject, LINT_CREDENTIALS_MOUNTED, place, NULL, "%s passes the secret %s", place,
                name);
}

static void take_variable(struct container *container, const char *place, const char *entry)
{
    const char *equals = strchr(entry, '=');
    autofree char *name = xstrndup(entry, strcspn(entry, "="));
    lint_variable(container->subject, place, name, equals ? equals + 1 : NULL);
}

/* In the order in which they take effect. */
static const struct setting {
    const char *key;
    const char *flags;
    void (*take)(struct container *container, const char *place, const char *value);
} settings[] = {
    {"capAdd", "--cap-add", take_capability},
    {"securityOpt", "--security-opt", take_security},
    {NULL, "--pid --ipc --userns --uts --cgroupns", take_namespace},
    {NULL, "--network --net", take_network},
    {"containerUser", "--user -u", take_user},
    {"remoteUser", "", take_user},
    {"mounts", "--mount", take_mount},
    {"workspaceMount", "", take_mount},
    {NULL, "--volume -v", take_volume},
    {NULL, "--env -e", take_variable},
};

static void read_arguments(struct container *container, json_t *arguments)
{
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const char *word = json_string_value(json_array_get(arguments, i));
        if (!word)
            continue;
        autofree char *place = place_entry("runArgs", i);
        autofree char *flag = xstrndup(word, strcspn(word, "= "));
        const char *value = word[strlen(flag)]
                                ? word + strlen(flag) + 1
                                : json_string_value(json_array_get(arguments, i + 1));
        if (is_one_of(word, "--privileged --privileged=true"))
            privileged(container, place, "has", word);
        for_each_in (setting, settings) {
            if (value && is_one_of(flag, setting->flags))
                setting->take(container, place, value);
        }
    }
}

static void read_key(struct container *container, const struct setting *setting, json_t *value)
{
    for (size_t i = 0; i < entry_count(value); i++) {
        autofree char *place =
            json_is_array(value) ? place_entry(setting->key, i) : xstrdup(setting->key);
        const json_t *entry = entry_at(value, i);
        const char *source = json_text(entry, "source");
        if (json_is_string(entry))
            setting->take(container, place, json_string_value(entry));
        else if (source)
            lint_mount(container->subject, place, source, false);
    }
}

static void read_maps(const struct container *container, json_t *root)
{
    static const char *const environments[] = {"containerEnv", "remoteEnv"};
    const char *name;
    json_t *value;
    for_each_in (key, environments) {
        json_object_foreach (json_object_get(root, *key), name, value) {
            if (json_is_string(value))
                lint_variable(container->subject, *key, name, json_string_value(value));
        }
    }
    json_object_foreach (json_object_get(root, "features"), name, value) {
        if (strstr(name, "docker-in-docker"))
            privileged(container, "features", "runs privileged for", name);
        else if (strstr(name, "docker-outside-of-docker") || strstr(name, "docker-from-docker"))
            lint_at(container->subject, LINT_ENGINE_SOCKET, "features", "remove it",
                    "features mounts the engine's socket for %s", name);
    }
}

/* The script is not read: it is `bawn verify --here` that shows whether it works. */
static bool starts_firewall(json_t *root)
{
    static const char *const hooks[] = {"onCreateCommand", "postCreateCommand", "postStartCommand"};
    bool found = false;
    for_each_in (hook, hooks) {
        autofree char *text = json_dumps(json_object_get(root, *hook), JSON_ENCODE_ANY);
        found = found || (text && strstr(text, "firewall"));
    }
    return found;
}

void lint_devcontainer(const struct subject *subject)
{
    json_t *root = subject->document->root;
    struct container container = {subject, .has_firewall = starts_firewall(root)};
    if (json_is_true(json_object_get(root, "privileged")))
        privileged(&container, "privileged", "is", "true");
    read_arguments(&container, json_object_get(root, "runArgs"));
    for_each_in (setting, settings) {
        if (setting->key)
            read_key(&container, setting, json_object_get(root, setting->key));
    }
    read_maps(&container, root);
    const char *user = container.user ? container.user : "";
    autofree char *account = xstrndup(user, strcspn(user, ":"));
    if (is_one_of(account, "root 0"))
        lint_at(subject, LINT_CONTAINER_ROOT, "remoteUser", NULL, "the agent runs as root");
    if (json_object_get(root, "initializeCommand"))
        lint_at(subject, LINT_HOST_COMMAND, "initializeCommand", NULL, "initializeCommand is set");
    if (!container.has_firewall && !container.offline)
        lint_at(subject, LINT_OPEN_NETWORK, "",
                "start a firewall, as `bawn export devcontainer` does, or add --network=none",
                "nothing here limits the container's network");
}
