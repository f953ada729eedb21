/* Users and groups that are not in the files, as from LDAP, by way of the host's getent. */
#include "lib/base/child.h"
#include "lib/base/mem.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "static/wrap.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>

enum {
    PATIENCE_MS = 10000,
};

WRAP(getpwuid);
WRAP(getpwnam);
WRAP(getgrgid);
WRAP(getgrnam);
WRAP(initgroups);

static bool ask_getent(const char *database, const char *key, struct buf *entry)
{
    autofree char *program = key[0] == '-' ? NULL : child_find("getent");
    autobuf struct buf complaints = {0};
    return program && child_capture((char *[]){program, (char *)database, (char *)key, NULL},
                                    &(struct buf){0}, entry, &complaints, PATIENCE_MS) == 0;
}

/* The result is the C library's, until the next call. */
static void *look_up(bool is_user, const char *key)
{
    autobuf struct buf entry = {0};
    FILE *file = ask_getent(is_user ? "passwd" : "group", key, &entry)
                     ? fmemopen(entry.data, entry.len, "r")
                     : NULL;
    if (!file)
        return NULL;
    void *found = is_user ? (void *)fgetpwent(file) : (void *)fgetgrent(file);
    (void)fclose(file);
    return found;
}

static void *look_up_id(bool is_user, unsigned id)
{
    autofree char *key = xasprintf("%u", id);
    return look_up(is_user, key);
}

struct passwd *wrap_getpwuid(uid_t id)
{
    struct passwd *found = real_getpwuid(id);
    return found ? found : look_up_id(true, id);
}

struct passwd *wrap_getpwnam(const char *name)
{
    struct passwd *found = real_getpwnam(name);
    return found ? found : look_up(true, name);
}

struct group *wrap_getgrgid(gid_t id)
{
    struct group *found = real_getgrgid(id);
    return found ? found : look_up_id(false, id);
}

struct group *wrap_getgrnam(const char *name)
{
    struct group *found = real_getgrnam(name);
    return found ? found : look_up(false, name);
}

/* getent prints the name, and then the numbers. */
int wrap_initgroups(const char *user, gid_t group)
{
    autobuf struct buf entry = {0};
    autostrv struct strv words = {0};
    if (!ask_getent("initgroups", user, &entry))
        return real_initgroups(user, group);
    strv_split(&words, buf_text(&entry), " \n");
    autofree gid_t *groups = xcalloc(words.count + 1, sizeof *groups);
    size_t count = 0;
    groups[count++] = group;
    for (size_t i = 1; i < words.count; i++) {
        uint64_t number = 0;
        if (parse_uint(words.items[i], UINT32_MAX, &number))
            groups[count++] = (gid_t)number;
    }
    return setgroups(count, groups);
}
