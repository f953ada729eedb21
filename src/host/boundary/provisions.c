#include "host/boundary/provisions.h"

#include "host/boundary/nonroot.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <string.h>

enum {
    MOST_ACCOUNT_BYTES = 16 << 20,
};

static void add_file(struct provisions *provisions, const char *path, const char *content,
                     size_t len, bool is_system)
{
    struct provided_file *file =
        array_add(provisions->files, provisions->file_count,
                  (struct provided_file){.path = xstrdup(path), .is_system = is_system});
    buf_add(&file->content, content, len);
}

static void add_first_line(const struct policy *policy, struct provisions *provisions,
                           const char *path, const char *line)
{
    autobuf struct buf content = {0};
    buf_printf(&content, "%s\n", line);
    if (verdict_read(policy, path).outcome != OUTCOME_DENY &&
        read_file(AT_FDCWD, path, MOST_ACCOUNT_BYTES, &content, &(struct error){0}) == 0)
        add_file(provisions, path, content.data, strlen(content.data), true);
}

static void add_nonroot_account(const struct policy *policy, struct provisions *provisions)
{
    autofree char *group = xasprintf(NONROOT_NAME ":x:%u:", NONROOT_ID);
    autofree char *user =
        xasprintf("%s%u::%s:/bin/sh", group, NONROOT_ID, policy->home ? policy->home : "/");
    add_first_line(policy, provisions, "/etc/passwd", user);
    add_first_line(policy, provisions, "/etc/group", group);
}

struct provisions provisions_begin(const struct policy *policy)
{
    if (nonroot_is_wanted(policy))
        return (struct provisions){.is_nonroot = true, .uid = NONROOT_ID, .gid = NONROOT_ID};
    return (struct provisions){.uid = geteuid(), .gid = getegid()};
}

static int take_variables(const struct msg *start, struct provisions *provisions, struct error *err)
{
    if (!job_read_start(start, &provisions->environment))
        return fail(err, "the command's variables are malformed");
    if (!provisions->is_nonroot)
        return 0;
    if (strv_contains(&provisions->environment, "USER=root"))
        environment_change(&provisions->environment, "USER=" NONROOT_NAME);
    if (strv_contains(&provisions->environment, "LOGNAME=root"))
        environment_change(&provisions->environment, "LOGNAME=" NONROOT_NAME);
    return 0;
}

int provisions_receive(const struct launch *launch, struct provisions *provisions,
                       struct error *err)
{
    const struct strv *system = &launch->plan->files;
    for (size_t i = 0; i + 1 < system->count; i += 2)
        add_file(provisions, system->items[i], system->items[i + 1], strlen(system->items[i + 1]),
                 true);
    if (provisions->is_nonroot)
        add_nonroot_account(launch->policy, provisions);
    automsg struct msg msg = {0};
    while (msg_receive(launch->control, &msg) > 0) {
        const char *text = buf_text(&msg.body);
        size_t skip = strlen(text) + 1;
        if (msg.type == MSG_START)
            return take_variables(&msg, provisions, err);
        if (msg.type == MSG_PROVIDE_HIDE)
            strv_add(&provisions->hidden, text);
        else if (msg.type == MSG_PROVIDE_FILE && skip <= msg.body.len)
            add_file(provisions, text, text + skip, msg.body.len - skip, false);
        else
            return fail(err, "the rules changed before the sandbox had started");
    }
    return fail(err, "the launcher is gone");
}
