#include "host/plan/system_files.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/start.h"

#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>

enum {
    MOST_HOSTS_BYTES = 64 << 10,
    MOST_FILE_BYTES = 16 << 20,
    MOST_SSH_FILES = 64,
};

static void add(struct strv *files, const char *path, char *content)
{
    strv_add(files, path);
    strv_add_owned(files, content);
}

static bool load(const struct policy *policy, const char *path, size_t limit, struct buf *content)
{
    struct error err;
    return verdict_read(policy, path).outcome != OUTCOME_DENY &&
           read_file(AT_FDCWD, path, limit, content, &err) == 0;
}

static void keep_local_names(const struct policy *policy, const char *line, struct buf *out)
{
    autofree char *entry = xstrndup(line, strcspn(line, "#"));
    autostrv struct strv words = {0};
    strv_split(&words, entry, " \t\r");
    if (words.count < 2 || (!starts_with(words.items[0], "127.") && !streq(words.items[0], "::1")))
        return;
    for (size_t i = 1; i < words.count; i++) {
        struct host name;
        struct error err;
        if (host_parse(words.items[i], strlen(words.items[i]), &name, &err) == 0 &&
            !streq(name.text, "localhost") &&
            verdict_connect(policy, &name, 0).outcome != OUTCOME_ALLOW)
            buf_printf(out, "%s %s\n", words.items[0], name.text);
    }
}

/* A real address in here would take a client past the resolver, and its name would be lost. Only
 * names of loopback stay, which mean the sandbox's own. */
static char *make_hosts(const struct policy *policy, const char *own)
{
    struct buf hosts = {0};
    buf_printf(&hosts, "127.0.0.1 localhost\n::1 localhost\n127.0.0.1 %s\n::1 %s\n", own, own);
    autobuf struct buf original = {0};
    autostrv struct strv lines = {0};
    if (load(policy, "/etc/hosts", MOST_HOSTS_BYTES, &original))
        strv_split(&lines, buf_text(&original), "\n");
    for_each_string (line, &lines)
        keep_local_names(policy, *line, &hosts);
    return buf_take(&hosts);
}

static bool lists_id(const char *table, unsigned id)
{
    for (const char *line = table; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *field = line;
        for (int skipped = 0; skipped < 2; skipped++) {
            field += strcspn(field, ":\n");
            field += *field == ':';
        }
        char *end = NULL;
        if (*field != '\n' && strtoul(field, &end, 10) == id && end != field && *end == ':')
            return true;
    }
    return false;
}

/* Users from LDAP, sssd or systemd-homed are not in the files, and their services are outside. */
static void add_accounts(const struct policy *policy, struct strv *files)
{
    autobuf struct buf users = {0};
    if (!load(policy, "/etc/passwd", MOST_FILE_BYTES, &users) ||
        lists_id(buf_text(&users), getuid()))
        return;
    const struct passwd *user = getpwuid(getuid());
    if (user)
        add(files, "/etc/passwd",
            xasprintf("%s:x:%u:%u:%s:%s:%s\n%s", user->pw_name, user->pw_uid, user->pw_gid,
                      user->pw_gecos, user->pw_dir, user->pw_shell, buf_text(&users)));
    autobuf struct buf groups = {0};
    if (!load(policy, "/etc/group", MOST_FILE_BYTES, &groups) ||
        lists_id(buf_text(&groups), getgid()))
        return;
    const struct group *group = getgrgid(getgid());
    if (group)
        add(files, "/etc/group",
            xasprintf("%s:x:%u:\n%s", group->gr_name, group->gr_gid, buf_text(&groups)));
}

static void list_ssh_includes(const char *config, struct strv *paths)
{
    for (const char *line = config; *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");
        if (strncasecmp(line, "include", strlen("include")) != 0)
            continue;
        autofree char *entry = xstrndup(line, strcspn(line, "#\n"));
        autostrv struct strv words = {0};
        strv_split(&words, entry, " \t\r=\"");
        for (size_t i = 1; i < words.count; i++) {
            autofree char *pattern = path_join("/etc/ssh", words.items[i]);
            glob_t matches = {0};
            (void)glob(pattern, GLOB_NOSORT, NULL, &matches);
            for (size_t match = 0; match < matches.gl_pathc; match++) {
                autofree char *real = real_path(matches.gl_pathv[match]);
                if (paths->count < MOST_SSH_FILES && !strv_contains(paths, real))
                    strv_add(paths, real);
            }
            globfree(&matches);
        }
    }
}

/* Inside, root's files belong to nobody, and ssh refuses an included file with such an owner. */
static void add_ssh_includes(const struct policy *policy, struct strv *files)
{
    autostrv struct strv paths = {0};
    if (getuid() != 0)
        strv_add(&paths, "/etc/ssh/ssh_config");
    for (size_t i = 0; i < paths.count; i++) {
        autobuf struct buf content = {0};
        if (!load(policy, paths.items[i], MOST_FILE_BYTES, &content))
            continue;
        list_ssh_includes(buf_text(&content), &paths);
        if (i > 0)
            add(files, paths.items[i], buf_take(&content));
    }
}

void system_files_list(const struct policy *policy, struct strv *files)
{
    char own[HOST_NAME_MAX + 1] = "";
    (void)gethostname(own, sizeof own - 1);
    /* With no search line, a refused name would be tried again under the machine's domain. */
    add(files, "/etc/resolv.conf",
        xasprintf("nameserver " RESOLVER_ADDRESS "\n%s", strchr(own, '.') ? "search .\n" : ""));
    add(files, "/etc/hosts", make_hosts(policy, own));
    add(files, "/etc/nsswitch.conf", xstrdup("passwd: files\ngroup: files\nhosts: files dns\n"));
    add_accounts(policy, files);
    add_ssh_includes(policy, files);
}
