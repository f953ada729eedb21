#include "tools/propose/mirrors.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/git/files.h"
#include "lib/policy/glob.h"
#include "tools/propose/urls.h"

#include <fcntl.h>
#include <string.h>

const struct ecosystem ecosystems[] = {
    {"npm", "package.json", "NPM_CONFIG_REGISTRY NPM_CONFIG_@*:REGISTRY YARN_NPM_REGISTRY_SERVER",
     "$NPM_CONFIG_USERCONFIG $npm_config_userconfig $NPM_CONFIG_GLOBALCONFIG ~/.npmrc "
     "~/.yarnrc.yml /etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc",
     "registry npmRegistryServer", "`npm config get registry` prints the one that it uses"},
    {"pip", "pyproject.toml requirements.txt setup.py setup.cfg Pipfile",
     "PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL",
     "$PIP_CONFIG_FILE $XDG_CONFIG_HOME/pip/pip.conf ~/.config/pip/pip.conf ~/.pip/pip.conf "
     "/etc/pip.conf /etc/xdg/pip/pip.conf",
     "index-url extra-index-url index_url extra_index_url",
     "`pip install --help` names its default under --index-url"},
    {"cargo", "Cargo.toml", "CARGO_REGISTRIES_*_INDEX",
     "$CARGO_HOME/config.toml $CARGO_HOME/config ~/.cargo/config.toml ~/.cargo/config",
     "index registry", "`bawn run -- cargo fetch` names the hosts that it was refused"},
    {"Go", "go.mod go.work", "GOPROXY GOSUMDB", "$GOENV $XDG_CONFIG_HOME/go/env ~/.config/go/env",
     "GOPROXY GOSUMDB", "`go env GOPROXY GOSUMDB` prints the ones that it uses"},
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
