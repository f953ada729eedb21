#include "lib/net/ssh_host.h"

#include "lib/base/child.h"
#include "lib/base/mem.h"
#include "lib/policy/program.h"

enum {
    SSH_PORT = 22,
    PATIENCE_MS = 10000,
};

void ssh_host_free(struct ssh_host *host)
{
    free(host->target);
    free(host->known_as);
    strv_free(&host->files);
}

/* The caller frees it; "" if ssh did not print it. */
static char *setting(const struct buf *settings, const char *name)
{
    autofree char *start = xasprintf("\n%s ", name);
    const char *line = strstr(buf_text(settings), start);
    line = line ? line + strlen(start) : "";
    return xstrndup(line, strcspn(line, "\n"));
}

static int ask_ssh(const struct policy *policy, const char *text, struct buf *settings,
                   struct error *err)
{
    autofree char *program = program_find(policy, "ssh");
    /* Outside brackets, a second colon shows an IPv6 address that has no port. */
    bool bracketed = *text == '[';
    const char *stop = bracketed ? "]" : "";
    if (!bracketed && strchr(text, ':') == strrchr(text, ':'))
        stop = ":";
    autofree char *name = xstrndup(text + bracketed, strcspn(text + bracketed, stop));
    const char *rest = text + bracketed + strlen(name);
    bool closed = *rest == ']';
    rest += closed;
    bool has_port = *rest != '\0';
    uint64_t port = SSH_PORT;
    if (!*name || *name == '-' || strpbrk(name, "*?/ \t\n") || closed != bracketed ||
        (has_port && (*rest != ':' || !parse_uint(rest + 1, UINT16_MAX, &port) || port == 0))) {
        error_set(err, 0, "expected HOST[:PORT]");
        return fail_with_fix(err,
                             "name one host, or an alias of ~/.ssh/config, as in --ssh github.com");
    }
    if (!program) {
        error_set(err, 0, "there is no ssh on PATH");
        return fail_with_fix(err, "install openssh-client");
    }
    autofree char *option = has_port ? xasprintf("-p%u", (unsigned)port) : xstrdup("-G");
    autobuf struct buf complaints = {0};
    buf_add_char(settings, '\n');
    if (child_capture((char *[]){program, (char[]){"-G"}, option, (char[]){"--"}, name, NULL},
                      &(struct buf){0}, settings, &complaints, PATIENCE_MS) != 0)
        return fail(err, "`ssh -G` failed: %.*s", (int)strcspn(buf_text(&complaints), "\r\n"),
                    buf_text(&complaints));
    return 0;
}

int ssh_host_resolve(const struct policy *policy, const char *text, struct ssh_host *host,
                     struct error *err)
{
    autobuf struct buf settings = {0};
    if (ask_ssh(policy, text, &settings, err) < 0)
        return -1;
    autofree char *name = setting(&settings, "hostname");
    autofree char *port = setting(&settings, "port");
    autofree char *alias = setting(&settings, "hostkeyalias");
    host->target =
        strchr(name, ':') ? xasprintf("[%s]:%s", name, port) : xasprintf("%s:%s", name, port);
    host->known_as = *alias              ? xstrdup(alias)
                     : streq(port, "22") ? xstrdup(name)
                                         : xasprintf("[%s]:%s", name, port);
    autofree char *own = setting(&settings, "userknownhostsfile");
    autofree char *shared = setting(&settings, "globalknownhostsfile");
    strv_split(&host->files, own, " ");
    strv_split(&host->files, shared, " ");
    return 0;
}

int ssh_host_allow(struct policy *policy, const struct rule *named, struct error *err)
{
    autosshhost struct ssh_host host = {0};
    autorule struct rule rule = {.origin = named->origin};
    if (ssh_host_resolve(policy, named->text, &host, err) < 0 ||
        rule_parse(KEY_ALLOW_HOST, host.target, &rule, err) < 0) {
        autofree char *shown = rule_describe(named);
        return fail_within(err, "%s", shown);
    }
    policy_add(policy, &rule);
    return 0;
}
