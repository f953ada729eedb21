#include "gateway/core/sniff.h"

#include "gateway/core/limit.h"
#include "gateway/http/message.h"

#include <ctype.h>

/* What a stage returns when it has moved to another and has nothing to report. */
#define SNIFF_AGAIN ((enum sniff_finding)(SNIFF_BAD + 1))

/* The last byte is 0x2f to ask for TLS, and 0x30 for GSSAPI, after which TLS can still be asked. */
static const uint8_t postgres_request[] = {0, 0, 0, 8, 0x04, 0xd2, 0x16};

/* The random of a ServerHello that is a HelloRetryRequest (RFC 8446 section 4.1.3). */
static const uint8_t retry_random[32] = {
    0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91,
    0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb, 0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c,
};

/* Passes on the first `len` bytes, and keeps them. */
static void pass_and_keep(struct sniffer *sniffer, const struct buf *held, size_t len,
                          struct buf *pass)
{
    if (len > sniffer->passed)
        buf_add(pass, held->data + sniffer->passed, len - sniffer->passed);
    sniffer->passed = len;
}

static void pass_on(struct sniffer *sniffer, struct buf *held, size_t len, struct buf *pass)
{
    pass_and_keep(sniffer, held, len, pass);
    sniffer->passed = 0;
    if (len == held->len)
        buf_free(held);
    else
        buf_consume(held, len);
}

static enum sniff_finding move_to(struct sniffer *sniffer, enum sniff_stage stage)
{
    sniffer->stage = stage;
    return SNIFF_AGAIN;
}

static enum sniff_finding refuse(struct sniffer *sniffer, const char *problem)
{
    sniffer->problem = problem;
    return SNIFF_BAD;
}

/* The first `len` bytes are another protocol's. */
static enum sniff_finding other(struct sniffer *sniffer, size_t len, enum sniff_stage next)
{
    sniffer->approved = len;
    sniffer->stage = next;
    return sniffer->opened ? SNIFF_AGAIN : SNIFF_OTHER;
}

static enum sniff_finding at_first(struct sniffer *sniffer, const struct buf *held)
{
    const uint8_t *bytes = (const uint8_t *)held->data;
    sniffer->seen = 0;
    if (bytes[0] == postgres_request[0])
        return other(sniffer, 0, STAGE_POSTGRES);
    if (bytes[0] < TLS_CHANGE_CIPHER || bytes[0] > TLS_DATA)
        return sniffer->opened ? other(sniffer, held->len, STAGE_STARTTLS)
                               : move_to(sniffer, STAGE_LINE);
    if (held->len <= TLS_RECORD_HEADER)
        return SNIFF_WAIT;
    /* Some servers ignore the version of the first record, and warnings before the hello. Binary
     * protocols can start with these bytes too, so with another version more has to fit. */
    bool hello = bytes[0] == TLS_HANDSHAKE && bytes[5] == TLS_CLIENT_HELLO;
    bool warning = bytes[0] == TLS_ALERT && bytes[3] == 0 && bytes[4] == 2 && bytes[5] == 1;
    if (bytes[1] == TLS_MAJOR || hello || warning)
        return move_to(sniffer, STAGE_HELLO);
    return other(sniffer, held->len, STAGE_STARTTLS);
}

enum line_kind {
    LINE_OPEN,
    LINE_HTTP,
    LINE_OTHER,
};

/* More lenient than any server: the strict parser gets all that one of them might accept. */
static enum line_kind line_step(struct sniffer *sniffer, unsigned char byte)
{
    char *recent = sniffer->recent;
    size_t size = sizeof sniffer->recent;
    bool blank = isspace(byte);
    if (byte == '\n' && sniffer->words > 0)
        return LINE_OTHER;
    if (!blank && (sniffer->words == 0 || recent[size - 1] == ' '))
        sniffer->words++;
    if (sniffer->words == 1 && !blank && !http_is_token(&byte, 1))
        return LINE_OTHER;
    memmove(recent, recent + 1, size - 1);
    recent[size - 1] = (char)(blank ? ' ' : tolower(byte));
    if (sniffer->words == 1 && memcmp(recent + size - 4, "get ", 4) == 0)
        sniffer->is_get = true;
    /* HTTP/0.9 has no version, but its target can name a host. */
    bool old = sniffer->is_get && sniffer->words == 2 && memcmp(recent + size - 3, "://", 3) == 0;
    return old || memcmp(recent, " http/", size) == 0 ? LINE_HTTP : LINE_OPEN;
}

static enum sniff_finding at_line(struct sniffer *sniffer, struct buf *held, struct buf *pass)
{
    bool whole = sniffer->seen == sniffer->passed;
    for (size_t i = sniffer->passed; i < held->len; i++) {
        enum line_kind kind = line_step(sniffer, (unsigned char)held->data[i]);
        if (kind == LINE_HTTP)
            return whole ? SNIFF_HTTP : refuse(sniffer, "the HTTP request line is too long");
        if (kind == LINE_OTHER || ++sniffer->seen > MOST_WATCHED_LINE)
            return other(sniffer, held->len, STAGE_STARTTLS);
    }
    if (sniffer->seen > MOST_KEPT_LINE)
        pass_on(sniffer, held, held->len, pass);
    else
        pass_and_keep(sniffer, held, held->len, pass);
    return SNIFF_WAIT;
}

static enum sniff_finding at_postgres(struct sniffer *sniffer, struct buf *held, struct buf *pass)
{
    if (sniffer->seen == sizeof postgres_request)
        return other(sniffer, 1, ++sniffer->flights < MOST_FLIGHTS ? STAGE_FIRST : STAGE_DONE);
    if ((uint8_t)held->data[0] != postgres_request[sniffer->seen++])
        return other(sniffer, held->len, STAGE_STARTTLS);
    pass_on(sniffer, held, 1, pass);
    return SNIFF_AGAIN;
}

static enum sniff_finding at_hello(struct sniffer *sniffer, const struct buf *held)
{
    enum hello_status status = hello_parse(cursor_over(held->data, held->len), &sniffer->hello);
    if (status == HELLO_PARTIAL)
        return SNIFF_WAIT;
    if (status == HELLO_BAD)
        return refuse(sniffer, "the TLS hello is malformed or too long");
    sniffer->approved = sniffer->hello.size;
    sniffer->stage = ++sniffer->hellos == 1 ? STAGE_RETRY : STAGE_DONE;
    return SNIFF_HELLO;
}

/* Early data and a ChangeCipherSpec can come between the two hellos. */
static enum sniff_finding at_retry(struct sniffer *sniffer, const struct buf *held)
{
    struct cursor rest = cursor_over(held->data, held->len);
    if (rest.at[0] == TLS_HANDSHAKE)
        return move_to(sniffer, STAGE_HELLO);
    if (!cursor_take(&rest, 3, NULL) || !cursor_counted(&rest, 2, NULL))
        return SNIFF_WAIT;
    sniffer->approved = held->len - rest.left;
    return SNIFF_AGAIN;
}

/* Without knowing the protocol, a hello can be told only where it starts a client's turn. */
static enum sniff_finding at_starttls(struct sniffer *sniffer, const struct buf *held)
{
    const uint8_t *bytes = (const uint8_t *)held->data;
    if (held->len > TLS_RECORD_HEADER && bytes[0] == TLS_HANDSHAKE && bytes[1] == TLS_MAJOR &&
        bytes[5] == TLS_CLIENT_HELLO &&
        hello_parse(cursor_over(bytes, held->len), &sniffer->hello) != HELLO_BAD)
        return move_to(sniffer, STAGE_HELLO);
    return other(sniffer, held->len,
                 ++sniffer->flights < MOST_FLIGHTS ? STAGE_STARTTLS : STAGE_DONE);
}

static enum sniff_finding step(struct sniffer *sniffer, struct buf *held, struct buf *pass)
{
    if (sniffer->stage == STAGE_DONE) {
        pass_on(sniffer, held, held->len, pass);
        return SNIFF_DONE;
    }
    if (sniffer->approved > 0)
        pass_on(sniffer, held, sniffer->approved, pass);
    sniffer->approved = 0;
    if (held->len == 0)
        return SNIFF_WAIT;
    switch (sniffer->stage) {
    case STAGE_FIRST:
        return at_first(sniffer, held);
    case STAGE_LINE:
        return at_line(sniffer, held, pass);
    case STAGE_POSTGRES:
        return at_postgres(sniffer, held, pass);
    case STAGE_HELLO:
        return at_hello(sniffer, held);
    case STAGE_RETRY:
        return at_retry(sniffer, held);
    default:
        return at_starttls(sniffer, held);
    }
}

enum sniff_finding sniff_client(struct sniffer *sniffer, struct buf *held, struct buf *pass)
{
    enum sniff_finding finding = SNIFF_AGAIN;
    while (finding == SNIFF_AGAIN)
        finding = step(sniffer, held, pass);
    sniffer->opened |= finding != SNIFF_WAIT;
    return finding;
}

void sniff_server(struct sniffer *sniffer, const void *bytes, size_t len)
{
    size_t room = sizeof sniffer->answer - sniffer->answer_len;
    if (sniffer->hellos != 1 || room == 0)
        return;
    size_t taken = len < room ? len : room;
    memcpy(sniffer->answer + sniffer->answer_len, bytes, taken);
    sniffer->answer_len += taken;
    const uint8_t *random = sniffer->answer + sizeof sniffer->answer - sizeof retry_random;
    if (taken == room && memcmp(random, retry_random, sizeof retry_random) != 0)
        sniffer->stage = STAGE_DONE;
}
