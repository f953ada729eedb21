#include "host/git/run.h"

#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/program.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

enum {
    MOST_OUTPUT_BYTES = 256 << 20,
    MOST_MESSAGE_BYTES = 400,
    READ_BYTES = 64 << 10,
    PATIENCE_MS = 20000,
};

/* The commit graph and the multi-pack index are caches that a sandbox could have forged. */
static const char own_options[] =
    "--no-pager --no-replace-objects -c core.hooksPath=/dev/null -c core.fsmonitor= "
    "-c core.commitGraph=false -c core.multiPackIndex=false -c core.alternateRefsCommand=: "
    "-c gc.auto=0 -c maintenance.auto=false -c log.showSignature=false";
static const char own_variables[] =
    "LC_ALL=C PATH=/usr/bin:/bin GIT_ALLOW_PROTOCOL= GIT_NO_LAZY_FETCH=1 GIT_OPTIONAL_LOCKS=0 "
    "GIT_TERMINAL_PROMPT=0 GIT_GRAFT_FILE=/dev/null/none GIT_ATTR_NOSYSTEM=1";
static const char *const config_variables[] = {
    "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
};

/* PATH comes first, since the system's git may be too old for the user's repositories. */
static char *find_git(const struct policy *policy)
{
    char *found = program_find(policy, "git");
    autofree char *system = found ? NULL : child_find("git");
    return found || (system && policy_may_have_written(policy, system) && access(system, W_OK) == 0)
               ? found
               : steal(system);
}

static void add_arguments(const struct git_call *call, struct strv *argv)
{
    strv_split(argv, own_options, " ");
    strv_printf(argv, "--git-dir=%s", call->git_dir);
    if (call->work_tree) {
        strv_printf(argv, "--work-tree=%s", call->work_tree);
        strv_add(argv, "-C");
        strv_add(argv, call->work_tree);
    }
    strv_extend(argv, (char *const *)call->arguments);
}

static void add_variables(const struct git_call *call, struct strv *environment)
{
    strv_extend(environment, (char *const *)call->variables);
    strv_split(environment, own_variables, " ");
    if (!call->user_config)
        strv_split(environment, "GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null", " ");
    /* Without a home, git stops at an include that starts with a tilde. */
    for (size_t i = 0; i < (call->user_config ? ARRAY_LEN(config_variables) : 1); i++) {
        const char *value = getenv(config_variables[i]);
        if (value)
            strv_printf(environment, "%s=%s", config_variables[i], value);
    }
}

/* Reads both pipes to their ends. False if the time or the room ran out first. */
static bool collect(int output_pipe, int message_pipe, struct buf *output, struct buf *message)
{
    int64_t deadline = now_ms() + PATIENCE_MS;
    struct pollfd pipes[] = {{output_pipe, POLLIN, 0}, {message_pipe, POLLIN, 0}};
    struct buf *targets[] = {output, message};
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        int64_t left = deadline - now_ms();
        if (left <= 0 || output->len > MOST_OUTPUT_BYTES ||
            TEMP_FAILURE_RETRY(poll(pipes, ARRAY_LEN(pipes), (int)left)) <= 0)
            return false;
        for (size_t i = 0; i < ARRAY_LEN(pipes); i++) {
            if (!pipes[i].revents)
                continue;
            ssize_t len = read(pipes[i].fd, buf_reserve(targets[i], READ_BYTES), READ_BYTES);
            buf_commit(targets[i], len > 0 ? (size_t)len : 0);
            if (len == 0 || (len < 0 && errno != EINTR))
                pipes[i].fd = -1;
        }
        if (message->len > MOST_MESSAGE_BYTES)
            buf_consume(message, message->len - MOST_MESSAGE_BYTES);
    }
    return true;
}

static int finish(const struct git_call *call, pid_t git, int output_pipe, int message_pipe,
                  struct buf *output, struct error *err)
{
    autobuf struct buf unwanted = {0};
    autobuf struct buf message = {0};
    bool whole = collect(output_pipe, message_pipe, output ? output : &unwanted, &message);
    int status = child_wait(git, whole ? PATIENCE_MS : 0);
    if (!whole || !WIFEXITED(status))
        return fail(err, "git did not finish in %s", call->git_dir);
    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&message), "\n");
    if (WEXITSTATUS(status) != 0)
        error_set(err, 0, "git failed in %s%s%s", call->git_dir, lines.count > 0 ? ": " : "",
                  lines.count > 0 ? lines.items[lines.count - 1] : "");
    return WEXITSTATUS(status);
}

int git_run(const struct git_call *call, struct buf *output, struct error *err)
{
    autostrv struct strv argv = {0};
    autostrv struct strv environment = {0};
    char *program = find_git(call->policy);
    if (!program) {
        error_set(err, ENOENT, "cannot find git outside the writable paths");
        return fail_with_fix(err, "install git");
    }
    strv_add_owned(&argv, program);
    add_arguments(call, &argv);
    add_variables(call, &environment);
    autoclose int input =
        call->input ? memory_file("input", call->input->data, call->input->len) : -1;
    int outputs[2] = {-1, -1};
    int messages[2] = {-1, -1};
    bool connected = (!call->input || input >= 0) && pipe2(outputs, O_CLOEXEC) == 0 &&
                     pipe2(messages, O_CLOEXEC) == 0;
    autoclose int output_pipe = outputs[0];
    autoclose int message_pipe = messages[0];
    struct child child = {argv.items,
                          environment.items,
                          {input, outputs[1], messages[1]},
                          .fd_count = GIT_FIRST_INHERITED};
    for (size_t i = 0; i < call->inherited_count && child.fd_count < CHILD_MOST_FDS; i++)
        child.fds[child.fd_count++] = call->inherited[i];
    pid_t git = connected ? child_start(&child, err) : fail_errno(err, "cannot prepare to run git");
    close_fd(&outputs[1]);
    close_fd(&messages[1]);
    return git < 0 ? -1 : finish(call, git, output_pipe, message_pipe, output, err);
}

bool git_next_field(const struct buf *fields, const char **field)
{
    *field = *field ? *field + strlen(*field) + 1 : buf_text(fields);
    return fields->len > 0 && *field < fields->data + fields->len;
}

void git_read_marked(const struct buf *fields, const char *after, json_t *marked)
{
    for (const char *field = after; git_next_field(fields, &field);) {
        if (*field)
            (void)json_object_set_new_nocheck(marked, field + 1, json_boolean(*field == '+'));
    }
}
