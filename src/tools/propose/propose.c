#include "tools/propose/propose.h"

#include "lib/base/child.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/git/files.h"
#include "lib/policy/glob.h"
#include "lib/policy/program.h"
#include "tools/check/check.h"
#include "tools/propose/urls.h"

#include <fcntl.h>
#include <string.h>

enum {
    PATIENCE_MS = 10000,
};

/* Where the user's package managers download from. */
static const struct ecosystem {
    const char *name;
    /* Separated by spaces. */
    const char *markers;   /* files that show that a project uses it */
    const char *variables; /* patterns of variables that hold URLs */
    const char *files;     /* ~/PATH, an absolute path, or $VARIABLE[/PATH] */
    const char *keys;
    /* Where none is configured: a command that prints the usual URLs, or else those URLs. */
    const char *ask[5];
    const char *usual;
} ecosystems[] = {
    {"npm", "package.json", "NPM_CONFIG_REGISTRY NPM_CONFIG_@*:REGISTRY YARN_NPM_REGISTRY_SERVER",
     "$NPM_CONFIG_USERCONFIG $npm_config_userconfig $NPM_CONFIG_GLOBALCONFIG ~/.npmrc "
     "~/.yarnrc.yml /etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc",
     "registry npmRegistryServer", .ask = {"npm", "config", "get", "registry"}},
    {"pip", "pyproject.toml requirements.txt setup.py setup.cfg Pipfile",
     "PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL",
     "$PIP_CONFIG_FILE $XDG_CONFIG_HOME/pip/pip.conf ~/.config/pip/pip.conf ~/.pip/pip.conf "
     "/etc/pip.conf /etc/xdg/pip/pip.conf",
     "index-url extra-index-url index_url extra_index_url",
     .ask = {"python3", "-I", "-c",
             "from pip._internal.models.index import PyPI as p; print(p.url, 'https://' + "
             "p.file_storage_domain)"}},
    {"cargo", "Cargo.toml", "CARGO_REGISTRIES_*_INDEX",
     "$CARGO_HOME/config.toml $CARGO_HOME/config ~/.cargo/config.toml ~/.cargo/config",
     "index registry", .usual = "https://index.crates.io https://static.crates.io"},
    {"Go", "go.mod go.work", "GOPROXY GOSUMDB", "$GOENV $XDG_CONFIG_HOME/go/env ~/.config/go/env",
     "GOPROXY GOSUMDB", .usual = "https://proxy.golang.org https://sum.golang.org"},
};

/* Whether the workspace, or a directory directly in it, has one of the markers. */
static bool ecosystem_is_used(const struct ecosystem *ecosystem, const char *workspace)
{
    autostrv struct strv markers = {0};
    autostrv struct strv folders = {0};
    strv_split(&markers, ecosystem->markers, " ");
    if (list_names(AT_FDCWD, workspace, &folders) < 0)
        return false;
    strv_add(&folders, ".");
    for_each_string (folder, &folders) {
        for_each_string (marker, &markers) {
            autofree char *path = xasprintf("%s/%s/%s", workspace, *folder, *marker);
            if (access(path, F_OK) == 0)
                return true;
        }
    }
    return false;
}

/* NULL if its variable is not set. The caller frees it. */
static char *expand(const char *file, const char *home)
{
    const char *rest = strchrnul(file, '/');
    autofree char *variable = file[0] == '$' ? xstrndup(file + 1, (size_t)(rest - file - 1)) : NULL;
    const char *base = variable ? getenv(variable) : file[0] == '~' ? home : "";
    return base && (*base || !variable) ? xasprintf("%s%s", base, rest) : NULL;
}

/* The project's own files are not read: whoever wrote them could name any host. */
static void ecosystem_hosts(const struct ecosystem *ecosystem, const char *home, struct strv *hosts)
{
    autostrv struct strv patterns = {0};
    autostrv struct strv files = {0};
    strv_split(&patterns, ecosystem->variables, " ");
    strv_split(&files, ecosystem->files, " ");
    for (char **entry = environ; *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        for_each_string (pattern, &patterns) {
            if (glob_match_name(*pattern, name, true))
                urls_take_hosts(*entry + strlen(name), hosts);
        }
    }
    for_each_string (file, &files) {
        autofree char *path = expand(*file, home);
        autobuf struct buf text = {0};
        if (path && read_regular(path, GIT_TEXT_MOST_BYTES, &text))
            urls_take_configured(buf_text(&text), ecosystem->keys, hosts);
    }
}

/* The command runs in /, so it reads nothing of the project's. */
static void ecosystem_usual_hosts(const struct ecosystem *ecosystem, const struct policy *policy,
                                  struct strv *hosts)
{
    autofree char *program = ecosystem->usual ? NULL : program_find(policy, ecosystem->ask[0]);
    autobuf struct buf urls = {0};
    autobuf struct buf complaints = {0};
    char *argv[ARRAY_LEN(ecosystem->ask)];
    memcpy(argv, ecosystem->ask, sizeof argv);
    argv[0] = program;
    if (!program || child_capture(argv, &(struct buf){0}, &urls, &complaints, PATIENCE_MS) == 0)
        urls_take_hosts(ecosystem->usual ? ecosystem->usual : buf_text(&urls), hosts);
}

/* Adds a line of a JSON list. Takes `value`. */
static void add_entry(struct buf *list, json_t *value, const char *comment)
{
    autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
    if (text)
        buf_printf(list, "      %s,%s%s\n", text, *comment ? " // " : "", comment);
}

static void print_list(struct buf *out, const char *comment, const char *key,
                       const struct buf *list)
{
    buf_printf(out, "    // %s\n    \"%s\": [%s%s%s],\n", comment, key, list->len ? "\n" : "",
               buf_text(list), list->len ? "    " : "");
}

static void propose_network(const struct policy *defaults, struct buf *out, struct strv *advice)
{
    autobuf struct buf open = {0};
    autobuf struct buf downloads = {0};
    autojson json_t *seen = json_object();
    for_each_in (tool, ecosystems) {
        autostrv struct strv hosts = {0};
        if (!ecosystem_is_used(tool, defaults->workspace))
            continue;
        ecosystem_hosts(tool, defaults->home, &hosts);
        autofree char *comment = xasprintf(
            hosts.count ? "from your %s configuration" : "%s's usual registry", tool->name);
        if (hosts.count == 0)
            ecosystem_usual_hosts(tool, defaults, &hosts);
        for_each_string (name, &hosts) {
            struct host_pattern pattern;
            struct host example;
            if (set_add(seen, *name) &&
                host_pattern_parse(*name, &pattern, &(struct error){0}) == 0)
                add_entry(check_takes_uploads(&pattern, &example) ? &downloads : &open,
                          json_string(*name), comment);
        }
        if (hosts.count > 0)
            continue;
        strv_printf(advice, "%s is not installed, so add its registry's hosts yourself",
                    tool->name);
        buf_printf(&open, "      // To do: %s.\n", advice->items[advice->count - 1]);
    }
    buf_add_text(out, "  \"network\": {\n");
    print_list(
        out, "No other host can be reached. `bawn run --learn FILE` finds those that a job lacks.",
        "allowedDomains", &open);
    if (downloads.len > 0)
        print_list(out, "Downloads only, since these hosts also take uploads.", "allowRead",
                   &downloads);
    buf_add_text(out, "  },\n");
}

static void propose_files(const struct policy *defaults, struct buf *out)
{
    autofindings struct findings found = {0};
    autobuf struct buf hidden = {0};
    check_workspace(defaults, &found);
    for_each_finding (item, &found) {
        if (!item->file)
            continue;
        /* With ./ in front, a name is never taken for ~ or a variable. */
        autofree char *path = xasprintf("./%s", path_below(item->file, defaults->workspace));
        add_entry(&hidden,
                  glob_has_wildcard(path) || strpbrk(path, "\\$")
                      ? json_pack("{ss sb}", "path", path, "literal", true)
                      : json_string(path),
                  "");
    }
    buf_add_text(out, "  \"filesystem\": {\n");
    print_list(out, "Files here that look like secrets. Credential stores are hidden by default.",
               "denyRead", &hidden);
    buf_add_text(out,
                 "    // The workspace, /tmp and package caches are writable. To add a directory:\n"
                 "    // \"allowWrite\": [\"../shared\"],\n"
                 "  },\n");
}

void propose_settings(const struct policy *defaults, struct buf *text, struct strv *advice)
{
    buf_add_text(text,
                 "// This project's sandbox; see bawn-settings(5). Rules that allow something\n"
                 "// count once you have run `bawn trust`, and again after each edit.\n{\n");
    propose_network(defaults, text, advice);
    propose_files(defaults, text);
    buf_add_text(text, "  // A token that the command can use but never sees:\n"
                       "  // \"credentials\": {\"envVars\": [{\"name\": \"API_TOKEN\", "
                       "\"injectHosts\": [\"api.example.com\"]}]},\n}\n");
}
