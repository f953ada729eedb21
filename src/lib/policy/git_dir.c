#include "lib/policy/git_dir.h"

#include "lib/base/cursor.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <strings.h>

static const char *const mark_names[] = {"HEAD", "objects", "refs", "commondir", "worktrees"};

const char *git_mark_name(enum git_mark mark)
{
    return mark_names[__builtin_ctz(mark)];
}

unsigned git_mark_of(const char *name)
{
    for (unsigned i = 0; i < ARRAY_LEN(mark_names); i++) {
        if (strcasecmp(name, mark_names[i]) == 0)
            return 1U << i;
    }
    return 0;
}

/* The directory that a commondir names needs no HEAD. It is always the one that holds
 * `worktrees`, because no other commondir can be written. */
bool git_shape_is_complete(unsigned marks)
{
    if ((marks & MARK_HEAD) && (marks & MARK_COMMONDIR))
        return true;
    return (marks & MARK_OBJECTS) && (marks & MARK_REFS) && (marks & (MARK_HEAD | MARK_WORKTREES));
}

static enum git_role hook_role(const char *name)
{
    if (streq_any(name, "pre-push", "post-checkout", "post-commit", "post-merge"))
        return GIT_LFS_HOOK;
    return !strchr(name, '/') && ends_with(name, ".sample") ? GIT_ORDINARY : GIT_HOOK;
}

enum git_role git_role_of(const char *relative)
{
    static const struct {
        const char *name;
        enum git_role role;
    } roles[] = {
        {"hooks", GIT_HOOKS},
        {"remotes", GIT_REMOTES},
        {"branches", GIT_REMOTES},
        {"config", GIT_CONFIG},
        {"config.worktree", GIT_CONFIG},
        {"commondir", GIT_COMMONDIR},
        {"rebase-merge", GIT_TODO},
        {"rebase-merge/git-rebase-todo", GIT_TODO},
        {"rebase-merge/strategy", GIT_TODO},
        {"sequencer", GIT_TODO},
        {"sequencer/opts", GIT_TODO},
    };
    if (!strchr("bchrs", relative[0]))
        return GIT_ORDINARY;
    if (starts_with(relative, "hooks/"))
        return hook_role(relative + strlen("hooks/"));
    if ((starts_with(relative, "remotes/") || starts_with(relative, "branches/")) &&
        strchr(relative, '/') == strrchr(relative, '/'))
        return GIT_REMOTE;
    for_each_in (row, roles) {
        if (streq(relative, row->name))
            return row->role;
    }
    return GIT_ORDINARY;
}

static bool skip(struct cursor *cursor, const char *text)
{
    size_t len = strlen(text);
    return cursor->left >= len && memcmp(cursor->at, text, len) == 0 &&
           cursor_take(cursor, len, NULL);
}

/* The wording differs between versions, so any text passes that the shell leaves alone. */
static bool skip_message(struct cursor *cursor)
{
    struct cursor message;
    if (!cursor_until(cursor, '"', &message))
        return false;
    while (message.left > 0) {
        uint32_t byte = 0;
        if (skip(&message, "\\n"))
            continue;
        if (!cursor_number(&message, 1, &byte) || byte < ' ' || byte > '~' ||
            strchr("$`\\", (int)byte))
            return false;
    }
    return true;
}

bool git_hook_is_stock(const char *name, const struct buf *content)
{
    if (content->len == 0)
        return true;
    struct cursor rest = cursor_over(content->data, content->len);
    if (!skip(&rest, "#!/bin/sh\n"))
        return false;
    if (skip(&rest, "command -v git-lfs >/dev/null 2>&1 || { ")) {
        bool prints = skip(&rest, "echo >&2 \"") || skip(&rest, "printf >&2 \"\\n%s\\n\\n\" \"");
        if (!prints || !skip_message(&rest) || !skip(&rest, "; exit 2; }\n"))
            return false;
    }
    return skip(&rest, "git lfs ") && skip(&rest, name) && skip(&rest, " \"$@\"") &&
           (rest.left == 0 || (skip(&rest, "\n") && rest.left == 0));
}

char *git_pointer_parse(const struct buf *content)
{
    const char *text = buf_text(content);
    if (strlen(text) != content->len || !starts_with(text, "gitdir: "))
        return NULL;
    text += strlen("gitdir: ");
    size_t len = strcspn(text, "\r\n");
    bool one_line = text[len + strspn(text + len, "\r\n")] == '\0';
    return len > 0 && one_line ? xstrndup(text, len) : NULL;
}

const char *const git_todo_names[] = {"git-rebase-todo", "strategy", "opts", NULL};

bool git_todo_runs_commands(const char *name, const struct buf *content)
{
    /* git runs git-merge-STRATEGY, which with a slash is a file of the work tree. */
    if (strcasecmp(name, git_todo_names[0]) != 0)
        return content->len > 0 && memchr(content->data, '/', content->len);
    struct cursor rest = cursor_over(content->data, content->len);
    while (rest.left > 0) {
        while (skip(&rest, " ") || skip(&rest, "\t"))
            continue;
        if (skip(&rest, "exec") || skip(&rest, "x ") || skip(&rest, "x\t"))
            return true;
        if (!cursor_until(&rest, '\n', NULL))
            break;
    }
    return false;
}
