/* bawn trust: accept the present content of a project's settings. */
#include "cli/cli.h"
#include "cli/options.h"
#include "host/settings/trust.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"
#include "lib/policy/listing.h"

/* The user is accepting a host command here, so it is shown, unlike in `bawn policy`. */
static void show_widening(const struct policy *policy)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, policy, key) {
            autofree char *value = rule_shown_value(rule);
            autojson json_t *detail =
                key == KEY_SECRET_ENV ? json_incref(rule->detail) : rule_shown_detail(rule);
            autofree char *more = detail ? json_dumps(detail, 0) : NULL;
            if (rule_may_widen(rule))
                cli_print_line("  %s %s%s%s", key_place(key), value, more ? " " : "",
                               more ? more : "");
        }
    }
}

static int read_digest(const char *path, char digest[DIGEST_HEX_SIZE], struct error *err)
{
    autodocument struct document document = {0};
    int found = document_read(path, DOCUMENT_OPTIONAL, &document, err);
    if (found == 0) {
        error_set(err, 0, "there is no %s", path);
        return fail_with_fix(err, "run this in the project, or name its settings file");
    }
    memcpy(digest, document.digest, DIGEST_HEX_SIZE);
    return found < 0 ? -1 : 0;
}

static int accept_file(const char *path, struct error *err)
{
    char before[DIGEST_HEX_SIZE];
    char after[DIGEST_HEX_SIZE];
    autopolicy struct policy policy = {0};
    enum settings_format format =
        streq(path_name(path), WORKSPACE_FILE) ? FORMAT_BAWN : FORMAT_DETECT;
    if (read_digest(path, before, err) < 0 ||
        settings_load_file(path, LAYER_WORKSPACE, &format, &policy, err) < 0 ||
        read_digest(path, after, err) < 0)
        return -1;
    if (!streq(before, after))
        return fail(err, "%s changed while it was being read", path);
    if (trust_record(path, before, err) < 0)
        return -1;
    cli_print(stdout, "Trusted ", path, ", until it changes.\n");
    show_widening(&policy);
    return 0;
}

/* Returns 1 if the file is not trusted. */
static int report_state(const char *path, struct error *err)
{
    static const char *const words[] = {
        [TRUST_NONE] = " is not trusted.\n",
        [TRUST_CHANGED] = " has changed since it was trusted.\n",
        [TRUST_CURRENT] = " is trusted.\n",
    };
    char digest[DIGEST_HEX_SIZE];
    if (read_digest(path, digest, err) < 0)
        return -1;
    enum trust_state state = trust_state(path, digest);
    cli_print(stdout, "", path, words[state]);
    return state != TRUST_CURRENT;
}

static int withdraw(const char *path, struct error *err)
{
    if (trust_revoke(path, err) < 0)
        return -1;
    cli_print(stdout, "", path, " is no longer trusted.\n");
    return 0;
}

int cmd_trust(int argc, char **argv)
{
    bool check = false;
    bool revoke = false;
    const struct option_spec own[] = {
        {"--check", NULL, "only say whether it is trusted; exit 1 if not", .on = &check},
        {"--revoke", NULL, "withdraw the trust", .on = &revoke},
        {0},
    };
    const struct syntax syntax = {
        "bawn trust [OPTION...] [FILE...]",
        "Let the workspace's .bawn.json, or each FILE, widen the policy until it next changes.",
        own, .takes_workspace = true, .takes_operands = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    if (check && revoke)
        return cli_refuse("", "--check and --revoke exclude each other");
    struct error err;
    autostrv struct strv paths = {0};
    int status = 0;
    if (trust_paths(options.request.workspace, &options.operands, &paths, &err) < 0)
        return cli_fail(&err);
    for_each_string (path, &paths) {
        int result = check    ? report_state(*path, &err)
                     : revoke ? withdraw(*path, &err)
                              : accept_file(*path, &err);
        if (result < 0)
            return cli_fail(&err);
        status |= result;
    }
    return cli_finish(status);
}
