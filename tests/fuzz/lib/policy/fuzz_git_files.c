/* The small readers: .git files, stock hooks, todo lists, the index, and the folding of names. */
#include "lib/base/mem.h"
#include "lib/git/index.h"
#include "lib/policy/git_dir.h"
#include "lib/policy/protected.h"

#include <stdint.h>
#include <string.h>

static size_t slashes(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '/';
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf content = {0};
    buf_add(&content, data, size);
    autofree char *named = git_pointer_parse(&content);
    if (named && strpbrk(named, "\r\n"))
        abort();
    if (git_hook_is_stock("pre-push", &content) && strchr(buf_text(&content), '`'))
        abort();
    for (const char *const *name = git_todo_names; *name; name++)
        (void)git_todo_runs_commands(*name, &content);
    (void)git_index_holds(&content, "a");
    autofree char *folded = protected_fold(buf_text(&content));
    if (slashes(folded) != slashes(buf_text(&content)))
        abort();
    (void)protected_reported(folded);
    (void)git_role_of(folded);
    return 0;
}
