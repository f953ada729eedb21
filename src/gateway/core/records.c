#include "gateway/core/records.h"

#include "gateway/core/limit.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"
#include "lib/net/dns.h"

#include <netdb.h>
#include <resolv.h>

struct record_query {
    struct gateway *gateway;
    int client;
    char *name;
    uint16_t type;
};

static void query_free(struct record_query *query)
{
    query->gateway->record_lookups--;
    close_fd(&query->client);
    free(query->name);
    free(query);
}

static void *look_up(void *arg)
{
    struct record_query *query = arg;
    autofree uint8_t *reply = xmalloc(UINT16_MAX);
    int len = res_query(query->name, ns_c_in, query->type, reply, UINT16_MAX);
    if (len < 0)
        reply[0] = h_errno == HOST_NOT_FOUND ? DNS_NO_SUCH_NAME
                   : h_errno == NO_DATA      ? DNS_OK
                                             : DNS_SERVER_FAILURE;
    (void)send(query->client, reply, len < 0 ? 1 : (size_t)len, MSG_NOSIGNAL);
    query_free(query);
    return NULL;
}

void records_serve(struct conn *conn, const char *name, uint16_t type)
{
    struct record_query *query = xmalloc(sizeof *query);
    *query = (struct record_query){conn->gateway, steal_fd(&conn->client), xstrdup(name), type};
    if (conn->gateway->record_lookups++ >= MOST_RECORD_LOOKUPS ||
        !dns_may_forward(&conn->rules->policy, name, type) || thread_start(look_up, query) < 0)
        query_free(query);
    conn_close(conn);
}
