/* Input: a pattern, a newline, a path. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

/* Confining a pattern to a directory changes nothing within it. */
static void check_confined(const char *pattern, const char *path)
{
    autofree char *directory = path_parent(path);
    autostrv struct strv confined = {0};
    glob_restrict(pattern, directory, &confined);
    bool covered = false;
    for_each_string (part, &confined)
        covered = covered || glob_cover_length(*part, path) >= 0;
    if (covered != (glob_cover_length(pattern, path) >= 0))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *input = xstrndup(size ? (const char *)data : "", size);
    size_t len = strcspn(input, "\n");
    autofree char *pattern = xasprintf("/%.*s", (int)len, input);
    autofree char *path = xasprintf("/%s", input + len + (input[len] != '\0'));
    path_clean(pattern);
    path_clean(path);
    autobuf struct buf quoted = {0};
    glob_quote(&quoted, path);
    autofree char *unquoted = glob_base(quoted.data);
    ptrdiff_t whole = streq(path, "/") ? 0 : (ptrdiff_t)strlen(path);
    if (glob_has_wildcard(quoted.data) || glob_cover_length(quoted.data, path) != whole ||
        !streq(unquoted, path))
        abort();
    struct error err;
    if (glob_check(pattern, &err) < 0)
        return 0;
    autofree char *base = glob_base(pattern);
    if (glob_cover_length(pattern, path) >= 0 && !path_within(path, base))
        abort();
    check_confined(pattern, path);
    return 0;
}
