/* Refuses everything that needs the HTTP engines. */
#include "gateway/inspect.h"

enum inspect_need inspect_need(const struct conn *conn)
{
    return conn->gateway->ca ? INSPECT_REQUIRED : INSPECT_NONE;
}

void inspect_tls(struct conn *conn)
{
    conn_reset(conn);
}

void inspect_plain(struct conn *conn)
{
    conn_reset(conn);
}

int inspect_load(struct gateway *gateway, struct error *err)
{
    (void)gateway, (void)err;
    return 0;
}

void inspect_root_paths(struct strv *paths)
{
    (void)paths;
}

void inspect_free(struct gateway *gateway)
{
    (void)gateway;
}
