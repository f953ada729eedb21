/* What stands for xdg-open and gpg inside a sandbox. The scripts of libexec/bawn/inside run these.
 */
#include "cli/cli.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"
#include "lib/protocol/service.h"

enum {
    MOST_BYTES = 16 << 20,
    EXIT_NOT_OPENED = 4, /* as xdg-open's */
};

int cli_ask_launcher(const char *word, const char *operand, const struct buf *content,
                     struct buf *reply)
{
    struct sockaddr_un address;
    socklen_t len = unix_address(REQUESTS_PATH, &address);
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    autobuf struct buf request = {0};
    buf_add(&request, word, strlen(word) + 1);
    buf_add(&request, operand, strlen(operand) + 1);
    buf_add(&request, buf_text(content), content->len);
    if (connect(fd, (struct sockaddr *)&address, len) < 0 ||
        write_all(fd, request.data, request.len) < 0 || shutdown(fd, SHUT_WR) < 0 ||
        read_all(fd, MOST_BYTES, reply) < 0)
        return -1;
    return reply->len < 2 ? -1 : 0;
}

/* Returns the status of lib/protocol/service.h, and prints what comes with it. */
static int ask_launcher(const char *word, const char *operand, const struct buf *content)
{
    autobuf struct buf reply = {0};
    if (cli_ask_launcher(word, operand, content, &reply) < 0) {
        say_notice("this sandbox has no way to its launcher");
        return 1;
    }
    const char *output = reply.data + 1;
    (void)fputs(output, stdout);
    if (strlen(output) + 2 < reply.len)
        (void)fputs(output + strlen(output) + 1, stderr);
    return cli_finish(reply.data[0]);
}

int cmd_inside_open(int argc, char **argv)
{
    if (argc != 2) {
        say_notice("xdg-open takes one URL");
        return 1;
    }
    return ask_launcher(REQUEST_OPEN, argv[1], &(struct buf){0}) == 0 ? 0 : EXIT_NOT_OPENED;
}

static char *real_gpg(void)
{
    autofree char *own = self_path(INSIDE_GPG_DIRECTORY);
    autostrv struct strv directories = {0};
    strv_split(&directories, getenv("PATH") ? getenv("PATH") : "", ":");
    for_each_string (directory, &directories) {
        autofree char *path = path_join(*directory, "gpg");
        if (!streq(*directory, own) && access(path, X_OK) == 0)
            return steal(path);
    }
    return xstrdup("/usr/bin/gpg");
}

/* A key that was made inside, as test suites do, signs inside. */
int cmd_inside_gpg(int argc, char **argv)
{
    autofree char *gpg = real_gpg();
    autobuf struct buf payload = {0};
    autobuf struct buf unused = {0};
    argv[0] = gpg;
    if (argc == 4 && streq(argv[1], "--status-fd=2") && streq(argv[2], "-bsau") &&
        child_capture((char *[]){gpg, (char[]){"--no-autostart"}, (char[]){"--list-keys"},
                                 (char[]){"--"}, argv[3], NULL},
                      &payload, &unused, &unused, -1) != 0)
        return read_all(STDIN_FILENO, MOST_BYTES, &payload) < 0
                   ? 1
                   : ask_launcher(REQUEST_SIGN, argv[3], &payload);
    (void)execv(gpg, argv);
    (void)cli_refuse("", "cannot run %s: %s", gpg, strerror(errno));
    return EXIT_NOT_FOUND;
}
