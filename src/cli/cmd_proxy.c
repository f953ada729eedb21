#include "cli/cli.h"
#include "cli/options.h"
#include "host/report/notices.h"
#include "host/report/report.h"
#include "host/report/summary.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/advice.h"
#include "tools/proxy/listener.h"
#include "tools/proxy/proxy_runner.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/prctl.h>

#define TOKEN_VARIABLE "BAWN_PROXY_TOKEN"
#define USUAL_ADDRESS "127.0.0.1:3128"
#define USUAL_CLIENT_PATH "/run/bawn"

enum {
    LEAST_TOKEN = 16,
    MOST_TOKEN = 255, /* a SOCKS password */
    MOST_TOKEN_FILE = 4096,
    OCTAL = 8,
};

struct proxy {
    struct options options;
    struct strv addresses;
    const char *status, *token_file, *socket_mode, *client_dir, *client_path;
    bool any_user;
    struct buf token;
    struct listener *listeners; /* those of `addresses`, then that of `status` */
    size_t listener_count;
    struct policy *policy;
    struct report *report;
    struct notices notices;
    struct client_files client_files;
    struct proxy_runner runner;
};

static void on_event(void *owner, const json_t *event)
{
    struct proxy *proxy = owner;
    report_event(proxy->report, event);
    const char *outcome = event_text(event, "outcome");
    if (streq(outcome, "allow") || policy_is_on(proxy->policy, KEY_QUIET))
        return;
    autofree char *what = event_headline(event);
    autobuf struct buf lines = {0};
    text_add_notice(&lines, what);
    autojson json_t *shown = json_copy((json_t *)event);
    event_advise(shown, proxy->policy);
    summary_explain(shown, "  ", &lines);
    notices_write(&proxy->notices, lines.data);
}

static int read_token(struct proxy *proxy, struct error *err)
{
    struct buf *token = &proxy->token;
    const char *inherited = getenv(TOKEN_VARIABLE);
    if (!proxy->token_file && !inherited)
        return 0;
    if (!proxy->token_file)
        buf_add_text(token, inherited);
    else if (read_file(AT_FDCWD, proxy->token_file, MOST_TOKEN_FILE, token, err) < 0)
        return -1;
    (void)unsetenv(TOKEN_VARIABLE);
    while (token->len > 0 && isspace((unsigned char)token->data[token->len - 1]))
        buf_truncate(token, token->len - 1);
    size_t visible = 0;
    while (visible < token->len && isgraph((unsigned char)token->data[visible]))
        visible++;
    if (visible == token->len && token->len >= LEAST_TOKEN && token->len <= MOST_TOKEN)
        return 0;
    error_set(err, 0, "the token must be %d to %d visible ASCII characters", LEAST_TOKEN,
              MOST_TOKEN);
    return fail_with_fix(err, "make one with: openssl rand -hex 24");
}

static int open_listeners(struct proxy *proxy, struct error *err)
{
    const char *mode_text = proxy->socket_mode ? proxy->socket_mode : "600";
    unsigned long mode = strtoul(mode_text, NULL, OCTAL);
    if (!*mode_text || mode_text[strspn(mode_text, "01234567")] || mode > ACCESSPERMS)
        return fail(err, "--socket-mode takes an octal mode such as 660");
    if (proxy->addresses.count == 0)
        strv_add(&proxy->addresses, USUAL_ADDRESS);
    proxy->listeners = xcalloc(proxy->addresses.count + 1, sizeof *proxy->listeners);
    for_each_string (address, &proxy->addresses) {
        struct listener *listener = &proxy->listeners[proxy->listener_count++];
        if (listener_open(*address, (mode_t)mode, listener, err) < 0)
            return fail_within(err, "--listen");
        if (!listener->is_local && proxy->token.len == 0) {
            error_set(err, 0, "other machines can reach %s, so it needs a token", *address);
            return fail_with_fix(err, "add --token-file FILE, or set " TOKEN_VARIABLE);
        }
    }
    if (proxy->status && listener_open(proxy->status, (mode_t)mode,
                                       &proxy->listeners[proxy->listener_count++], err) < 0)
        return fail_within(err, "--status");
    return 0;
}

static void drop_policy(struct policy *policy, struct report *report)
{
    report_free(report);
    policy_destroy(policy);
}

/* Each policy gets the event file opened anew, so a reload also follows its rotation. */
static int load_policy(struct proxy *proxy, struct error *err)
{
    struct policy *policy = xcalloc(1, sizeof *policy);
    struct report *report = NULL;
    char name[] = "bawn proxy";
    if (options_load(&proxy->options, policy, err) < 0 ||
        report_open(policy, (char *[]){name, NULL}, &report, err) < 0 ||
        (proxy->policy && proxy_runner_replace_policy(&proxy->runner, policy, err) < 0)) {
        drop_policy(policy, report);
        return -1;
    }
    if (policy_is_on(policy, KEY_ASK))
        notices_say(&proxy->notices,
                    "a proxy has nobody to ask, so hosts that no rule allows are refused", "");
    drop_policy(proxy->policy, proxy->report);
    proxy->policy = policy;
    proxy->report = report;
    return 0;
}

static int offer_documents(struct proxy *proxy, struct error *err)
{
    for (size_t i = 0; i < proxy->client_files.count; i++) {
        const struct client_file *file = &proxy->client_files.items[i];
        if (file->is_masked)
            continue;
        autoclose int fd = memory_file("document", file->content.data, file->content.len);
        if (fd < 0)
            return fail_errno(err, "cannot offer %s", file->name);
        json_t *order = json_pack("{s:s, s:s+}", "serve", "document", "path", "/", file->name);
        if (proxy_runner_order(&proxy->runner, order, &fd, 1, err) < 0)
            return -1;
    }
    return 0;
}

static int open_for_clients(struct proxy *proxy, const char *directory, struct error *err)
{
    if ((directory && client_files_write(&proxy->client_files, directory, err) < 0) ||
        offer_documents(proxy, err) < 0)
        return -1;
    for (size_t i = 0; i < proxy->listener_count; i++) {
        struct listener *listener = &proxy->listeners[i];
        const char *serve = i < proxy->addresses.count ? "proxy" : "status";
        bool own_user_only = proxy->token.len == 0 && !proxy->any_user;
        json_t *order = json_pack("{s:s, s:b}", "serve", serve, "ownUserOnly", own_user_only);
        if (proxy_runner_order(&proxy->runner, order, &listener->fd, 1, err) < 0)
            return -1;
        close_fd(&listener->fd);
        autofree char *news = xasprintf("%s listening on %s", serve, listener->label);
        notices_say(&proxy->notices, news, "");
    }
    return 0;
}

static int serve(struct proxy *proxy, struct error *err)
{
    enum proxy_runner_news news = PROXY_RUNNER_RELOAD;
    while ((news = proxy_runner_wait(&proxy->runner, -1, 0)) == PROXY_RUNNER_RELOAD) {
        if (load_policy(proxy, err) == 0) {
            notices_say(&proxy->notices, "reloaded the policy", "");
        } else {
            error_prefix(err, "the old policy stays");
            notices_say(&proxy->notices, err->text, err->fix);
        }
    }
    return news == PROXY_RUNNER_STOP ? 0 : fail(err, "the gateway ended unexpectedly");
}

static int run(struct proxy *proxy, struct error *err)
{
    /* The token and any secret variables are in this process too. */
    (void)prctl(PR_SET_DUMPABLE, 0);
    if (read_token(proxy, err) < 0 || load_policy(proxy, err) < 0 || open_listeners(proxy, err) < 0)
        return -1;
    autofree char *named =
        proxy->client_dir ? path_join(proxy->policy->start, proxy->client_dir) : NULL;
    autofree char *directory = named ? real_path(named) : NULL;
    const char *seen_at = proxy->client_path ? proxy->client_path : directory;
    proxy->client_files.seen_at = seen_at ? seen_at : USUAL_CLIENT_PATH;
    proxy->runner = (struct proxy_runner){.on_event = on_event, .owner = proxy};
    int result = proxy_runner_start(&proxy->runner, proxy->policy, proxy->token.data,
                                    &proxy->client_files, err);
    if (result == 0)
        result = open_for_clients(proxy, directory, err) < 0 ? -1 : serve(proxy, err);
    proxy_runner_stop(&proxy->runner);
    autobuf struct buf summary = {0};
    report_finish(proxy->report, result < 0 ? EXIT_BAWN : EXIT_SUCCESS, &summary);
    notices_write(&proxy->notices, buf_text(&summary));
    return result;
}

static int run_with_notices(struct proxy *proxy)
{
    struct error err = {0};
    if (notices_open(&proxy->notices, &err) < 0)
        return cli_fail(&err);
    int status = run(proxy, &err) < 0 ? EXIT_BAWN : EXIT_SUCCESS;
    if (status != EXIT_SUCCESS)
        notices_say(&proxy->notices, err.text, err.fix);
    notices_close(&proxy->notices);
    return status;
}

int cmd_proxy(int argc, char **argv)
{
    struct proxy proxy = {0};
    const struct option_spec own[] = {
        {"--listen", "ADDRESS", "[IP:]PORT or a socket's path (default " USUAL_ADDRESS ")",
         .values = &proxy.addresses},
        {"--socket-mode", "MODE", "who may use a Unix socket, in octal (default 600)",
         .value = &proxy.socket_mode},
        {"--token-file", "FILE", "the token that clients must show (or $" TOKEN_VARIABLE ")",
         .value = &proxy.token_file},
        {"--any-user", NULL, "serve every user of this machine, without a token",
         .on = &proxy.any_user},
        {"--client-dir", "DIR", "write the CA and the stand-ins here", .value = &proxy.client_dir},
        {"--client-path", "DIR", "where clients will have those files",
         .value = &proxy.client_path},
        {"--status", "ADDRESS", "serve /healthz and /metrics here, without a token",
         .value = &proxy.status},
        {0},
    };
    const struct syntax syntax = {
        "bawn proxy [OPTION...]",
        "Serve the network rules and the secrets as an HTTP and SOCKS5 proxy. SIGHUP reloads.", own,
        .takes_policy = true};
    proxy.options = options_read(&syntax, argc, argv);
    int status = run_with_notices(&proxy);
    for (size_t i = 0; i < proxy.listener_count; i++)
        listener_close(&proxy.listeners[i]);
    free(proxy.listeners);
    drop_policy(proxy.policy, proxy.report);
    client_files_free(&proxy.client_files);
    buf_free(&proxy.token);
    strv_free(&proxy.addresses);
    options_free(&proxy.options);
    return status;
}
