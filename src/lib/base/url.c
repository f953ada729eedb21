#include "lib/base/url.h"

#include <string.h>

struct url_parts url_split(const char *text)
{
    const char *scheme_end = strstr(text, "://");
    const char *login = scheme_end ? scheme_end + strlen("://") : text;
    const char *sign = memrchr(login, '@', strcspn(login, "/ \t\n\""));
    const char *host = sign ? sign + 1 : login;
    return (struct url_parts){login, host, strcspn(host, "/?#, \t\n\"'")};
}
