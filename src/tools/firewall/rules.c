#include "tools/firewall/rules.h"

#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/net/listen.h"
#include "tools/firewall/drops.h"

#define TABLE "table inet bawn_firewall"
/* Declared first, so that deleting it cannot fail. */
#define FORGET_TABLE TABLE "\ndelete " TABLE "\n"
#define STANDIN_RANGE "28.18.0.0/15"
/* On the connections that the gateway makes. */
#define MARK "0x6261776e"
#define NEIGHBOUR_DISCOVERY                                                                        \
    "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert, nd-router-solicit, nd-router-advert }"
/* dockerd forwards the gateway's lookups from inside this namespace, as root. Root's own lookups go
 * to loopback, and are steered like anyone's. */
#define DOCKER_FORWARDS "meta skuid 0 oif != lo meta l4proto { tcp, udp } th dport 53"

static void begin_chain(struct buf *out, const char *name, const char *hook)
{
    buf_printf(out, "chain %s {\ntype filter hook %s priority 0; policy drop;\n", name, hook);
}

static void add_set(struct buf *out, const char *name, const char *type, const struct strv *ranges)
{
    buf_printf(out, "set %s {\ntype %s; flags interval; auto-merge;\n", name, type);
    if (ranges->count > 0) {
        buf_add_text(out, "elements = { ");
        text_join(out, ranges, ", ");
        buf_add_text(out, " }\n");
    }
    buf_add_text(out, "}\n");
}

/* Its priority puts it before Docker's own translation of port 53. */
static void add_steering(struct buf *out, const struct firewall_plan *plan)
{
    static const char *const families[] = {"ipv4", "ipv6"};
    static const char *const headers[] = {"ip", "ip6"};
    add_set(out, "allowed_ipv4", "ipv4_addr", &plan->targets.ipv4);
    add_set(out, "allowed_ipv6", "ipv6_addr", &plan->targets.ipv6);
    buf_printf(out,
               "chain steer {\ntype nat hook output priority -110;\n"
               "meta skuid %u meta skgid %u accept\n"
               "ip daddr " STANDIN_RANGE " meta l4proto tcp redirect to :%u\n",
               plan->id, plan->id, listen_port(plan->listeners[FAMILY_IPV4]));
    if (plan->behind_docker)
        buf_add_text(out, DOCKER_FORWARDS " accept\n");
    for (size_t i = 0; i < FAMILY_COUNT && plan->listeners[i] >= 0; i++)
        buf_printf(out,
                   "meta nfproto %s udp dport 53 redirect to :%u\n"
                   "oif != lo %s daddr @allowed_%s meta l4proto tcp redirect to :%u\n",
                   families[i], listen_port(plan->resolvers[i]), headers[i], families[i],
                   listen_port(plan->listeners[i]));
    buf_add_text(out, "}\n");
}

static void add_published(struct buf *out, const struct firewall_plan *plan, const char *match)
{
    if (!plan)
        return;
    for_each_rule (rule, plan->policy, KEY_PUBLISH)
        buf_printf(out, "%s %u accept\n", match, rule_inner_port(rule));
}

static void add_refusals(struct buf *out, const struct firewall_plan *plan, bool basic)
{
    buf_printf(out, "chain refuse {\n%sdrop\n}\nchain record {\n",
               basic ? "" : "meta l4proto tcp reject with tcp reset\n");
    if (!basic && plan && plan->drops >= 0)
        buf_printf(out,
                   "limit rate 20/second burst 100 packets log group %d snaplen %d "
                   "queue-threshold 1\n",
                   DROPS_GROUP, DROPS_HEAD_BYTES);
    buf_add_text(out, "goto refuse\n}\n");
}

/* No rule accepts a connection for being established, so none from before the firewall goes on. */
static void add_output(struct buf *out, const struct firewall_plan *plan)
{
    begin_chain(out, "output", "output");
    if (plan)
        buf_printf(out,
                   "meta skuid %u meta skgid %u oif lo accept\n"
                   "meta skuid %u meta skgid %u ct mark set " MARK " accept\n",
                   plan->id, plan->id, plan->id, plan->id);
    if (plan && plan->behind_docker)
        buf_add_text(out, DOCKER_FORWARDS " ct mark set " MARK " accept\n");
    /* A resolver on loopback would forward any name. Docker's has a second, random port. A packet
     * that was redirected still shows its first device here, so its address decides. */
    buf_add_text(out, "ip daddr " DOCKER_RESOLVER " goto refuse\n"
                      "oif lo meta l4proto { tcp, udp } th dport 53 goto refuse\n"
                      "oif lo accept\n"
                      "ip daddr 127.0.0.0/8 accept\n"
                      "ip6 daddr ::1 accept\n" NEIGHBOUR_DISCOVERY " accept\n");
    add_published(out, plan, "ct direction reply tcp sport");
    /* What a socket sends after it was closed has no owner. Only that may pass by its mark: another
     * user could take over the ports of a connection that the gateway has finished with. */
    if (plan)
        buf_printf(out,
                   "meta skuid != %u goto record\nmeta skgid != %u goto record\n"
                   "meta l4proto tcp ct mark " MARK " accept\n",
                   plan->id, plan->id);
    buf_add_text(out, "goto refuse\n}\n");
}

/* Here the device is final: a socket that is bound to one can send even to 127.0.0.1 through it. */
static void add_edge(struct buf *out, const struct firewall_plan *plan, bool inward)
{
    const char *hook = inward ? "input" : "postrouting";
    begin_chain(out, hook, hook);
    buf_printf(out, "%s lo accept\n" NEIGHBOUR_DISCOVERY " accept\n", inward ? "iif" : "oif");
    if (plan)
        buf_add_text(out, "ct mark " MARK " accept\n");
    if (plan && inward)
        buf_add_text(out, "ct state new tcp flags & (syn | ack) != syn drop\n");
    add_published(out, plan,
                  inward ? "ct direction original tcp dport" : "ct direction reply tcp sport");
    buf_add_text(out, "}\n");
}

/* Not from PATH, which sudo may have taken from the user that the firewall confines. */
static const char *find_program(void)
{
    static const char *const places[] = {
        "/usr/sbin/nft",       "/sbin/nft",          "/usr/bin/nft",
        "/usr/local/sbin/nft", "/usr/local/bin/nft", "/run/current-system/sw/bin/nft",
    };
    for_each_in (place, places)
        if (access(*place, X_OK) == 0)
            return *place;
    return NULL;
}

static int explain(const char *printed, struct error *err)
{
    const char *cause = strstr(printed, "Error: ");
    cause = cause ? cause + strlen("Error: ") : printed;
    error_set(err, 0, "nft failed: %.*s", (int)strcspn(cause, "\n"), cause);
    if (strstr(printed, "Operation not permitted"))
        return fail_with_fix(err, "start the container with --cap-add=NET_ADMIN");
    return fail_with_fix(err, "the kernel needs nftables with NAT; on the container's host, run: "
                              "sudo modprobe -a nf_tables nft_ct nft_chain_nat nft_redir");
}

/* Applies the script as one transaction. nft's library is not linked, because that is under the GPL
 * only. */
static int run_nft(const char *script, struct error *err)
{
    const char *program = find_program();
    if (!program) {
        error_set(err, 0, "the nft program is not installed");
        return fail_with_fix(err, "add the package nftables to the image");
    }
    autoclose int input = memory_file("rules", script, strlen(script));
    if (input < 0)
        return fail_errno(err, "cannot prepare the rules");
    autobuf struct buf printed = {0};
    if (child_output(program, "--file=-", input, NULL, &printed, err) == 0)
        return 0;
    return err->code ? -1 : explain(buf_text(&printed), err);
}

static int load(const struct firewall_plan *plan, bool basic, struct error *err)
{
    autobuf struct buf script = {0};
    buf_add_text(&script, FORGET_TABLE TABLE " {\n");
    add_refusals(&script, plan, basic);
    if (plan)
        add_steering(&script, plan);
    add_output(&script, plan);
    add_edge(&script, plan, false);
    add_edge(&script, plan, true);
    begin_chain(&script, "forward", "forward");
    buf_add_text(&script, "}\n}\n");
    return run_nft(buf_text(&script), err);
}

int rules_load(const struct firewall_plan *plan, struct error *err)
{
    /* A kernel that lacks the modules to reject and to log can still drop. */
    return load(plan, false, err) == 0 ? 0 : load(plan, true, err);
}

int rules_remove(struct error *err)
{
    return run_nft(FORGET_TABLE, err);
}
