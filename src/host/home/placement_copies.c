/* Writes the copies of settings into the workspace's home. A sandbox wrote everything else in
 * there, and another may be writing now, so each step goes by a descriptor and follows no link.
 *
 * The record has a line for each copy: its version in hex, a space, and where it is kept. */
#include "host/home/placements.h"
#include "host/home/without_secrets.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_BYTES = 64 << 20,
    VERSION_WIDTH = 17,
};

/* git matches these against a repository's real path, and $HOME is elsewhere on the landlock
 * boundary. */
static void spell_out_home(const struct policy *policy, struct buf *config)
{
    static const char *const conditions[] = {"\"gitdir:", "\"gitdir/i:"};
    for (size_t i = 0; i < ARRAY_LEN(conditions) && !strpbrk(policy->home, "\"\\\n"); i++) {
        autofree char *start = xasprintf("%s~/", conditions[i]);
        for (const char *at; (at = strstr(buf_text(config), start));) {
            autofree char *text = buf_take(config);
            buf_printf(config, "%.*s%s%s/%s", (int)(at - text), text, conditions[i], policy->home,
                       at + strlen(start));
        }
    }
}

static void make_content(const struct policy *policy, const struct placement *copy, struct buf *out)
{
    if (streq(copy->format, "path")) {
        buf_add_text(out, "# bawn left out your own file. This keeps the PATH that it gave you.\n"
                          "export PATH=");
        text_shell_quote(out, getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
        buf_add_char(out, '\n');
        return;
    }
    autobuf struct buf text = {0};
    if (!read_regular(copy->source, MOST_BYTES, streq(copy->format, "plain") ? out : &text) ||
        text.len == 0)
        return;
    /* Its tool stops at this line, rather than go on without the user's mirrors and limits. */
    if (without_secrets(policy, copy->format, text.data, text.len, out) < 0)
        buf_printf(out, "] bawn withheld this file, because it is not valid %s\n", copy->format);
    if (starts_with(copy->format, "git"))
        spell_out_home(policy, out);
}

/* Opens a directory of the home. With `repair`, whatever is in its way goes. */
static int enter(int parent, const char *name, bool repair)
{
    int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent, name, flags);
    if (fd < 0 && repair) {
        (void)unlinkat(parent, name, 0);
        (void)mkdirat(parent, name, 0700);
        fd = openat(parent, name, flags);
    }
    if (fd >= 0 && repair && faccessat(fd, ".", W_OK | X_OK, 0) < 0)
        (void)chmod(fd_path(fd).text, 0700);
    return fd;
}

static int open_parent(int home, const char *kept, bool repair)
{
    autostrv struct strv names = {0};
    strv_split(&names, kept, "/");
    int fd = enter(home, ".", repair);
    for (size_t i = 0; fd >= 0 && i + 1 < names.count; i++) {
        autoclose int parent = fd;
        fd = enter(parent, names.items[i], repair);
    }
    return fd;
}

/* A run that reads the file meanwhile gets the old one or the new one, whole. */
static int put_file(int directory, const char *name, const struct buf *content)
{
    autofree char *draft = xasprintf("%s.bawn-%d", name, (int)getpid());
    (void)unlinkat(directory, draft, 0);
    autoclose int fd = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (write_all(fd, buf_text(content), content->len) == 0 &&
        (renameat(directory, draft, directory, name) == 0 ||
         (errno == EISDIR && remove_tree(directory, name) == 0 &&
          renameat(directory, draft, directory, name) == 0)))
        return 0;
    int code = errno;
    (void)unlinkat(directory, draft, 0);
    errno = code;
    return -1;
}

static int write_copy(const struct policy *policy, const struct placement *copy, int home,
                      struct error *err)
{
    autobuf struct buf content = {0};
    make_content(policy, copy, &content);
    autoclose int directory = open_parent(home, copy->kept, true);
    if (directory < 0 || put_file(directory, path_name(copy->kept), &content) < 0)
        return fail_errno(err, "cannot copy %s into the workspace's home", copy->path);
    return 0;
}

static void remove_unlisted(const struct placements *list, int home, const char *line)
{
    if (strlen(line) <= VERSION_WIDTH)
        return;
    const char *kept = line + VERSION_WIDTH;
    for_each_placement (item, list) {
        if (item->kind == PLACED_COPY && streq(item->kept, kept))
            return;
    }
    autoclose int directory = open_parent(home, kept, false);
    if (directory >= 0)
        (void)unlinkat(directory, path_name(kept), 0);
}

int placements_refresh(const struct policy *policy, const struct placements *list, int home,
                       const char *record, struct error *err)
{
    autobuf struct buf before = {0};
    autostrv struct strv lines = {0};
    if (read_regular(record, MOST_BYTES, &before))
        strv_split(&lines, buf_text(&before), "\n");
    autobuf struct buf now = {0};
    for_each_placement (item, list) {
        if (item->kind != PLACED_COPY)
            continue;
        autofree char *line = xasprintf("%016" PRIx64 " %s", item->version, item->kept);
        struct stat status;
        bool is_current = strv_contains(&lines, line) &&
                          fstatat(home, item->kept, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                          S_ISREG(status.st_mode);
        if (!is_current && write_copy(policy, item, home, err) < 0)
            return -1;
        if (!strchr(line, '\n'))
            buf_printf(&now, "%s\n", line);
    }
    if (streq(buf_text(&now), buf_text(&before)))
        return 0;
    for_each_string (line, &lines)
        remove_unlisted(list, home, *line);
    return put_file(AT_FDCWD, record, &now) < 0 ? fail_errno(err, "cannot write %s", record) : 0;
}

void placements_list_filtered(const struct policy *policy, struct strv *paths)
{
    autoplacements struct placements list = {0};
    autoresolver struct resolver resolver = {0};
    if (policy->layout.store)
        placements_find(policy, &resolver, NULL, &list);
    for_each_placement (item, &list) {
        autobuf struct buf text = {0};
        autobuf struct buf kept = {0};
        if (item->kind == PLACED_COPY &&
            layout_find(&policy->layout, item->path)->kind == AREA_COPY &&
            !streq_any(item->format, "path", "plain") &&
            read_regular(item->source, MOST_BYTES, &text) && text.len > 0 &&
            without_secrets(policy, item->format, text.data, text.len, &kept) != 0)
            strv_add(paths, item->path);
    }
}
