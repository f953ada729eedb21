#include "gateway/core/records.h"

#include "gateway/core/limit.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"
#include "lib/net/dns.h"

#include <netdb.h>
#include <resolv.h>

struct question {
    struct gateway *gateway;
    int client;
    char *name;
    uint16_t type;
};

static void question_free(struct question *question)
{
    question->gateway->record_lookups--;
    close_fd(&question->client);
    free(question->name);
    free(question);
}

static void *look_up(void *arg)
{
    struct question *question = arg;
    autofree uint8_t *reply = xmalloc(UINT16_MAX);
    int len = res_query(question->name, ns_c_in, question->type, reply, UINT16_MAX);
    if (len < 0)
        reply[0] = h_errno == HOST_NOT_FOUND ? DNS_NO_SUCH_NAME
                   : h_errno == NO_DATA      ? DNS_OK
                                             : DNS_SERVER_FAILURE;
    (void)send(question->client, reply, len < 0 ? 1 : (size_t)len, MSG_NOSIGNAL);
    question_free(question);
    return NULL;
}

void records_serve(struct conn *conn, const char *name, uint16_t type)
{
    struct question *question = xmalloc(sizeof *question);
    *question = (struct question){conn->gateway, steal_fd(&conn->client), xstrdup(name), type};
    if (conn->gateway->record_lookups++ >= MOST_RECORD_LOOKUPS ||
        !dns_may_forward(&conn->rules->policy, name, type) || thread_start(look_up, question) < 0)
        question_free(question);
    conn_close(conn);
}
