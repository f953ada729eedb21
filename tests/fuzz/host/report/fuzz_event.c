/* Input: events as a guest may send them, one a line. None can put a control character on the
 * user's terminal, or a line of its own in the summary. */
#include "host/report/report.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

static void check_lines(const struct buf *summary)
{
    for (const char *at = buf_text(summary); *at; at++) {
        if (!starts_with(at, "bawn: ") && !starts_with(at, "  "))
            abort();
        for (; *at != '\n'; at++) {
            if ((unsigned char)*at < ' ' || *at == 0x7f)
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct policy policy = {.takes_no_flags = size % 2};
    struct report *report = NULL;
    struct error err;
    if (report_open(&policy, NULL, &report, &err) < 0)
        abort();
    for (size_t at = 0; at < size;) {
        const uint8_t *end = memchr(data + at, '\n', size - at);
        size_t len = end ? (size_t)(end - data) - at : size - at;
        autojson json_t *event = json_loadb((const char *)data + at, len, 0, NULL);
        report_event(report, event);
        at += len + 1;
    }
    autobuf struct buf summary = {0};
    report_finish(report, 0, &summary);
    check_lines(&summary);
    report_free(report);
    return 0;
}
