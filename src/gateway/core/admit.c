#include "gateway/core/admit.h"

#include "gateway/core/ask.h"
#include "gateway/core/outbox.h"
#include "lib/base/mem.h"

struct admission {
    struct conn *conn;
    admit_done *done;
    void *arg;
};

bool admit_by(struct conn *conn, const char *what, const char *target,
              const struct verdict *verdict, struct refusal *refusal)
{
    struct gateway *gateway = conn->gateway;
    if (!verdict_allows(verdict)) {
        *refusal = (conn->is_reported ? refusal_explain : refusal_deny)(gateway, REFUSAL_HOST, what,
                                                                        target, verdict);
        return false;
    }
    if (gateway->open_connections > gateway->most_connections) {
        autofree char *reason =
            xasprintf("%zu connections are open, which is the limit", gateway->most_connections);
        *refusal = refusal_fail(gateway, REFUSAL_BUSY, what, target, reason);
        return false;
    }
    outbox_allowed(gateway, what, target, verdict);
    return true;
}

static struct verdict judge(struct conn *conn)
{
    conn_refresh(conn);
    conn->approved = false;
    return verdict_connect(&conn->rules->policy, &conn->host, conn->port);
}

/* Frees the admission. */
static void conclude(struct admission *admission, const struct verdict *verdict)
{
    autofree char *target = conn_target(admission->conn);
    struct refusal refusal;
    bool admitted = admit_by(admission->conn, "connect", target, verdict, &refusal);
    admission->done(admission->arg, admitted ? NULL : &refusal);
    free(admission);
}

static void on_answer(void *arg, bool allowed)
{
    struct admission *admission = arg;
    /* The rules may have changed while the user thought, and a deny beats a yes. */
    struct verdict verdict = judge(admission->conn);
    if (verdict.outcome == OUTCOME_ASK && allowed) {
        admission->conn->approved = true;
        verdict = (struct verdict){.outcome = OUTCOME_ALLOW, .reason = "the user approved it"};
    } else if (verdict.outcome == OUTCOME_ASK) {
        verdict.outcome = OUTCOME_DENY;
        verdict.reason = "host is not on the allow list, and was not approved";
    }
    conclude(admission, &verdict);
}

void admit(struct conn *conn, admit_done *done, void *arg)
{
    struct admission *admission = xmalloc(sizeof *admission);
    *admission = (struct admission){conn, done, arg};
    struct verdict verdict = judge(conn);
    if (verdict.outcome == OUTCOME_ASK)
        (void)ask_start(conn, NULL, false, on_answer, admission);
    else
        conclude(admission, &verdict);
}
