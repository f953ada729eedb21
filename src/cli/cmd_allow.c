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

/* Returns the key, or KEY_NONE. The caller frees *value. */
static enum key read_rule(const struct strv *words, const char *start, char **value,
                          struct error *err)
{
    bool is_switch = words->count > 0 && allow_key_of(words->items[0]) == KEY_SIGN_COMMITS;
    if (words->count != (is_switch ? 1 : 2)) {
        error_set(err, 0, "say what to allow");
        error_set_fix(err, "as in `bawn allow connect example.com:443`; see `bawn allow --help`");
        return KEY_NONE;
    }
    if (check_choice(words->items[0], ALLOW_WORDS, err) < 0)
        return KEY_NONE;
    enum key key = allow_key_of(words->items[0]);
    const char *text = is_switch ? "true" : words->items[1];
    bool is_relative = key_type(key) == TYPE_PATH && text[0] && !strchr("/~$", text[0]);
    autobuf struct buf base = {0};
    event_quote_path(&base, start);
    *value = is_relative ? path_join(buf_text(&base), text) : xstrdup(text);
    return key;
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
    if (!sandboxes)
        return cli_fail(&err) ? -1 : 0;
    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        const json_t *sandbox = json_array_get(sandboxes, i);
        if (!json_equal(json_object_get(sandbox, "workspace"), place))
            continue;
        if (run_socket_send(event_text(sandbox, "run"), message, &err) == 0) {
            cli_print(stdout, "Allowed in the running sandbox: ", event_text(sandbox, "command"),
                      "\n");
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

static int allow(const struct options *options, bool always, struct error *err)
{
    autopolicy struct policy policy = {0};
    autorule struct rule rule = {0};
    autofree char *value = NULL;
    if (cli_require_outside("allow", err) < 0 || settings_load(&options->request, &policy, err) < 0)
        return -1;
    enum key key = read_rule(&options->operands, policy.start, &value, err);
    if (key == KEY_NONE || allow_make_rule(&options->request, &policy, key, value, &rule, err) < 0)
        return -1;
    bool refused = false;
    int told = tell_running(&policy, options->operands.items[0], value, &refused);
    if (told == 0 && !always) {
        error_set(err, 0, "no sandbox is running in %s", policy_place(&policy));
        return fail_with_fix(err, "add --always to keep the rule for later runs");
    }
    if (!always || refused)
        return told < 0 ? EXIT_BAWN : 0;
    autofree char *file = allowed_file(&policy);
    if (allowed_keep(file, &rule, err) < 0)
        return -1;
    cli_print(stdout, "Kept for this workspace, in ", file, "\n");
    return told < 0 ? EXIT_BAWN : 0;
}

int cmd_allow(int argc, char **argv)
{
    bool always = false;
    autooptions struct options options = {0};
    const struct option_spec own[] = {
        {"--always", NULL, "also keep the rule for this workspace's later runs", .on = &always},
        {"--workspace", "DIR", "use this directory as the workspace",
         .value = &options.request.workspace},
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
                                  own, .takes_operands = true};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    struct error err;
    status = allow(&options, always, &err);
    return status < 0 ? cli_fail(&err) : cli_finish(status);
}
