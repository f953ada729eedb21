#include "host/limits/user.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/cgroup/controller.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

struct account {
    uid_t uid;
    gid_t gid;
    char *name; /* NULL for an ID that the user database lacks */
    char *home;
};

/* The largest value means "leave unchanged" to the kernel. */
static const uint64_t MOST_ID = UINT32_MAX - 1;

static void account_free(struct account *account)
{
    free(account->name);
    free(account->home);
}

static int find_group(const char *name, struct account *account, struct error *err)
{
    uint64_t number = 0;
    if (!parse_uint(name, MOST_ID, &number)) {
        const struct group *entry = getgrnam(name);
        if (!entry)
            return fail(err, "there is no group \"%s\"", name);
        number = entry->gr_gid;
    }
    account->gid = (gid_t)number;
    return 0;
}

static int find_account(const char *text, const char *workspace, struct account *account,
                        struct error *err)
{
    const char *colon = strchr(text, ':');
    autofree char *name = xstrndup(text, strcspn(text, ":"));
    bool by_owner = streq(name, "owner");
    struct stat info = {0};
    bool has_workspace = workspace && stat(workspace, &info) == 0;
    uint64_t number = info.st_uid;
    if (by_owner && !has_workspace)
        return fail(err, "there is no workspace to take the owner of");
    bool numeric = by_owner || parse_uint(name, MOST_ID, &number);
    const struct passwd *entry = numeric ? getpwuid((uid_t)number) : getpwnam(name);
    if (!entry && !numeric) {
        error_set(err, 0, "there is no user \"%s\"", name);
        return fail_with_fix(err, "give a name, a number or \"owner\", with :GROUP if need be");
    }
    account->uid = entry ? entry->pw_uid : (uid_t)number;
    account->gid = entry ? entry->pw_gid : (gid_t)number;
    if (entry) {
        account->name = xstrdup(entry->pw_name);
        account->home = xstrdup(entry->pw_dir);
    }
    /* The workspace's group is the one that its files need, unless a chown left it as root's. */
    if ((by_owner || !entry) && has_workspace && info.st_uid == account->uid && info.st_gid != 0)
        account->gid = info.st_gid;
    return colon ? find_group(colon + 1, account, err) : 0;
}

static int take_ids(const struct account *account, struct error *err)
{
    uid_t uid = account->uid;
    gid_t gid = account->gid;
    if ((account->name ? initgroups(account->name, gid) : setgroups(0, NULL)) < 0 ||
        setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return fail_errno(err, "cannot become user %u and group %u", uid, gid);
    /* Otherwise /proc/self stays root's, and the ID maps cannot be written. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0)
        return fail_errno(err, "cannot regain this process's /proc entries");
    return 0;
}

static bool owns_directory(const char *path)
{
    struct stat info;
    return path && *path == '/' && stat(path, &info) == 0 && S_ISDIR(info.st_mode) &&
           info.st_uid == geteuid();
}

/* Called as the user, so that a link in a shared directory gains nothing. */
static int choose_home(struct account *account, struct error *err)
{
    if (owns_directory(account->home))
        return 0;
    free(account->home);
    const char *inherited = getenv("HOME");
    if (owns_directory(inherited)) {
        account->home = xstrdup(inherited);
        return 0;
    }
    account->home = xasprintf("/var/tmp/bawn-home-%u", account->uid);
    struct stat info;
    if ((mkdir(account->home, 0700) < 0 && errno != EEXIST) || lstat(account->home, &info) < 0)
        error_set(err, errno, "cannot create the home directory %s", account->home);
    else if (!S_ISDIR(info.st_mode) || info.st_uid != account->uid || (info.st_mode & 077))
        error_set(err, 0, "%s is not a private directory of user %u", account->home, account->uid);
    else
        return 0;
    return fail_with_fix(err, "set HOME to a directory that this user owns");
}

static int set_environment(const struct account *account, struct error *err)
{
    static const char *const stale[] = {
        "XDG_CONFIG_HOME", "XDG_STATE_HOME",           "XDG_CACHE_HOME", "XDG_DATA_HOME",
        "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "MAIL",
    };
    for_each_in (variable, stale)
        if (!owns_directory(getenv(*variable)))
            (void)unsetenv(*variable);
    autofree char *name = account->name ? xstrdup(account->name) : xasprintf("%u", account->uid);
    if (setenv("HOME", account->home, 1) < 0 || setenv("USER", name, 1) < 0 ||
        setenv("LOGNAME", name, 1) < 0)
        return fail_errno(err, "cannot set the environment");
    return 0;
}

int user_switch(const struct policy *policy, struct error *err)
{
    const struct rule *rule = policy_get(policy, KEY_USER);
    if (!rule)
        return 0;
    __attribute__((cleanup(account_free))) struct account account = {0};
    if (find_account(rule->text, policy->workspace, &account, err) < 0)
        return fail_within(err, "--user %s", rule->text);
    bool names_group = strchr(rule->text, ':') != NULL;
    if (account.uid == geteuid() && (!names_group || account.gid == getegid()))
        return 0;
    if (geteuid() != 0) {
        error_set(err, 0, "--user %s: only root can run a command as someone else", rule->text);
        return fail_with_fix(err, "leave --user out");
    }
    if (take_ids(&account, err) < 0 || choose_home(&account, err) < 0 ||
        set_environment(&account, err) < 0)
        return fail_within(err, "--user %s", rule->text);
    return 1;
}

int user_check_policy(const struct policy *before, const struct policy *after, struct error *err)
{
    for_each_string (source, &before->sources) {
        if (strv_contains(&after->sources, *source))
            continue;
        error_set(err, 0, "with --user, the rules in %s would no longer apply", *source);
        return fail_with_fix(err, "move them to a file that the user can read, and name it with "
                                  "--settings");
    }
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const struct rule *was = policy_get(before, CONTROLLERS[i].key);
        const struct rule *now = policy_get(after, CONTROLLERS[i].key);
        if (now && (!was || was->number > now->number)) {
            autofree char *described = rule_describe(now);
            error_set(err, 0, "with --user, %s is read too late to be enforced", described);
            return fail_with_fix(err, "pass it as %s", key_flag(now->key));
        }
    }
    return 0;
}
