#include "inside/monitor/widening.h"

#include "inside/guard/guard.h"
#include "inside/guard/state.h"
#include "inside/landlock/view.h"
#include "inside/resolver/network.h"
#include "lib/protocol/policy_codec.h"

#include <errno.h>
#include <sys/socket.h>

/* Each returns an errno or 0. */
static int add_to_view(struct view *view, struct cursor body)
{
    struct plan plan = {0};
    struct codec codec = {.in = body};
    plan_codec(&codec, &plan);
    if (!codec.failed)
        view_add(view, &plan);
    plan_free(&plan);
    return codec.failed ? EPROTO : 0;
}

/* No policy is freed, since a thread may still be reading it. */
static int widen(struct guard *guard, struct cursor body)
{
    autofree struct policy *policy = xcalloc(1, sizeof *policy);
    if (policy_read(&body, policy, &(struct error){0}) < 0)
        return EPROTO;
    guard_widen(guard, steal(policy));
    return 0;
}

static int publish(struct network *network, struct msg *msg)
{
    uint16_t port = 0;
    struct error err;
    if (msg->fd_count != 2 || msg_read(msg, &port, sizeof port) < 0)
        return EPROTO;
    return network_add_published(network, steal_fd(&msg->fds[1]), port, &err) < 0 ? err.code : 0;
}

void widening_obey(struct pid1 *pid1, struct msg *msg)
{
    struct cursor body = cursor_over(msg->body.data, msg->body.len);
    int code = ENOTSUP;
    if (msg->type == MSG_MOUNT && pid1->view)
        code = add_to_view(pid1->view, body);
    else if (msg->type == MSG_WIDEN && pid1->guard)
        code = widen(pid1->guard, body);
    else if (msg->type == MSG_PUBLISH)
        code = publish(pid1->network, msg);
    (void)send(msg->fds[0], &code, sizeof code, MSG_NOSIGNAL);
}
