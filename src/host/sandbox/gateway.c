#include "host/sandbox/gateway.h"

#include "host/settings/dirs.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/net/authority.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/policy_codec.h"
#include "lib/protocol/stream.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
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

/* Returns an errno value. In a session of its own it gets no signal from the terminal, and it
 * holds none of the caller's pipes but standard error. */
static int spawn(pid_t *pid, char *program, int control, int streams)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    (void)sigemptyset(&none);
    (void)posix_spawn_file_actions_init(&actions);
    (void)posix_spawnattr_init(&attributes);
    int code = posix_spawn_file_actions_adddup2(&actions, control, GATEWAY_CONTROL_FD);
    code = code ? code : posix_spawn_file_actions_adddup2(&actions, streams, GATEWAY_STREAMS_FD);
    code = code ? code : posix_spawn_file_actions_addclosefrom_np(&actions, GATEWAY_STREAMS_FD + 1);
    for (int fd = 0; fd <= STDERR_FILENO && code == 0; fd++) {
        if (fd != STDERR_FILENO || fcntl(fd, F_GETFD) != 0)
            code = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    }
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    if (code == 0)
        code = posix_spawn(pid, program, &actions, &attributes, (char *[]){program, NULL}, environ);
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&actions);
    return code;
}

int gateway_spawn(struct gateway_process *gateway, int streams, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot start the gateway");
    autoclose int ours = ends[0];
    autoclose int theirs = ends[1];
    /* Above the numbers that they get in the gateway, so that neither overwrites the other. */
    autoclose int control = fcntl(theirs, F_DUPFD_CLOEXEC, GATEWAY_STREAMS_FD + 1);
    autoclose int moved = fcntl(streams, F_DUPFD_CLOEXEC, GATEWAY_STREAMS_FD + 1);
    autofree char *program = self_path("libexec/bawn/bawn-gateway");
    int code = control < 0 || moved < 0 ? errno : spawn(&gateway->pid, program, control, moved);
    if (code != 0) {
        gateway->pid = 0;
        error_set(err, code, "cannot start the gateway %s", program);
        return code == ENOENT ? fail_with_fix(err, "install bawn again: a part is missing") : -1;
    }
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
