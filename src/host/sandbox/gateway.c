#include "host/sandbox/gateway.h"

#include "host/settings/dirs.h"
#include "lib/base/child.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/net/authority.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/policy_codec.h"
#include "lib/protocol/stream.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#define AUTHORITY_DIRECTORY "authority"

bool gateway_must_provide(const struct policy *policy)
{
    return policy_get(policy, KEY_TLS_TERMINATE) || policy->lists[KEY_SECRET_ENV].count > 0 ||
           policy->lists[KEY_SECRET_FILE].count > 0 || policy->lists[KEY_AGENT].count > 0;
}

bool gateway_provide_trust(struct gateway_process *gateway, const struct policy *policy,
                           int channel, struct strv *variables)
{
    if (!sandbox_needs_ca(policy))
        return true;
    autofree char *directory = settings_state_path(AUTHORITY_DIRECTORY);
    gateway->authority = authority_provide(directory, policy, channel, variables);
    gateway->is_trusted = gateway->authority >= 0;
    return gateway->is_trusted;
}

/* It gets no signal from the terminal, and holds none of the caller's pipes but standard error. */
int gateway_spawn(struct gateway_process *gateway, int streams, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot start the gateway");
    autoclose int ours = ends[0];
    autoclose int theirs = ends[1];
    autofree char *program = self_path("libexec/bawn/bawn-gateway");
    struct child child = {.argv = (char *[]){program, NULL},
                          .envp = environ,
                          .fds = {-1, -1, fcntl(STDERR_FILENO, F_GETFD) == 0 ? STDERR_FILENO : -1,
                                  [GATEWAY_CONTROL_FD] = theirs, [GATEWAY_STREAMS_FD] = streams},
                          .fd_count = GATEWAY_STREAMS_FD + 1,
                          .keeps_directory = true /* for a relative SSL_CERT_FILE */};
    pid_t pid = child_start(&child, err);
    if (pid < 0)
        return err->code == ENOENT ? fail_with_fix(err, "install bawn again: a part is missing")
                                   : -1;
    gateway->pid = pid;
    gateway->control = steal_fd(&ours);
    return 0;
}

int gateway_send_policy(const struct gateway_process *gateway, const struct policy *policy,
                        struct error *err)
{
    autobuf struct buf body = {0};
    autofree char *directory = settings_state_path(AUTHORITY_DIRECTORY);
    policy_write(&body, policy, FOR_GATEWAY);
    buf_add_text(&body, directory);
    if (msg_send_fds(gateway->control, MSG_POLICY, body.data, body.len, &gateway->authority,
                     gateway->is_trusted) < 0)
        return fail_errno(err, "cannot send the policy to the gateway");
    return 0;
}

int gateway_reap(struct gateway_process *gateway)
{
    int status = 0;
    if (gateway->is_trusted)
        close_fd(&gateway->authority);
    gateway->is_trusted = false;
    if (gateway->pid <= 0)
        return status;
    close_fd(&gateway->control);
    (void)kill(gateway->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(gateway->pid, &status, 0));
    gateway->pid = -1;
    return status;
}
