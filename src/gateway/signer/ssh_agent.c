/* SERVICE_SSH_AGENT: the user's agent, behind the filter of ssh_filter.h. */
#include "gateway/secrets/encode.h"
#include "gateway/signer/signer.h"
#include "gateway/signer/ssh_filter.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"
#include "lib/net/ssh_host.h"
#include "lib/policy/program.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#define AGENT "with your ssh agent"

enum {
    MOST_MESSAGE_BYTES = 256 << 10, /* as in OpenSSH */
    PATIENCE_MS = 10000,
    FAILURE = 5,
    SUCCESS,
};

/* With its length. */
static bool read_message(int socket, struct buf *message)
{
    uint32_t head = 0;
    buf_truncate(message, 0);
    if (recv(socket, &head, sizeof head, MSG_WAITALL) != sizeof head ||
        ntohl(head) > MOST_MESSAGE_BYTES)
        return false;
    buf_add(message, &head, sizeof head);
    ssize_t len = ntohl(head);
    if (len == 0 ||
        recv(socket, buf_reserve(message, (size_t)len), (size_t)len, MSG_WAITALL) != len)
        return false;
    buf_commit(message, (size_t)len);
    return true;
}

static int connect_agent(void)
{
    const char *path = getenv("SSH_AUTH_SOCK");
    struct sockaddr_un address;
    socklen_t len = path && *path ? unix_address(path, &address) : 0;
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return len == 0 || connect(fd, (struct sockaddr *)&address, len) < 0 ? -1 : steal_fd(&fd);
}

/* ssh-keygen knows hashed names and patterns. A file that a sandbox can write proves nothing. */
static void add_known_keys(const struct policy *policy, const struct ssh_host *host,
                           struct strv *lines)
{
    autofree char *program = program_find(policy, "ssh-keygen");
    for_each_string (file, &host->files) {
        autofree char *real = real_path(*file);
        autobuf struct buf found = {0};
        autobuf struct buf complaints = {0};
        if (program && !policy_may_have_written(policy, real) &&
            child_capture(
                (char *[]){program, (char[]){"-F"}, host->known_as, (char[]){"-f"}, *file, NULL},
                &(struct buf){0}, &found, &complaints, PATIENCE_MS) == 0)
            strv_split(lines, buf_text(&found), "\n");
    }
}

static bool is_listed_host(const struct policy *policy, const struct buf *key)
{
    autobuf struct buf base64 = {0};
    encode_base64(&base64, bytes_of_buf(key), BASE64_PADDED);
    const char *encoded = buf_text(&base64);
    autostrv struct strv lines = {0};
    for_each_rule (rule, policy, KEY_SSH) {
        autosshhost struct ssh_host host = {0};
        if (ssh_host_resolve(policy, rule->text, &host, &(struct error){0}) == 0)
            add_known_keys(policy, &host, &lines);
    }
    bool listed = false;
    for_each_string (line, &lines) {
        autostrv struct strv words = {0};
        strv_split(&words, *line, " \t");
        if (words.count > 3 && streq(words.items[0], "@revoked") && streq(words.items[3], encoded))
            return false;
        listed |=
            words.count > 2 && !strchr("@#", words.items[0][0]) && streq(words.items[2], encoded);
    }
    return listed;
}

static bool may_pass(const struct policy *policy, const struct ssh_session *session,
                     enum ssh_request request)
{
    bool signs = policy_is_on(policy, KEY_SIGN_COMMITS);
    if (request == SSH_LIST || request == SSH_BIND || (request == SSH_SIGN_FOR_GIT && signs) ||
        (request == SSH_SIGN_IN && is_listed_host(policy, &session->host_key)))
        return true;
    if (request == SSH_SIGN_FOR_GIT)
        signer_refuse(AGENT, "it signs for git only with --sign-commits", KEY_SIGN_COMMITS, NULL);
    else if (request == SSH_SIGN_IN)
        signer_refuse(AGENT, "the server's key is not in known_hosts for a host that --ssh names",
                      KEY_NONE,
                      "add --ssh HOST, and connect to that host once outside the sandbox");
    else if (request == SSH_SIGN_UNBOUND)
        signer_refuse(AGENT, "the client did not prove which server it signs in to", KEY_NONE,
                      "--ssh needs OpenSSH 8.9 or later as the client, and a host key that is no "
                      "certificate");
    else
        signer_refuse(AGENT, "it only signs in with --ssh, and signs for git with --sign-commits",
                      KEY_NONE, NULL);
    return false;
}

void serve_ssh_agent(const struct policy *policy)
{
    autoclose int agent = connect_agent();
    autobuf struct buf message = {0};
    struct ssh_session session = {0};
    if (!policy_filters_ssh_agent(policy)) {
        signer_refuse(AGENT, "your ssh agent stays outside", KEY_NONE,
                      "add --ssh HOST to sign in to a host, or --sign-commits to sign for git; "
                      "during a run, use `bawn allow ssh HOST` or `bawn allow sign-commits`");
        return;
    }
    while (agent >= 0 && read_message(SIGNER_CLIENT, &message)) {
        enum ssh_request request =
            ssh_filter_read(&session, cursor_over(message.data + 4, message.len - 4));
        bool passes = may_pass(policy, &session, request);
        if (passes &&
            (write_all(agent, message.data, message.len) < 0 || !read_message(agent, &message)))
            break;
        /* The binding is passed on for keys that the user has tied to hosts, but holds here anyway.
         */
        const char own[] = {0, 0, 0, 1, passes ? SUCCESS : FAILURE};
        if ((passes && request != SSH_BIND ? write_all(SIGNER_CLIENT, message.data, message.len)
                                           : write_all(SIGNER_CLIENT, own, sizeof own)) < 0)
            break;
    }
    buf_free(&session.host_key);
    buf_free(&session.id);
}
