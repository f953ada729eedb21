#include "host/report/notices.h"

#include "host/report/spool.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int notices_open(struct notices *notices, struct error *err)
{
    int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *notices = (struct notices){.spool = fd < 0 ? NULL : spool_open(fd, "")};
    return notices->spool ? 0 : fail_errno(err, "cannot write to stderr");
}

void notices_write(struct notices *notices, const char *lines)
{
    autobuf struct buf text = {0};
    if (notices->lost > 0)
        buf_printf(&text, "bawn: %zu notices were lost while nobody read them\n", notices->lost);
    buf_add_text(&text, lines);
    notices->lost = spool_add(notices->spool, buf_text(&text)) < 0 ? notices->lost + 1 : 0;
}

void notices_say(struct notices *notices, const char *text, const char *fix)
{
    autobuf struct buf lines = {0};
    text_add_notice(&lines, text);
    if (*fix) {
        buf_add_text(&lines, "  fix: ");
        text_escape(&lines, fix, strlen(fix));
        buf_add_char(&lines, '\n');
    }
    notices_write(notices, buf_text(&lines));
}

void notices_close(struct notices *notices)
{
    spool_close(steal(notices->spool));
}
