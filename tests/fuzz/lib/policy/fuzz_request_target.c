/* The input is a rule's entry, a newline and a URL. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request.h"
#include "lib/policy/request_entry.h"
#include "lib/policy/request_path.h"

static void check_target(const char *target)
{
    autofree char *normal = request_target_normalize(target);
    if (request_target_is_ambiguous(normal) ||
        request_target_is_ambiguous(target) == streq(normal, target))
        abort();
}

/* What an entry grants, the same entry must restrict. */
static void check_entry(const char *entry, const struct request *request)
{
    autojson json_t *value = json_string(entry);
    autojson json_t *detail = NULL;
    autofree char *text = NULL;
    autobuf struct buf path = {0};
    struct error err;
    if (request_rule_parse(KEY_REQUEST_DENY_READ, value, &text, &detail, &err) < 0 ||
        !request_path_decode(request->target, strcspn(request->target, "?"), &path))
        return;
    (void)request_entry_names_host(entry, ENTRY_RESTRICTS, &request->host, request->port);
    if (request_entry_names_path(entry, ENTRY_GRANTS, path.data) &&
        !request_entry_names_path(entry, ENTRY_RESTRICTS, path.data))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *entry = xstrndup((const char *)data, size);
    char *newline = strchr(entry, '\n');
    if (!newline)
        return 0;
    *newline = '\0';
    struct request request = {.method = "GET"};
    autofree char *target = NULL;
    struct error err;
    if (request_parse_url(newline + 1, &request, &target, &err) < 0)
        return 0;
    free(request_describe(&request));
    check_target(target);
    check_entry(entry, &request);
    return 0;
}
