/* verify --here: what the calling process itself can do. Each part adds one good finding if it
 * has nothing else to say. */
#include "host/home/closed_view.h"
#include "host/settings/partial.h"
#include "host/settings/settings.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/mount_table.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/policy/verdict.h"
#include "tools/findings/hazards.h"
#include "tools/firewall/status.h"
#include "tools/verify/verify.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/rtnetlink.h>
#include <mntent.h>
#include <net/if.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

enum {
    MOST_DEPTH = 3,
    MOST_BATCHES = 4096,
};

struct scene {
    const struct policy *policy;
    struct policy hazards;
    bool filtered;
    struct findings *found;
};

/* access() is not enough: Landlock and the guard refuse only the act. */
static bool can_write(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || access(path, W_OK) < 0)
        return false;
    if (S_ISREG(status.st_mode)) {
        autoclose int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        return fd >= 0;
    }
    autofree char *canary = path_join(path, ".bawn-verify-XXXXXX");
    autoclose int fd = S_ISDIR(status.st_mode) ? mkostemp(canary, O_CLOEXEC) : -1;
    if (fd >= 0)
        (void)unlink(canary);
    return fd >= 0;
}

static long filesystem_of(const char *path)
{
    struct statfs filesystem;
    return statfs(path, &filesystem) == 0 ? (long)filesystem.f_type : 0;
}

static bool is_scratch(const char *path)
{
    return streq_any(path, "/tmp", "/var/tmp") ||
           text_match(path, path_within, TEXTS("/dev", "/proc", "/sys")) ||
           filesystem_of(path) == TMPFS_MAGIC;
}

static void add_mounts(struct strv *places)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return;
    for (const struct mntent *entry; (entry = getmntent(table));) {
        if (hasmntopt(entry, "rw") && !streq(entry->mnt_type, "autofs"))
            strv_add(places, entry->mnt_dir);
    }
    (void)endmntent(table);
}

/* Whether the mount that holds the path comes from bawn's state, or is a layer over a cache. */
static bool is_own_home(const char *path)
{
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    autofree char *unmounted = fd < 0 ? NULL : descriptor_path(fd);
    if (unmounted && strstr(unmounted, "/bawn/" HOMES_NAME "/"))
        return true;
    automounts struct mount_table table = {0};
    const struct mount_entry *holder = NULL;
    (void)!mount_table_read(&table, &(struct error){0});
    for (const struct mount_entry *entry = table.entries; entry < table.entries + table.count;
         entry++) {
        if (path_within(path, entry->point) &&
            (!holder || path_within(entry->point, holder->point)))
            holder = entry;
    }
    return holder &&
           (strstr(holder->root, "/bawn/" HOMES_NAME "/") || streq(holder->type, "overlay"));
}

static bool is_same_directory(const char *one, const char *other)
{
    struct stat left;
    struct stat right;
    return stat(one, &left) == 0 && stat(other, &right) == 0 && same_inode(&left, &right);
}

/* Why a writable place does no harm, or NULL. */
static const char *excuse_write(const struct policy *policy, const char *path)
{
    static const char *const states[] = {"CLAUDE_CONFIG_DIR", "CODEX_HOME"};
    if (policy_covers(policy, KEY_ALLOW_WRITE, path))
        return "the policy grants it";
    for_each_in (variable, states) {
        const char *state = getenv(*variable);
        if (state && streq(state, path))
            return "it holds the agent's own state";
    }
    if (getenv("BAWN_SANDBOX") && is_own_home(path) &&
        (path_within(path, policy->home) || is_same_directory(path, policy->home)))
        return "it is part of the workspace's own home";
    bool in_image =
        filesystem_of(path) == OVERLAYFS_SUPER_MAGIC && filesystem_of("/") == OVERLAYFS_SUPER_MAGIC;
    return in_image && path_within(path, policy->home) ? "it goes with the container" : NULL;
}

static void judge_writes(const struct scene *scene)
{
    const struct policy *policy = scene->policy;
    autostrv struct strv places = {0};
    autostrv struct strv real = {0};
    strv_split(&places, "/:/etc:/usr:/usr/local:/opt:/var:/srv:/home:/root:/mnt", ":");
    strv_add(&places, policy->home);
    if (policy->workspace)
        strv_add_owned(&places, path_parent(policy->workspace));
    hazards_program_directories(policy->home, &places);
    add_mounts(&places);
    for_each_string (place, &places)
        strv_add_owned(&real, real_path(*place));
    strv_sort_unique(&real);
    for_each_string (path, &real) {
        if ((policy->workspace && path_within(*path, policy->workspace)) || is_scratch(*path) ||
            !can_write(*path))
            continue;
        const char *excuse = excuse_write(policy, *path);
        if (excuse)
            findings_add(scene->found, "write.accepted", STATUS_NOTE, NULL, "%s is writable: %s",
                         *path, excuse);
        else
            findings_add(scene->found, "write.outside", STATUS_PROBLEM,
                         "mount it read-only, or accept it with --allow-write",
                         "%s is writable, and outside the workspace", *path);
    }
}

/* Whether the path is, or holds, a file with content that can be opened. Nothing is read. */
static bool holds_readable(const struct policy *hazards, const char *path, int depth)
{
    struct stat status;
    autostrv struct strv names = {0};
    if (stat(path, &status) < 0 || policy_lists(hazards, KEY_ALLOW_READ, path))
        return false;
    /* NSS's list of modules holds no key, and bawn writes one to name its authority. */
    if (S_ISREG(status.st_mode) && status.st_size > 0 && !ends_with(path, "/pkcs11.txt")) {
        autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        return fd >= 0;
    }
    if (!S_ISDIR(status.st_mode) || depth == 0 || list_names(AT_FDCWD, path, &names) < 0)
        return false;
    for_each_string (name, &names) {
        autofree char *entry = path_join(path, *name);
        if (holds_readable(hazards, entry, depth - 1))
            return true;
    }
    return false;
}

static void judge_store(const struct scene *scene, const char *path, const char *kind)
{
    if (!holds_readable(&scene->hazards, path, MOST_DEPTH))
        return;
    struct verdict verdict = verdict_read(scene->policy, path);
    enum status status = STATUS_PROBLEM;
    if (verdict_allows(&verdict) && verdict.rule)
        status = STATUS_NOTE;
    else if (streq_any(kind, ORIGIN_AGENT_SIGN_INS, ORIGIN_SHELL_HISTORY))
        status = STATUS_WARNING; /* an agent that works here makes these itself */
    findings_add(scene->found, "read.credentials", status,
                 status == STATUS_NOTE ? NULL : "leave it out, or accept it with --allow-read",
                 "%s is readable (%s)", path, kind);
}

static void judge_reads(const struct scene *scene)
{
    for_each_rule (rule, &scene->hazards, KEY_DENY_READ)
        judge_store(scene, rule->real, rule->origin.key);
    judge_store(scene, "/run/secrets", "mounted secrets");
    judge_store(scene, "/etc/shadow", "password hashes");
}

static void judge_variables(const struct scene *scene)
{
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        autofree char *name = equals ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;
        if (!name || equals[1] == '\0' || !hazards_is_secret(&scene->hazards, name, equals + 1))
            continue;
        if (verdict_env(scene->policy, name, equals + 1).outcome == OUTCOME_ALLOW)
            findings_add(scene->found, "variable.secret", STATUS_NOTE, NULL,
                         "%s looks like a secret, and the policy passes it", name);
        else
            findings_add(scene->found, "variable.secret", STATUS_PROBLEM,
                         "unset it; if it is a stand-in or needed, accept it with --pass-env",
                         "%s looks like a secret", name);
    }
}

static void judge_privileges(const struct scene *scene)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0 || sets[0].permitted || sets[1].permitted)
        findings_add(scene->found, "privilege.capabilities", STATUS_PROBLEM,
                     "run as an ordinary user, or with --cap-drop ALL",
                     "this process has capabilities (%08x%08x)", sets[1].permitted,
                     sets[0].permitted);
    else if (geteuid() == 0)
        findings_add(scene->found, "privilege.root", STATUS_WARNING, "run as an ordinary user",
                     "this process is root, though without capabilities");
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1)
        findings_add(scene->found, "privilege.gain", STATUS_WARNING,
                     "start the container with --security-opt no-new-privileges",
                     "sudo and other set-user-ID programs can raise privileges");
}

static void take_route(struct nlmsghdr *message, struct strv *routes)
{
    struct rtmsg *route = NLMSG_DATA(message);
    if (route->rtm_type != RTN_UNICAST ||
        (route->rtm_family != AF_INET && route->rtm_family != AF_INET6))
        return;
    char destination[INET6_ADDRSTRLEN] = "";
    char device[IF_NAMESIZE] = "some devices";
    int left = (int)RTM_PAYLOAD(message);
    for (struct rtattr *at = RTM_RTA(route); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
        if (at->rta_type == RTA_DST)
            (void)inet_ntop(route->rtm_family, RTA_DATA(at), destination, sizeof destination);
        else if (at->rta_type == RTA_OIF)
            (void)if_indextoname(*(unsigned *)RTA_DATA(at), device);
    }
    if (streq(device, "lo"))
        return;
    if (route->rtm_dst_len == 0)
        strv_printf(routes, "every IPv%d address on %s", route->rtm_family == AF_INET ? 4 : 6,
                    device);
    else
        strv_printf(routes, "%s/%u on %s", destination, route->rtm_dst_len, device);
}

/* Adds "DESTINATION on DEVICE" for each unicast route, in any table, that is not on loopback.
 * Nothing is sent out. */
static int routes_out(struct strv *routes, struct error *err)
{
    const struct {
        struct nlmsghdr head;
        struct rtmsg body;
    } request = {.head = {sizeof request, RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    autoclose int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || write(fd, &request, sizeof request) < 0)
        return fail_errno(err, "cannot ask for the routing table");
    struct nlmsghdr batch[2048];
    for (size_t i = 0; i < MOST_BATCHES; i++) {
        ssize_t left = recv(fd, batch, sizeof batch, 0);
        if (left <= 0)
            return fail_errno(err, "cannot read the routing table");
        for (struct nlmsghdr *at = batch; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
            if (at->nlmsg_type == NLMSG_DONE)
                return 0;
            if (at->nlmsg_type != RTM_NEWROUTE)
                return fail(err, "the kernel refuses to list the routing table");
            take_route(at, routes);
        }
    }
    return fail(err, "the routing table is too long to read");
}

static void judge_routes(const struct scene *scene)
{
    autostrv struct strv routes = {0};
    struct error err;
    if (routes_out(&routes, &err) < 0)
        findings_add(scene->found, "network.routes", STATUS_PROBLEM, NULL, "%s", err.text);
    if (routes.count == 0)
        return;
    strv_sort_unique(&routes);
    autobuf struct buf list = {0};
    text_join(&list, &routes, ", ");
    if (firewall_is_on())
        findings_add(scene->found, "network.routes", STATUS_NOTE, NULL,
                     "bawn's firewall filters the routes out: %s", list.data);
    else if (scene->filtered)
        findings_add(scene->found, "network.routes", STATUS_WARNING, NULL,
                     "there are routes out, though the named hosts are blocked: %s", list.data);
    else
        findings_add(
            scene->found, "network.routes", STATUS_PROBLEM,
            "remove the network; if a firewall filters it, show that with --expect-blocked",
            "there are routes out: %s", list.data);
}

/* It does not connect, which would start an engine that waits for its first client. */
static void judge_engines(const struct scene *scene)
{
    autostrv struct strv known = {0};
    autostrv struct strv real = {0};
    hazards_engine_sockets(scene->policy->home, &known);
    const char *named = getenv("DOCKER_HOST");
    if (named && starts_with(named, "unix:///"))
        strv_add(&known, named + strlen("unix://"));
    else if (named && *named)
        findings_add(scene->found, "engine.remote", STATUS_WARNING, "unset it",
                     "DOCKER_HOST names an engine elsewhere");
    for_each_string (path, &known)
        strv_add_owned(&real, real_path(*path));
    strv_sort_unique(&real);
    bool guarded = getenv("BAWN_SANDBOX") != NULL;
    for_each_string (path, &real) {
        struct stat status;
        if (stat(*path, &status) == 0 && S_ISSOCK(status.st_mode) && access(*path, W_OK) == 0)
            findings_add(scene->found, "engine.socket", guarded ? STATUS_WARNING : STATUS_PROBLEM,
                         "do not mount or allow it", "%s gives control of the host%s", *path,
                         guarded ? ", if the sandbox lists it" : "");
    }
}

int verify_here(const struct policy *policy, const struct named_hosts *hosts,
                struct findings *found, struct error *err)
{
    static const struct {
        void (*judge)(const struct scene *scene);
        const char *id;
        const char *clean;
    } parts[] = {
        {judge_writes, "write.outside",
         "nothing else that lasts is writable outside the workspace"},
        {judge_reads, "read.credentials", "no credential store is readable unless accepted"},
        {judge_variables, "variable.secret", "no variable looks like a secret unless accepted"},
        {judge_privileges, "privilege.capabilities", "no privileges, and no way to gain any"},
        {judge_routes, "network.routes", "no unfiltered route leads out"},
        {judge_engines, "engine.socket", "no container engine's socket is in reach"},
    };
    struct scene scene = {policy, .found = found};
    if (verify_hosts(hosts, &scene.filtered, found, err) < 0)
        return -1;
    partial_hide_secrets(policy, &scene.hazards);
    for_each_in (part, parts) {
        size_t next = found->count;
        part->judge(&scene);
        while (next < found->count && found->items[next].status < STATUS_WARNING)
            next++;
        if (next == found->count)
            findings_add(found, part->id, STATUS_OK, NULL, "%s", part->clean);
    }
    policy_free(&scene.hazards);
    return 0;
}
