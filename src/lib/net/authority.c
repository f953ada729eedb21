#include "lib/net/authority.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

enum {
    DAY = 24 * 60 * 60,
    RENEWED_AFTER = 5 * 365 * DAY, /* half of the certificate's life */
    TELLING_BYTES = 128,           /* of PEM text: they hold the random serial number, and no key */
    MOST_LIST_BYTES = 1 << 20,
};

int authority_open(const char *directory)
{
    autofree char *path = path_join(directory, AUTHORITY_FILE);
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid())
        return -1;
    /* The certificate is valid from a day before it was made. */
    time_t age = time(NULL) - status.st_mtime;
    return age > -DAY && age < RENEWED_AFTER ? steal_fd(&fd) : -1;
}

char *authority_copy_path(const char *directory, struct cursor pem,
                          const struct trust_stores *stores)
{
    autofree char *start =
        xstrndup((const char *)pem.at, pem.left < TELLING_BYTES ? pem.left : TELLING_BYTES);
    uint64_t digest = text_digest(trust_stores_digest(stores), start);
    return xasprintf("%s/trust-%016llx", directory, (unsigned long long)digest);
}

static int send_file(const char *directory, const char *name, int channel)
{
    autofree char *path = path_join(directory, name);
    autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    const struct msg msg = {.type = MSG_PROVIDE_FILE, .in_file = true, .file = file};
    return file < 0 ? -1 : msg_forward(channel, &msg);
}

int authority_provide(const char *directory, const struct policy *policy, int channel,
                      struct strv *variables)
{
    autoclose int authority = authority_open(directory);
    char start[TELLING_BYTES];
    if (authority < 0 || pread(authority, start, sizeof start, 0) != sizeof start)
        return -1;
    autostores struct trust_stores stores = {0};
    trust_stores_find(policy, &stores);
    autofree char *path = authority_copy_path(directory, cursor_over(start, sizeof start), &stores);
    autobuf struct buf list = {0};
    if (!read_regular(path, MOST_LIST_BYTES, &list) || list.len == 0)
        return -1;
    struct cursor rest = cursor_over(list.data, list.len);
    for (struct cursor entry; cursor_until(&rest, '\0', &entry);) {
        const char *text = (const char *)entry.at;
        if (strchr(text, '='))
            strv_add(variables, text);
        else if (send_file(directory, text, channel) < 0)
            return -1;
    }
    return steal_fd(&authority);
}
