/* A workspace on disk with a repository in it, and a policy that grants it. */
#pragma once

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/path.h"
#include "lib/checks/checker.h"
#include "unit/lib/policy/fixture.h"

#include <fcntl.h>

struct site {
    char *top;
    struct policy policy;
};

static inline void site_write(const struct site *site, const char *name, const char *text)
{
    autofree char *path = path_join(site->policy.workspace, name);
    autofree char *parent = path_parent(path);
    struct error err;
    if (make_directories(parent, 0755, &err) < 0 ||
        replace_file(path, text, strlen(text), 0644, &err) < 0)
        abort();
}

static inline void site_open(struct site *site)
{
    char top[] = "/var/tmp/bawn-checks-XXXXXX";
    if (!mkdtemp(top))
        abort();
    *site = (struct site){.top = real_path(top)};
    site->policy.home = path_join(site->top, "home");
    site->policy.workspace = path_join(site->policy.home, "work");
    site->policy.start = xstrdup(site->policy.workspace);
    add_rule(&site->policy, KEY_ALLOW_WRITE, site->policy.workspace);
    site_write(site, ".git/HEAD", "ref: refs/heads/main\n");
    site_write(site, ".git/objects/keep", "");
    site_write(site, ".git/refs/keep", "");
    site_write(site, ".git/config", "[core]\nhooksPath = tools/hooks\n");
    site_write(site, "src/main.c", "");
    site_write(site, "planted/.mcp.json", "");
    site_write(site, "editor/tasks.json", "");
}

static inline void site_close(struct site *site)
{
    (void)!remove_tree(AT_FDCWD, site->top);
    free(site->top);
    policy_free(&site->policy);
}

/* Names are relative to the workspace. `source` and `content` may be NULL. */
static inline enum outcome site_check(const struct site *site, enum write_op kind,
                                      const char *target, const char *source, const char *content)
{
    autofree char *to = path_join(site->policy.workspace, target);
    autofree char *from = source ? path_join(site->policy.workspace, source) : NULL;
    const struct buf text = {.data = (char *)content, .len = content ? strlen(content) : 0};
    path_clean(to);
    if (from)
        path_clean(from);
    struct file_op op = {kind,
                         {-1, to},
                         {-1, kind == WRITE_SYMLINK ? NULL : from},
                         .link_text = source,
                         .flags = kind == WRITE_OPEN ? O_WRONLY | O_CREAT : 0,
                         .content = content ? &text : NULL,
                         .exclusive = true};
    struct checker *checker = checker_new(&site->policy, -1, NULL);
    struct explained_verdict result = {0};
    checker_check(checker, &op, &result);
    enum outcome outcome = result.verdict.outcome;
    explained_verdict_free(&result);
    checker_free(checker);
    return outcome;
}
