#include "host/settings/dirs.h"

#include "lib/base/digest.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <ctype.h>
#include <pwd.h>
#include <string.h>

static char *cleaned(char *path)
{
    path_clean(path);
    return path;
}

char *path_from(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0] == '/' ? cleaned(xstrdup(value)) : NULL;
}

char *settings_home(void)
{
    char *home = path_from("HOME");
    if (home)
        return home;
    const struct passwd *entry = getpwuid(getuid());
    return cleaned(xstrdup(entry && entry->pw_dir[0] == '/' ? entry->pw_dir : "/nonexistent"));
}

char *directory_from(const char *variable, const char *fallback)
{
    char *named = path_from(variable);
    autofree char *home = named ? NULL : settings_home();
    return named ? named : path_join(home, fallback);
}

static char *own_path(const char *variable, const char *fallback, const char *relative)
{
    autofree char *base = directory_from(variable, fallback);
    return cleaned(xasprintf("%s/bawn/%s", base, relative));
}

char *settings_config_path(const char *relative)
{
    return own_path("XDG_CONFIG_HOME", ".config", relative);
}

char *settings_state_path(const char *relative)
{
    return own_path("XDG_STATE_HOME", ".local/state", relative);
}

char *settings_cache_path(const char *relative)
{
    return own_path("XDG_CACHE_HOME", ".cache", relative);
}

char *settings_workspace_id(const char *workspace)
{
    char hex[DIGEST_HEX_SIZE];
    digest_hex(workspace, strlen(workspace), hex);
    /* Short, because programs put Unix sockets in their caches. */
    char *id = xasprintf("%.16s-%.24s", path_name(workspace), hex);
    for (char *at = id; *at; at++) {
        if (!isalnum((unsigned char)*at) && (*at != '-' || at == id))
            *at = '_';
    }
    return id;
}

bool settings_may_keep(const char *path)
{
    if (geteuid() != 0)
        return true;
    struct stat status;
    autofree char *existing = nearest_directory(path, &status);
    return status.st_uid == 0;
}

char *settings_undo_path(void)
{
    autofree char *usual = settings_state_path(RUNS_NAME "/undo");
    struct stat status;
    autofree char *existing = nearest_directory(usual, &status);
    if ((geteuid() != 0 || status.st_uid == 0) && access(existing, W_OK) == 0)
        return steal(usual);
    /* Another user may have taken the name, and then no write is made. */
    autofree char *spare = xasprintf("/tmp/.bawn-undo-%u", geteuid());
    (void)mkdir(spare, S_IRWXU);
    bool is_own =
        lstat(spare, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
    return is_own ? steal(spare) : steal(usual);
}
