#include "tools/propose/propose.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/glob.h"
#include "tools/check/check.h"
#include "tools/propose/mirrors.h"

#include <string.h>

/* Adds a line of a JSON list. Takes `value`. */
static void add_entry(struct buf *list, json_t *value, const char *comment)
{
    autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
    if (text)
        buf_printf(list, "      %s,%s%s\n", text, *comment ? " // " : "", comment);
}

static void print_list(struct buf *out, const char *comment, const char *key,
                       const struct buf *list)
{
    buf_printf(out, "    // %s\n    \"%s\": [%s%s%s],\n", comment, key, list->len ? "\n" : "",
               buf_text(list), list->len ? "    " : "");
}

static void propose_network(const struct policy *defaults, struct buf *out, struct strv *advice)
{
    autobuf struct buf open = {0};
    autobuf struct buf downloads = {0};
    autojson json_t *seen = json_object();
    for (const struct ecosystem *tool = ecosystems; tool->name; tool++) {
        autostrv struct strv hosts = {0};
        if (!ecosystem_is_used(tool, defaults->workspace))
            continue;
        ecosystem_hosts(tool, defaults->home, &hosts);
        autofree char *comment = xasprintf(
            hosts.count ? "from your %s configuration" : "%s's usual registry", tool->name);
        if (hosts.count == 0)
            ecosystem_usual_hosts(tool, defaults, &hosts);
        for_each_string (name, &hosts) {
            struct host_pattern pattern;
            struct host example;
            if (set_add(seen, *name) &&
                host_pattern_parse(*name, &pattern, &(struct error){0}) == 0)
                add_entry(check_takes_uploads(&pattern, &example) ? &downloads : &open,
                          json_string(*name), comment);
        }
        if (hosts.count > 0)
            continue;
        strv_printf(advice, "%s is not installed, so add its registry's hosts yourself",
                    tool->name);
        buf_printf(&open, "      // To do: %s.\n", advice->items[advice->count - 1]);
    }
    buf_add_text(out, "  \"network\": {\n");
    print_list(
        out, "No other host can be reached. `bawn run --learn FILE` finds those that a job lacks.",
        "allowedDomains", &open);
    if (downloads.len > 0)
        print_list(out, "Downloads only, since these hosts also take uploads.", "allowRead",
                   &downloads);
    buf_add_text(out, "  },\n");
}

static void propose_files(const struct policy *defaults, struct buf *out)
{
    autofindings struct findings found = {0};
    autobuf struct buf hidden = {0};
    check_workspace(defaults, &found);
    for_each_finding (item, &found) {
        if (!item->file)
            continue;
        /* With ./ in front, a name is never taken for ~ or a variable. */
        autofree char *path = xasprintf("./%s", path_below(item->file, defaults->workspace));
        add_entry(&hidden,
                  glob_has_wildcard(path) || strpbrk(path, "\\$")
                      ? json_pack("{ss sb}", "path", path, "literal", true)
                      : json_string(path),
                  "");
    }
    buf_add_text(out, "  \"filesystem\": {\n");
    print_list(out, "Files here that look like secrets. Credential stores are hidden by default.",
               "denyRead", &hidden);
    buf_add_text(out,
                 "    // The workspace, /tmp and package caches are writable. To add a directory:\n"
                 "    // \"allowWrite\": [\"../shared\"],\n"
                 "  },\n");
}

void propose_settings(const struct policy *defaults, struct buf *text, struct strv *advice)
{
    buf_add_text(text,
                 "// This project's sandbox; see bawn-settings(5). Rules that allow something\n"
                 "// count once you have run `bawn trust`, and again after each edit.\n{\n");
    propose_network(defaults, text, advice);
    propose_files(defaults, text);
    buf_add_text(text, "  // A token that the command can use but never sees:\n"
                       "  // \"credentials\": {\"envVars\": [{\"name\": \"API_TOKEN\", "
                       "\"injectHosts\": [\"api.example.com\"]}]},\n}\n");
}
