#include "tools/propose/mirrors.h"

#include "lib/base/child.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/git/files.h"
#include "lib/policy/glob.h"
#include "lib/policy/program.h"
#include "tools/propose/urls.h"

#include <fcntl.h>
#include <string.h>

enum {
    PATIENCE_MS = 10000,
};

const struct ecosystem ecosystems[] = {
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
    {0},
};

bool ecosystem_is_used(const struct ecosystem *ecosystem, const char *workspace)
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

void ecosystem_hosts(const struct ecosystem *ecosystem, const char *home, struct strv *hosts)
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
void ecosystem_usual_hosts(const struct ecosystem *ecosystem, const struct policy *policy,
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
