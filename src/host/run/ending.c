#include "host/run/ending.h"

#include "host/home/closed_view.h"
#include "host/secret_files/copy.h"
#include "host/secret_files/secret_files.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

#include <sys/wait.h>

enum {
    MOST_NAMED = 12,
};

bool ending_take(const struct job_control *job_control, struct run_result *result)
{
    int status = job_control->status;
    int killer = job_control->has_status && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (job_control->timed_out)
        result->exit_status = EXIT_TIMEOUT;
    else if (!job_control->has_status)
        result->exit_status = EXIT_BAWN;
    else
        result->exit_status = killer ? EXIT_SIGNAL_BASE + killer : WEXITSTATUS(status);
    result->interrupted = killer == SIGINT && job_control->terminal.interrupt_typed;
    result->failure = job_control->failure;
    if (job_control->terminal.filter.dropped_clipboard)
        text_add_notice(&result->summary, "the command's use of your terminal's clipboard was "
                                          "dropped; to copy text, select it in the terminal");
    return !job_control->has_status && !job_control->timed_out;
}

bool ending_explain(const struct policy *policy, const struct limits *limits, bool timed_out,
                    struct strv *reasons)
{
    bool out_of_memory = limits_explain(limits, reasons);
    const struct rule *timeout = timed_out ? policy_get(policy, KEY_TIMEOUT) : NULL;
    if (timeout)
        strv_printf(reasons, "the command was ended by the time limit (--timeout %s)",
                    timeout->text);
    return out_of_memory;
}

static void add_names(const struct policy *policy, const char *what, const struct strv *names,
                      enum key remedy, struct buf *line)
{
    if (names->count == 0)
        return;
    buf_printf(line, "%s%s", line->len ? "; " : "", what);
    for (size_t i = 0; i < names->count && i < MOST_NAMED; i++)
        buf_printf(line, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > MOST_NAMED)
        buf_printf(line, " and %zu more", names->count - MOST_NAMED);
    buf_printf(line, " (%s)", policy->takes_no_flags ? key_place(remedy) : key_flag(remedy));
}

static void add_withheld(const struct policy *policy, const char *path, struct strv *files)
{
    const char *name = policy_below_workspace(policy, path);
    if (secret_files_governs(policy, path))
        strv_add(files, name ? name : path);
}

void ending_name_absent(const struct policy *policy, char *const *inherited, int exit_status,
                        struct buf *summary)
{
    if (exit_status == 0 || exit_status == EXIT_TIMEOUT || exit_status == EXIT_BAWN ||
        exit_status > EXIT_SIGNAL_BASE || policy->as_srt || policy_is_on(policy, KEY_QUIET))
        return;
    autostrv struct strv variables = {0};
    for (; inherited && *inherited; inherited++) {
        const char *equals = strchr(*inherited, '=');
        autofree char *name = equals ? xstrndup(*inherited, (size_t)(equals - *inherited)) : NULL;
        if (name && verdict_env(policy, name, equals + 1).remedy == KEY_PASS_ENV)
            strv_add(&variables, name);
    }
    autostrv struct strv files = {0};
    for_each_rule (rule, policy, KEY_DENY_READ) {
        if (secret_files_is_rule(rule) &&
            secret_copy_differs(policy, secret_file_kind(rule->text), rule->real))
            add_withheld(policy, rule->real, &files);
    }
    for_each_string (config, &policy->git_configs)
        add_withheld(policy, *config, &files);
    autostrv struct strv settings = {0};
    placements_list_filtered(policy, &settings);
    for_each_string (path, &settings) {
        const char *in_home = path_below(*path, policy->home);
        strv_add_owned(&files, in_home ? xasprintf("~/%s", in_home) : xstrdup(*path));
    }
    autobuf struct buf line = {0};
    add_names(policy, "removed the variables ", &variables, KEY_PASS_ENV, &line);
    add_names(policy, "withheld the secrets in ", &files, KEY_ALLOW_READ, &line);
    if (!closed_view_grants_home(policy) && !policy_covers(policy, KEY_ALLOW_READ, policy->home))
        buf_printf(&line, "%sclosed your home (%s)", line.len ? "; " : "",
                   policy->takes_no_flags ? "`bawn why read PATH` explains a missing file"
                                          : "--learn FILE lists the files that it missed");
    autofree char *whole = xasprintf("the command failed; the sandbox had %s", buf_text(&line));
    if (line.len > 0)
        text_add_notice(summary, whole);
}
