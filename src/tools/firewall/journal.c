#include "tools/firewall/journal.h"

#include "host/report/summary.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/advice.h"
#include "tools/firewall/state.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <time.h>

enum {
    MOST_LOG_BYTES = 4 << 20,
};

int journal_open(struct journal *journal, const struct policy *policy, struct error *err)
{
    *journal = (struct journal){policy, .lock = PTHREAD_MUTEX_INITIALIZER};
    journal->log = open(FIREWALL_LOG, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (journal->log < 0)
        return fail_errno(err, "cannot write " FIREWALL_LOG);
    char name[] = "bawn firewall";
    return report_open(policy, (char *[]){name, NULL}, &journal->report, err);
}

/* The confined user decides how much is refused, so the log starts over when it is full. */
static void append(const struct journal *journal, const char *text, const json_t *event)
{
    char stamp[sizeof "2000-01-01T00:00:00Z"] = "";
    struct tm now;
    if (gmtime_r(&(time_t){time(NULL)}, &now))
        (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", &now);
    autobuf struct buf lines = {0};
    if (lseek(journal->log, 0, SEEK_END) > MOST_LOG_BYTES && ftruncate(journal->log, 0) == 0)
        buf_printf(&lines, "%s the log was full, and starts over\n", stamp);
    buf_printf(&lines, "%s ", stamp);
    text_escape(&lines, text, strlen(text));
    buf_add_char(&lines, '\n');
    autojson json_t *shown = json_copy((json_t *)event);
    if (shown) {
        event_advise(shown, journal->policy);
        summary_explain(shown, "  ", &lines);
    }
    if (write_all(journal->log, lines.data, lines.len) < 0)
        errno = 0; /* a full disk must not stop the filtering */
}

void journal_note(struct journal *journal, const char *text)
{
    (void)pthread_mutex_lock(&journal->lock);
    append(journal, text, NULL);
    (void)pthread_mutex_unlock(&journal->lock);
}

void journal_event(void *owner, const json_t *event)
{
    struct journal *journal = owner;
    const char *outcome = event_text(event, "outcome");
    autofree char *what = event_headline(event);
    (void)pthread_mutex_lock(&journal->lock);
    report_event(journal->report, event);
    if (!streq(outcome, "allow"))
        append(journal, what, event);
    (void)pthread_mutex_unlock(&journal->lock);
}

static bool is_multicast(const struct host *address)
{
    return address->kind == HOST_IPV4 ? IN_MULTICAST((uint32_t)address->address[0] << 24)
                                      : address->address[0] == UINT8_MAX;
}

void journal_drop(struct journal *journal, const struct drop *drop)
{
    /* Announcements, and the self-check. */
    if (is_multicast(&drop->address))
        return;
    struct verdict verdict = verdict_connect(journal->policy, &drop->address, drop->port);
    if (drop->protocol != IPPROTO_TCP)
        verdict = (struct verdict){.reason = "only TCP leaves the container"};
    else if (verdict_allows(&verdict))
        verdict = (struct verdict){.reason = "the connection is older than the firewall"};
    verdict.outcome = OUTCOME_DENY;
    autofree char *target = host_format(&drop->address, drop->port);
    autojson json_t *event = event_verdict("connect", target, &verdict);
    journal_event(journal, event);
}

void journal_finish(struct journal *journal, int status)
{
    autobuf struct buf unshown = {0};
    (void)pthread_mutex_lock(&journal->lock);
    report_finish(journal->report, status, &unshown);
    (void)pthread_mutex_unlock(&journal->lock);
}
