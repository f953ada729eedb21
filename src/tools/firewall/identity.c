#include "tools/firewall/identity.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>

enum {
    /* Neither distributions nor systemd hand these out, and a rootless container has them. */
    FIRST_ID = 65100,
    LAST_ID = 65199,
    MOST_TABLE_BYTES = 16 << 20,
};

static void read_lines(const char *path, struct strv *lines)
{
    autobuf struct buf text = {0};
    struct error ignored;
    if (read_file(AT_FDCWD, path, MOST_TABLE_BYTES, &text, &ignored) == 0)
        strv_split(lines, buf_text(&text), "\n");
}

/* For tables of three columns, of which the last is a length and `column` the start. */
static bool is_in_ranges(const char *path, size_t column, uid_t id)
{
    autostrv struct strv lines = {0};
    read_lines(path, &lines);
    for_each_string (line, &lines) {
        autostrv struct strv words = {0};
        strv_split(&words, *line, ": ");
        uint64_t start = 0;
        uint64_t length = 0;
        if (words.count == 3 && parse_uint(words.items[column], UINT32_MAX, &start) &&
            parse_uint(words.items[2], UINT32_MAX, &length) && id >= start && id - start < length)
            return true;
    }
    return false;
}

/* A zombie counts for nothing, unless other threads of it still run. */
static bool runs_as(const char *process, const char *id)
{
    autofree char *path = xasprintf("/proc/%s/status", process);
    autostrv struct strv lines = {0};
    autostrv struct strv ids = {0};
    read_lines(path, &lines);
    bool is_zombie = strv_contains(&lines, "State:\tZ (zombie)");
    if (is_zombie && strv_contains(&lines, "Threads:\t1"))
        return false;
    for_each_string (line, &lines) {
        if (starts_with(*line, "Uid:"))
            strv_split(&ids, *line, "\t");
    }
    return strv_contains(&ids, id);
}

static bool has_process(uid_t id, pid_t ending)
{
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, "/proc", &names) < 0)
        return true;
    autofree char *text = xasprintf("%u", id);
    for_each_string (name, &names) {
        uint64_t pid = 0;
        if (parse_uint(*name, INT32_MAX, &pid) && (pid_t)pid != ending && runs_as(*name, text))
            return true;
    }
    return false;
}

static const char *objection(uid_t id, pid_t ending)
{
    if (!is_in_ranges("/proc/self/uid_map", 0, id) || !is_in_ranges("/proc/self/gid_map", 0, id))
        return "it does not exist in this user namespace";
    if (id == 0 || getpwuid(id) || getgrgid(id))
        return "it belongs to an account or a group";
    if (is_in_ranges("/etc/subuid", 1, id) || is_in_ranges("/etc/subgid", 1, id))
        return "/etc/subuid or /etc/subgid lets a user take it";
    return has_process(id, ending) ? "a process runs under it" : NULL;
}

int identity_choose(const char *named, pid_t ending, uid_t *id, struct error *err)
{
    uint64_t first = FIRST_ID;
    if (named && !parse_uint(named, UINT32_MAX - 1, &first))
        return fail(err, "--gateway-id takes a number");
    for (*id = (uid_t)first; *id <= (named ? first : LAST_ID); ++*id) {
        if (!objection(*id, ending))
            return 0;
    }
    const char *why = objection((uid_t)first, ending);
    error_set(err, 0, "the gateway cannot run under ID %u: %s", (uid_t)first,
              why ? why : "it was in use");
    return fail_with_fix(err, "name an ID that nothing else uses, with --gateway-id");
}
