#include "boundary/provisions.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/msg.h"
#include "boundary/nonroot.h"
#include "policy/verdict.h"
#include "sandbox/system_files.h"

#include <fcntl.h>
#include <string.h>

enum {
    MOST_ACCOUNT_BYTES = 16 << 20,
};

static void add_file(struct provisions *provisions, const char *path, const char *content,
                     size_t len, bool is_system)
{
    provisions->files =
        array_grow(provisions->files, provisions->file_count, sizeof *provisions->files);
    struct provided_file *file = &provisions->files[provisions->file_count++];
    *file = (struct provided_file){.path = xstrdup(path), .is_system = is_system};
    buf_add(&file->content, content, len);
}

static void add_first_line(const struct policy *policy, struct provisions *provisions,
                           const char *path, const char *line)
{
    autobuf struct buf content = {0};
    struct error ignored;
    if (verdict_read(policy, path).outcome == OUTCOME_DENY ||
        read_file(AT_FDCWD, path, MOST_ACCOUNT_BYTES, &content, &ignored) < 0)
        return;
    autofree char *whole = xasprintf("%s\n%s", line, buf_text(&content));
    add_file(provisions, path, whole, strlen(whole), true);
}

static void take_nonroot_account(const struct policy *policy, struct provisions *provisions)
{
    provisions->uid = provisions->gid = NONROOT_ID;
    autofree char *group = xasprintf(NONROOT_NAME ":x:%u:", NONROOT_ID);
    autofree char *user =
        xasprintf("%s%u::%s:/bin/sh", group, NONROOT_ID, policy->home ? policy->home : "/");
    add_first_line(policy, provisions, "/etc/passwd", user);
    add_first_line(policy, provisions, "/etc/group", group);
    if (strv_contains(&provisions->environment, "USER=root"))
        environment_change(&provisions->environment, "USER=" NONROOT_NAME);
    if (strv_contains(&provisions->environment, "LOGNAME=root"))
        environment_change(&provisions->environment, "LOGNAME=" NONROOT_NAME);
}

void provisions_begin(const struct launch *launch, struct provisions *provisions)
{
    *provisions = (struct provisions){.uid = geteuid(), .gid = getegid()};
    for (char *const *entry = launch->job.envp; entry && *entry; entry++)
        strv_add(&provisions->environment, *entry);
    struct system_files system;
    system_files_make(launch->policy, &system);
    for (const struct system_file *file = system.files; file < system.files + system.count; file++)
        add_file(provisions, file->path, file->content, strlen(file->content), true);
    system_files_free(&system);
    if (nonroot_is_wanted(launch->policy))
        take_nonroot_account(launch->policy, provisions);
}

int provisions_receive(const struct launch *launch, struct provisions *provisions,
                       struct error *err)
{
    automsg struct msg msg = {0};
    while (msg_receive(launch->control, &msg) > 0) {
        const char *text = buf_text(&msg.body);
        size_t skip = strlen(text) + 1;
        if (msg.type == MSG_READY)
            return 0;
        if (msg.type == MSG_PROVIDE_ENV)
            environment_change(&provisions->environment, text);
        else if (msg.type == MSG_PROVIDE_HIDE)
            strv_add(&provisions->hidden, text);
        else if (msg.type == MSG_PROVIDE_FILE && skip <= msg.body.len)
            add_file(provisions, text, text + skip, msg.body.len - skip, false);
        else
            return fail(err, "the rules changed before the sandbox had started");
    }
    return fail(err, "the launcher is gone");
}

void provisions_free(struct provisions *provisions)
{
    for (size_t i = 0; i < provisions->file_count; i++) {
        free(provisions->files[i].path);
        buf_free(&provisions->files[i].content);
    }
    free(provisions->files);
    strv_free(&provisions->environment);
    strv_free(&provisions->hidden);
    *provisions = (struct provisions){0};
}
