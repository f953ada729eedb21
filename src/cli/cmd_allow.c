#include "cli/cli.h"
#include "cli/options.h"
#include "host/live/run_socket.h"
#include "host/live/widen.h"
#include "host/settings/allowed.h"
#include "lib/base/choice.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/advice.h"

/* Makes the rule that the words ask for. The caller frees *value. */
static int read_rule(const struct options *options, const struct policy *policy, char **value,
                     struct rule *rule, struct error *err)
{
    const struct strv *words = &options->operands;
    enum key key = words->count > 0 ? allow_key_of(words->items[0]) : KEY_NONE;
    bool is_switch = key == KEY_SIGN_COMMITS;
    if (words->count != (is_switch ? 1 : 2)) {
        error_set(err, 0, "say what to allow");
        return fail_with_fix(err,
                             "as in `bawn allow connect example.com:443`; see `bawn allow --help`");
    }
    if (check_choice(words->items[0], ALLOW_WORDS, err) < 0)
        return -1;
    const char *text = is_switch ? "true" : words->items[1];
    bool is_relative = key_type(key) == TYPE_PATH && text[0] && !strchr("/~$", text[0]);
    autobuf struct buf base = {0};
    event_quote_path(&base, policy->start);
    *value = is_relative ? path_join(buf_text(&base), text) : xstrdup(text);
    return allow_make_rule(&options->request, policy, key, *value, rule, err);
}

/* Returns how many took it, or -1 if one did not. It is `refused` unless a restart would do. */
static int tell_running(const struct policy *policy, const char *word, const char *value,
                        bool *refused)
{
    struct error err;
    autojson json_t *sandboxes = run_socket_list(&err);
    autojson json_t *place = json_from_text(policy_place(policy));
    autojson json_t *message =
        json_pack("{ss ss so}", "type", "allow", "what", word, "value", json_from_text(value));
    int told = 0;
    if (!sandboxes) {
        say_failure(&err);
        return -1;
    }
    for_each_json (sandbox, sandboxes) {
        if (!json_equal(json_object_get(sandbox, "workspace"), place))
            continue;
        if (run_socket_send(event_text(sandbox, "run"), message, &err) == 0) {
            cli_print_line("Allowed in the running sandbox: %s", event_text(sandbox, "command"));
            told += told >= 0;
        } else {
            error_prefix(&err, "run %s", event_text(sandbox, "run"));
            say_failure(&err);
            told = -1;
            *refused |= !ends_with(err.fix, WIDEN_LATER);
        }
    }
    return told;
}

int cmd_allow(int argc, char **argv)
{
    bool always = false;
    const struct option_spec own[] = {
        {"--always", NULL, "also keep the rule for this workspace's later runs", .on = &always},
        {0},
    };
    const struct syntax syntax = {"bawn allow [--always] RULE",
                                  "Widen this workspace's running sandboxes, with no restart. "
                                  "Denies and managed locks hold.\n"
                                  "\n"
                                  "Commands:\n"
                                  "  read       PATH\n"
                                  "  write      PATH\n"
                                  "  connect    HOST[:PORT]\n"
                                  "  host-port  PORT\n"
                                  "  publish    [HOST_PORT:]PORT\n"
                                  "  ssh        HOST[:PORT]\n"
                                  "  sign-commits",
                                  own, .takes_workspace = true, .takes_operands = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    autopolicy struct policy policy = {0};
    autorule struct rule rule = {0};
    autofree char *value = NULL;
    struct error err;
    if (cli_require_outside("allow", &err) < 0 ||
        settings_load(&options.request, &policy, &err) < 0 ||
        read_rule(&options, &policy, &value, &rule, &err) < 0)
        return cli_fail(&err);
    bool refused = false;
    int told = tell_running(&policy, options.operands.items[0], value, &refused);
    if (told == 0 && !always)
        return cli_refuse("add --always to keep the rule for later runs",
                          "no sandbox is running in %s", policy_place(&policy));
    if (always && !refused) {
        autofree char *file = allowed_file(&policy);
        if (allowed_keep(file, &rule, &err) < 0)
            return cli_fail(&err);
        cli_print_line("Kept for this workspace, in %s", file);
    }
    return cli_finish(told < 0 ? EXIT_BAWN : 0);
}
