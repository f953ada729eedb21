/* SERVICE_REQUEST: a link to open, the policy, or something that git wants signed by gpg. */
#include "gateway/signer/signer.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/program.h"
#include "lib/protocol/event.h"
#include "lib/protocol/policy_codec.h"
#include "lib/protocol/service.h"

#include <sys/socket.h>

enum {
    MOST_REQUEST_BYTES = 16 << 20,
    PATIENCE_MS = 300000, /* someone may have to type a passphrase */
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

void signer_refuse(const char *target, const char *reason, enum key remedy, const char *hint)
{
    struct verdict verdict = {.reason = reason, .remedy = remedy, .hint = hint};
    event_send(SIGNER_MESSAGES, event_verdict("sign", target, &verdict));
}

/* The launcher closes the socket, after saying why if it has not opened the link. */
static int open_link(const char *url, struct buf *errors)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return 1;
    autoclose int answers = ends[0];
    int sent = msg_send_fds(SIGNER_MESSAGES, MSG_OPEN, url, strlen(url), &ends[1], 1);
    close_fd(&ends[1]);
    autobuf struct buf objection = {0};
    if (sent == 0 && read_all(answers, MOST_REQUEST_BYTES, &objection) == 0 && objection.len == 0)
        return 0;
    text_add_notice(errors, buf_text(&objection));
    return 1;
}

/* A commit starts with its tree and a tag with its object. No other use of a signature reads either
 * as something of its own. */
static bool is_gits(const char *payload)
{
    bool is_commit = starts_with(payload, "tree ");
    if (!is_commit && !starts_with(payload, "object "))
        return false;
    const char *id = strchr(payload, ' ') + 1;
    size_t digits = strspn(id, "0123456789abcdef");
    return (digits == SHA1_DIGITS || digits == SHA256_DIGITS) && id[digits] == '\n' &&
           strstr(id, is_commit ? "\ncommitter " : "\ntag ");
}

static int sign(const struct policy *policy, const char *key, const struct buf *payload,
                struct buf *output, struct buf *errors)
{
    bool is_for_git = is_gits(buf_text(payload));
    if (!is_for_git || !policy_is_on(policy, KEY_SIGN_COMMITS)) {
        const char *objection = is_for_git ? "your gpg agent signs only with --sign-commits"
                                           : "only git's commits and tags can be signed";
        signer_refuse("with gpg", objection, is_for_git ? KEY_SIGN_COMMITS : KEY_NONE, NULL);
        text_add_notice(errors, objection);
        return 1;
    }
    autofree char *gpg = program_find(policy, "gpg");
    if (!gpg) {
        text_add_notice(errors, "there is no gpg outside the sandbox");
        return 1;
    }
    char *argv[] = {gpg, (char[]){"--status-fd=2"}, (char[]){"-bsau"}, (char *)key, NULL};
    return child_capture(argv, payload, output, errors, PATIENCE_MS) != 0;
}

void serve_request(const struct policy *policy)
{
    autobuf struct buf request = {0};
    if (read_all(SIGNER_CLIENT, MOST_REQUEST_BYTES, &request) < 0)
        return;
    struct cursor rest = cursor_over(request.data, request.len);
    struct cursor word;
    struct cursor operand;
    if (!cursor_until(&rest, '\0', &word) || !cursor_until(&rest, '\0', &operand))
        return;
    autobuf struct buf reply = {0};
    if (streq((const char *)word.at, REQUEST_POLICY)) {
        policy_write(&reply, policy, FOR_INSIDE);
        (void)!write_all(SIGNER_CLIENT, reply.data, reply.len);
        return;
    }
    const struct buf content = {.data = (char *)rest.at, .len = rest.left};
    autobuf struct buf output = {0};
    autobuf struct buf errors = {0};
    int status = streq((const char *)word.at, REQUEST_OPEN)
                     ? open_link((const char *)operand.at, &errors)
                     : sign(policy, (const char *)operand.at, &content, &output, &errors);
    buf_printf(&reply, "%c%s%c%s", status, buf_text(&output), '\0', buf_text(&errors));
    (void)!write_all(SIGNER_CLIENT, reply.data, reply.len);
}
