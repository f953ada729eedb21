/* The credential stores that are hidden by default. */
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "settings/dirs.h"
#include "settings/gitfiles.h"
#include "settings/loader.h"

struct store {
    const char *name;
    const char *paths;     /* under the home directory, separated by colons */
    const char *variables; /* NAME or NAME/BENEATH: where a variable moves the store to */
};

/* Paths under .config and .local/share are also hidden where the XDG variables point. */
static const struct store stores[] = {
    {"ssh keys", ".ssh", ""},
    {"gpg keys", ".gnupg", "GNUPGHOME"},
    {"cloud credentials",
     ".aws:.azure:.oci:.aliyun:.boto:.s3cfg:.fly:.vault-token:.databrickscfg:.config/gcloud:"
     ".config/doctl:.config/hcloud:.config/rclone:.config/openstack:.config/.wrangler:"
     ".config/netlify:.local/share/com.vercel.cli:.terraform.d/credentials.tfrc.json:.terraformrc:"
     ".pulumi/credentials.json",
     "AWS_SHARED_CREDENTIALS_FILE:AWS_WEB_IDENTITY_TOKEN_FILE:AZURE_CONFIG_DIR:CLOUDSDK_CONFIG:"
     "GOOGLE_APPLICATION_CREDENTIALS"},
    {"cluster credentials", ".kube:.config/helm/registry:.config/argocd", "KUBECONFIG"},
    {"container registry credentials", ".docker/config.json:.config/containers/auth.json",
     "DOCKER_CONFIG/config.json:REGISTRY_AUTH_FILE:XDG_RUNTIME_DIR/containers/auth.json"},
    {"git credentials",
     ".git-credentials:.config/git/credentials:.config/gh/hosts.yml:.config/hub:.config/glab-cli",
     "GH_CONFIG_DIR/hosts.yml"},
    {"package registry credentials",
     ".npmrc:.yarnrc.yml:.pypirc:.cargo/credentials:.cargo/credentials.toml:.gem/credentials:"
     ".local/share/gem/credentials:.m2/settings-security.xml:.config/composer/auth.json:"
     ".composer/auth.json:.config/pypoetry/auth.toml:.config/pnpm/rc:.local/share/uv/credentials:"
     ".cache/huggingface/token",
     "CARGO_HOME/credentials:CARGO_HOME/credentials.toml:NPM_CONFIG_USERCONFIG:HF_HOME/token"},
    {"passwords", ".netrc:.authinfo:.pgpass:.my.cnf", "NETRC:PGPASSFILE"},
    {"keyrings",
     ".local/share/keyrings:.local/share/kwalletd:.local/share/python_keyring:.password-store:"
     ".pki:.local/share/pki:.config/op:.config/1Password:.config/Bitwarden CLI:.config/sops/age",
     "PASSWORD_STORE_DIR"},
    {"browser profiles",
     ".mozilla:.librewolf:.thunderbird:.config/mozilla:.config/google-chrome:.config/chromium:"
     ".config/BraveSoftware:.config/microsoft-edge:.config/vivaldi:.config/opera:snap/firefox:"
     "snap/chromium:.var/app",
     "CHROME_CONFIG_HOME/chromium:CHROME_CONFIG_HOME/google-chrome"},
    {ORIGIN_SHELL_HISTORY,
     ".bash_history:.zsh_history:.zhistory:.histfile:.python_history:.node_repl_history:"
     ".psql_history:.mysql_history:.local/share/fish/fish_history:.local/share/atuin",
     "HISTFILE"},
    {ORIGIN_AGENT_SIGN_INS,
     ".claude/.credentials.json:.claude.json:.claude.json.backup:.claude/backups:.codex/auth.json:"
     ".gemini/oauth_creds.json:.config/github-copilot:.config/cursor/auth.json:"
     ".local/share/opencode/auth.json:.local/share/bawn/agents",
     "CLAUDE_CONFIG_DIR/.credentials.json:CLAUDE_CONFIG_DIR/.claude.json:CODEX_HOME/auth.json"},
};

/* A variable that points at /dev/null, or at a directory that holds the work, is not a store. */
static void hide_elsewhere(struct loader *loader, const char *name, const char *directory,
                           const char *beneath)
{
    const struct policy *policy = loader->policy;
    if (directory[0] != '/')
        return;
    autofree char *path = xasprintf("%s/%s", directory, beneath);
    path_clean(path);
    if (!path_within(path, "/dev") && !path_within(policy->home, path) &&
        !path_within(policy->start, path) && !policy_lists(policy, KEY_DENY_READ, path))
        add_default_path(loader, KEY_DENY_READ, name, path);
}

static void hide_moved(struct loader *loader, const struct store *store)
{
    autostrv struct strv variables = {0};
    strv_split(&variables, store->variables, ":");
    for_each_string (variable, &variables) {
        char *beneath = strchrnul(*variable, '/');
        if (*beneath)
            *beneath++ = '\0';
        const char *value = getenv(*variable);
        autostrv struct strv directories = {0};
        strv_split(&directories, value ? value : "", ":");
        for_each_string (directory, &directories)
            hide_elsewhere(loader, store->name, *directory, beneath);
    }
}

static void hide_store(struct loader *loader, const struct store *store, const char *config,
                       const char *data)
{
    autobuf struct buf path = {0};
    buf_add_text(&path, streq(loader->policy->home, "/") ? "" : loader->policy->home);
    buf_add_char(&path, '/');
    size_t home_len = path.len;
    for (const char *at = store->paths; *at; at += strcspn(at, ":"), at += *at != '\0') {
        buf_truncate(&path, home_len);
        buf_add(&path, at, strcspn(at, ":"));
        add_default_path(loader, KEY_DENY_READ, store->name, path.data);
        const char *relative = path.data + home_len;
        if (config && path_within(relative, ".config"))
            hide_elsewhere(loader, store->name, config, path_below(relative, ".config"));
        if (data && path_within(relative, ".local/share"))
            hide_elsewhere(loader, store->name, data, path_below(relative, ".local/share"));
    }
    hide_moved(loader, store);
}

/* Builds need these files for their mirrors, so each is hidden only if it may hold a credential. */
static void hide_if_secret(struct loader *loader, const char *directory, const char *name)
{
    static const char *const words[] = {"password", "passphrase", "token",   "secret",
                                        "apikey",   "api_key",    "api.key", "authorization"};
    autofree char *path = path_join(directory, name);
    autobuf struct buf text = {0};
    if (!read_regular(path, GIT_TEXT_MOST_BYTES, &text))
        return;
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasestr(buf_text(&text), words[i])) {
            add_default_path(loader, KEY_DENY_READ, "build settings with a credential", path);
            return;
        }
    }
}

void stores_hide(struct loader *loader)
{
    const char *home = loader->policy->home;
    const char *config = getenv("XDG_CONFIG_HOME");
    const char *data = getenv("XDG_DATA_HOME");
    for (size_t i = 0; i < ARRAY_LEN(stores); i++)
        hide_store(loader, &stores[i], config, data);
    autofree char *gradle = directory_from("GRADLE_USER_HOME", ".gradle");
    hide_if_secret(loader, gradle, "gradle.properties");
    hide_if_secret(loader, home, ".m2/settings.xml");

    autofree char *known_hosts = path_join(home, ".ssh/known_hosts");
    add_default_path(loader, KEY_ALLOW_READ, "known ssh hosts", known_hosts);
}
