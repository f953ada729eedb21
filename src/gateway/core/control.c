#include "gateway/core/control.h"

#include "gateway/core/ask.h"
#include "gateway/core/outbox.h"
#include "gateway/core/service.h"
#include "gateway/core/sock.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/inspect.h"
#include "gateway/secrets/ca.h"
#include "gateway/secrets/secrets.h"
#include "lib/base/mem.h"
#include "lib/policy/tls_settings.h"
#include "lib/protocol/event.h"
#include "lib/protocol/stream.h"

static int await_policy(struct gateway *gateway, struct msg *msg, struct error *err)
{
    while (msg_receive(GATEWAY_CONTROL_FD, msg) > 0) {
        if (msg->type == MSG_POLICY)
            return 0;
        if (msg->type == MSG_LISTEN && service_add(gateway, msg, err) < 0)
            return -1;
    }
    return fail(err, "the gateway got no policy");
}

static int open_ca(struct gateway *gateway, const struct msg *first, const char *directory,
                   struct error *err)
{
    const struct policy *policy = &gateway->rules->policy;
    if (first->fd_count == 1)
        return ca_open_trusted(first->fds[0], &gateway->ca, err);
    if (!(gateway->service ? gateway_needs_ca(policy) : sandbox_needs_ca(policy)))
        return 0;
    return ca_open(policy, gateway->service ? CA_FOR_ELSEWHERE : CA_FOR_THIS_HOST, directory,
                   GATEWAY_CONTROL_FD, &gateway->ca, err);
}

int control_begin(struct gateway *gateway, struct error *err)
{
    automsg struct msg first = {0};
    if (await_policy(gateway, &first, err) < 0)
        return -1;
    struct cursor bytes = cursor_over(first.body.data, first.body.len);
    inspect_open(gateway);
    if (rules_load(&bytes, &gateway->rules, err) < 0 || tls_open(gateway, err) < 0 ||
        secrets_open(&gateway->rules->policy, GATEWAY_CONTROL_FD, &gateway->secrets, err) < 0 ||
        open_ca(gateway, &first, (const char *)bytes.at, err) < 0)
        return -1;
    if (msg_send(GATEWAY_CONTROL_FD, MSG_PROVIDED, NULL, 0) < 0)
        return fail_errno(err, "the gateway cannot reach the launcher");
    return 0;
}

/* The fields of network.tlsTerminate that name files, which can no longer be read. */
static json_t *tls_files(const struct policy *policy)
{
    const struct tls_settings tls = tls_settings_of(policy);
    return json_pack("[s?s?s?O?O?]", tls.authority_pem, tls.certificate_path, tls.key_path,
                     json_array_size(tls.extra_roots) ? tls.extra_roots : NULL,
                     json_array_size(tls.clients) ? tls.clients : NULL);
}

static int check_replacement(const struct gateway *gateway, const struct rules *rules,
                             struct error *err)
{
    autojson json_t *old_files = tls_files(&gateway->rules->policy);
    autojson json_t *new_files = tls_files(&rules->policy);
    if (!gateway->ca && gateway_needs_ca(&rules->policy))
        error_set(err, 0, "the new policy terminates TLS, and clients were given no CA");
    else if (!json_equal(old_files, new_files))
        error_set(err, 0, "the new policy changes the files of network.tlsTerminate");
    else
        return service_check_routes(gateway, rules, err);
    return fail_with_fix(err, "this change needs a restart");
}

static int replace_rules(struct gateway *gateway, const struct msg *msg, struct error *err)
{
    struct rules *rules = NULL;
    struct cursor bytes = cursor_over(msg->body.data, msg->body.len);
    if (rules_load(&bytes, &rules, err) < 0 || check_replacement(gateway, rules, err) < 0 ||
        secrets_reload(gateway->secrets, &rules->policy, err) < 0) {
        rules_release(rules);
        return -1;
    }
    rules_release(gateway->rules);
    gateway->rules = rules;
    gateway->counters.reloads++;
    return 0;
}

static void reply(struct gateway *gateway, int result, const struct error *err)
{
    if (result == 0)
        outbox_send_bytes(gateway, MSG_ACCEPTED, NULL, 0);
    else
        outbox_send_bytes(gateway, MSG_FAIL, err, sizeof *err);
}

static void on_message(void *arg)
{
    struct gateway *gateway = arg;
    automsg struct msg msg = {0};
    struct error err = {0};
    int got = msg_receive(GATEWAY_CONTROL_FD, &msg);
    if (got < 0 && errno == EAGAIN)
        return;
    /* A message that was lost may have been a narrower policy, so that too is the end. */
    if (got <= 0) {
        (void)event_base_loopbreak(gateway->base);
    } else if (msg.type == MSG_POLICY && gateway->service) {
        reply(gateway, replace_rules(gateway, &msg, &err), &err);
    } else if (msg.type == MSG_POLICY) {
        if (replace_rules(gateway, &msg, &err) < 0)
            outbox_event(gateway, event_failure("connect", "the live update", err.text));
    } else if (msg.type == MSG_ANSWER) {
        autojson json_t *answer = msg_json(&msg);
        ask_answer(gateway, answer);
    } else if (msg.type == MSG_LISTEN) {
        reply(gateway, service_add(gateway, &msg, &err), &err);
    }
}

static void on_fresh_secret(int fd, short what, void *arg)
{
    (void)what;
    struct gateway *gateway = arg;
    if (secrets_refresh(gateway->secrets))
        (void)event_base_once(gateway->base, fd, EV_READ, on_fresh_secret, gateway, NULL);
}

void control_serve(struct gateway *gateway)
{
    sock_adopt(GATEWAY_CONTROL_FD);
    outbox_open(gateway, GATEWAY_CONTROL_FD);
    watch_start(&gateway->control, gateway, GATEWAY_CONTROL_FD, EV_READ | EV_PERSIST, on_message,
                gateway);
    int fetcher = secrets_refresh_fd(gateway->secrets);
    if (fetcher >= 0)
        (void)event_base_once(gateway->base, fetcher, EV_READ, on_fresh_secret, gateway, NULL);
}
