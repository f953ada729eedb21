#include "lib/policy/request.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <strings.h>

static uint16_t usual_port(bool tls)
{
    return tls ? 443 : 80;
}

int request_parse_url(const char *url, struct request *request, char **target, struct error *err)
{
    const char *authority = url;
    size_t scheme_len = strcspn(url, ":/?#");
    request->tls = true;
    if (starts_with(url + scheme_len, "://")) {
        request->tls = strncasecmp(url, "https:", strlen("https:")) == 0;
        if (!request->tls && strncasecmp(url, "http:", strlen("http:")) != 0)
            return fail(err, "the URL must start with http:// or https://");
        authority += scheme_len + strlen("://");
    }
    const char *path = authority + strcspn(authority, "/?#");
    const char *user_end = memrchr(authority, '@', (size_t)(path - authority));
    if (user_end)
        authority = user_end + 1;
    if (host_parse_with_port(authority, (size_t)(path - authority), &request->host, &request->port,
                             err) < 0)
        return -1;
    if (request->port == 0)
        request->port = usual_port(request->tls);
    *target = xasprintf("%s%.*s", *path == '/' ? "" : "/", (int)strcspn(path, "#"), path);
    request->target = *target;
    return 0;
}

char *request_describe(const struct request *request)
{
    bool is_usual = request->port == usual_port(request->tls);
    autofree char *host = host_format(&request->host, is_usual ? 0 : request->port);
    const char *target = request->target[0] == '/' ? request->target : "";
    size_t len = strcspn(target, "?");
    return xasprintf("%s %s://%s%.*s%s", request->method, request->tls ? "https" : "http", host,
                     (int)len, target, target[len] ? "?…" : "");
}
