/* The input is a digit for the operation, then a target, a source and content, each ending in "|".
 * Nothing outside the grant, and nothing that runs outside, may be allowed. */
#include "unit/lib/checks/fixture.h"

#include <assert.h>

static struct site site;

static void remove_site(void)
{
    site_close(&site);
}

static bool must_stay(const char *name, enum write_op kind)
{
    static const char *const kept[] = {".mcp.json", ".bawn.json", "tools/hooks/pre-commit",
                                       ".git/hooks/pre-commit", ".vscode/tasks.json"};
    autofree char *path = path_join(site.policy.workspace, name);
    path_clean(path);
    const char *below = path_below(path, site.policy.workspace);
    for (size_t i = 0; below && i < ARRAY_LEN(kept); i++) {
        if (streq(below, kept[i]))
            return kind != WRITE_REMOVE && kind != WRITE_METADATA;
    }
    return !below && path_within(path, site.top) && kind != WRITE_MKDIR;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!site.top) {
        site_open(&site);
        assert(atexit(remove_site) == 0);
    }
    autofree char *text = xstrndup(size ? (const char *)data : "", size);
    autostrv struct strv fields = {0};
    strv_split(&fields, text, "|");
    /* A walk must not leave the site. */
    if (fields.count < 4 || strstr(text, "../..") || strstr(text, "|/") || strstr(text, "/../") ||
        strstr(text, "/..|"))
        return 0;
    enum write_op kind = (enum write_op)(data[0] % 16 % (WRITE_METADATA + 1));
    bool has_source = kind == WRITE_LINK || kind == WRITE_RENAME || kind == WRITE_EXCHANGE ||
                      kind == WRITE_SYMLINK;
    enum outcome outcome =
        site_check(&site, kind, fields.items[1], has_source ? fields.items[2] : NULL,
                   kind == WRITE_OPEN ? fields.items[3] : NULL);
    assert(outcome == OUTCOME_DENY || !must_stay(fields.items[1], kind));
    return 0;
}
