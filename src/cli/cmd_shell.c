/* bawn-shell STRING, for Claude Code's CLAUDE_CODE_SHELL_PREFIX. */
#include "cli/cli.h"
#include "cli/launch.h"
#include "host/shell/excluded.h"
#include "host/shell/handover.h"
#include "host/shell/session.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

struct call {
    const char *text;
    const struct wrapped *wrapped; /* NULL unless it is the Bash tool's */
    const char *directory;
};

/* The Bash tool's set-up is written for the shell that Claude Code names. */
static const char *choose_shell(const struct call *call)
{
    const char *named = call->wrapped ? getenv("SHELL") : NULL;
    if (named && named[0] == '/' && (ends_with(named, "/zsh") || ends_with(named, "/bash")))
        return named;
    return cli_shell();
}

static int become_shell(const char *shell, const char *script)
{
    (void)execl(shell, shell, "-c", script, (char *)NULL);
    return cli_refuse("", "cannot run %s: %s", shell, strerror(errno));
}

static int run_outside(const struct policy *policy, const struct call *call, const char *script)
{
    autofree char *directory = shell_word(call->directory);
    bool no_input = call->wrapped && call->wrapped->no_input;
    autofree char *whole = xasprintf("cd %s || exit %d; %s%s", directory, EXIT_BAWN,
                                     no_input ? "exec < /dev/null; " : "", script);
    excluded_clean_environment(policy);
    return become_shell("/bin/sh", whole);
}

/* The policy is loaded in the project's directory, so that the model's `cd` has no say in it. */
static int run_call(const struct call *call, struct error *err)
{
    const char *idle = getenv("BAWN_SHELL_IDLE");
    uint64_t idle_ms = DEFAULT_IDLE_MS;
    if (!call->directory)
        return fail(err, "cannot find the current directory");
    if (idle && *idle && cli_parse_idle(idle, &idle_ms, err) < 0)
        return fail_within(err, "BAWN_SHELL_IDLE");
    autosession struct session session = {0};
    autooptions struct options options = {.request.takes_no_flags = true};
    autopolicy struct policy policy = {0};
    strv_add(&options.request.tools, "claude");
    if (session_find(&session, err) < 0)
        return -1;
    if (chdir(session.project) < 0)
        return fail_errno(err, "cannot enter the project's directory %s", session.project);
    if (settings_load(&options.request, &policy, err) < 0)
        return -1;
    struct error kept = {0};
    autofree char *outside =
        excluded_script(&policy, call->wrapped ? call->wrapped->command : call->text, &kept);
    if (outside)
        return run_outside(&policy, call, outside);
    if (kept.text[0] != '\0')
        say_notice(kept.text);

    struct handover_files files;
    handover_open(&policy, session.name, &files);
    autostrv struct strv command = {0};
    strv_add(&command, choose_shell(call));
    strv_add(&command, "-c");
    strv_add_owned(&command, handover_script(&files, call->directory, call->text, call->wrapped));
    int status =
        join_requested(&(struct join){&options.request, session.name, command.items, idle_ms});
    handover_close(&files, call->wrapped);
    return status;
}

/* As when the whole agent is inside and its settings name this prefix. A variable alone is no
 * proof. */
static bool is_inside_already(void)
{
    return getenv("BAWN_SANDBOX") && access(PROVIDED_DIR, F_OK) == 0;
}

int cmd_shell(int argc, char **argv)
{
    static const struct syntax syntax = {
        "bawn-shell STRING",
        "Run a shell command line under Claude Code's sandbox settings, in one sandbox for the\n"
        "session. Set CLAUDE_CODE_SHELL_PREFIX=bawn-shell to have Claude Code use it.",
        .ends_at_operand = true,
    };
    autooptions struct options options = options_read(&syntax, argc, argv);
    if (options.operands.count != 1)
        return cli_refuse("quote it, or use `bawn run --from claude -- COMMAND`",
                          "bawn-shell takes one argument, a shell command line");
    autowrapped struct wrapped wrapped = {0};
    autofree char *directory = getcwd(NULL, 0);
    struct call call = {.text = options.operands.items[0], .directory = directory};
    call.wrapped = wrapped_parse(call.text, &wrapped) ? &wrapped : NULL;
    if (is_inside_already())
        return become_shell(choose_shell(&call), call.text);
    struct error err;
    int status = run_call(&call, &err);
    return status < 0 ? cli_fail(&err) : status;
}
