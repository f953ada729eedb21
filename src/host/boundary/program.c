#include "host/boundary/program.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    LOG_BYTES = 256 << 10,
    SHOWN_BYTES = 600,
};

int program_open_log(struct error *err)
{
    autoclose int log = memfd_create("bawn-log", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (log < 0 || ftruncate(log, LOG_BYTES) < 0 || fcntl(log, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return fail_errno(err, "cannot create a file in memory");
    return steal_fd(&log);
}

void program_blame(int log, struct error *err)
{
    char tail[SHOWN_BYTES];
    off_t end = lseek(log, 0, SEEK_CUR);
    off_t start = end > SHOWN_BYTES ? end - SHOWN_BYTES : 0;
    ssize_t len = end > 0 ? pread(log, tail, (size_t)(end - start), start) : 0;
    autofree char *text = xstrndup(tail, len > 0 ? (size_t)len : 0);
    autostrv struct strv lines = {0};
    strv_split(&lines, text, "\r\n");
    autobuf struct buf whole = {0};
    buf_add_text(&whole, err->text);
    for (size_t i = start > 0 && lines.count > 1; i < lines.count; i++) {
        buf_add_text(&whole, whole.len == strlen(err->text) ? ": " : "; ");
        text_escape(&whole, lines.items[i], strlen(lines.items[i]));
    }
    (void)snprintf(err->text, sizeof err->text, "%s", whole.data);
}
