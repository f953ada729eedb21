/* draft-miller-ssh-agent, OpenSSH's PROTOCOL.agent and PROTOCOL.sshsig, and RFC 4252 section 7. */
#include "gateway/signer/ssh_filter.h"

#include "gateway/secrets/secret.h"
#include "gateway/signer/ssh_signature.h"

enum {
    REQUEST_IDENTITIES = 11,
    SIGN_REQUEST = 13,
    EXTENSION = 27,
    USERAUTH_REQUEST = 50,
};

static bool takes_text(struct cursor *rest, const char *text)
{
    struct cursor field;
    return cursor_counted(rest, 4, &field) && bytes_equal(field, bytes_of_text(text));
}

/* A binding for forwarding would let the far side use the agent. The signature is checked here,
 * since gpg-agent and others do not know this message. */
static enum ssh_request read_binding(struct ssh_session *session, struct cursor rest)
{
    struct cursor key;
    struct cursor id;
    struct cursor signature;
    uint32_t forwards = 1;
    if (session->id.len > 0 || !takes_text(&rest, "session-bind@openssh.com") ||
        !cursor_counted(&rest, 4, &key) || !cursor_counted(&rest, 4, &id) ||
        !cursor_counted(&rest, 4, &signature) || !cursor_number(&rest, 1, &forwards) || forwards ||
        id.left == 0 || !ssh_signature_holds(key, signature, id))
        return SSH_OTHER;
    buf_add(&session->host_key, key.at, key.left);
    buf_add(&session->id, id.at, id.left);
    return SSH_BIND;
}

static enum ssh_request read_signed(const struct ssh_session *session, struct cursor data)
{
    struct cursor rest = data;
    struct cursor field;
    uint32_t type = 0;
    if (cursor_take(&rest, strlen("SSHSIG"), &field) && bytes_equal(field, bytes_of_text("SSHSIG")))
        return takes_text(&rest, "git") ? SSH_SIGN_FOR_GIT : SSH_SIGN_OTHER;
    rest = data;
    if (!cursor_counted(&rest, 4, &field) || !cursor_number(&rest, 1, &type) ||
        type != USERAUTH_REQUEST || !cursor_counted(&rest, 4, NULL) ||
        !takes_text(&rest, "ssh-connection"))
        return SSH_SIGN_OTHER;
    return field.left > 0 && bytes_equal(field, bytes_of_buf(&session->id)) ? SSH_SIGN_IN
                                                                            : SSH_SIGN_UNBOUND;
}

enum ssh_request ssh_filter_read(struct ssh_session *session, struct cursor message)
{
    uint32_t type = 0;
    struct cursor data;
    if (!cursor_number(&message, 1, &type))
        return SSH_OTHER;
    if (type == EXTENSION)
        return read_binding(session, message);
    if (type == SIGN_REQUEST && cursor_counted(&message, 4, NULL) &&
        cursor_counted(&message, 4, &data))
        return read_signed(session, data);
    return type == REQUEST_IDENTITIES ? SSH_LIST : SSH_OTHER;
}
