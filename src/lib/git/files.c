#include "lib/git/files.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/git/config.h"
#include "lib/policy/git_dir.h"

char *git_config_value(const char *file, const char *key)
{
    autobuf struct buf text = {0};
    autogitconfig struct git_config config = {0};
    if (!read_regular(file, GIT_TEXT_MOST_BYTES, &text) ||
        !git_config_parse(buf_text(&text), text.len, &config))
        return NULL;
    for (size_t i = config.count; i-- > 0;) {
        if (streq(config.entries[i].key, key) && config.entries[i].value)
            return xstrdup(config.entries[i].value);
    }
    return NULL;
}

char *git_follow_pointer(const char *directory, const char *name)
{
    autofree char *file = path_join(directory, name);
    autobuf struct buf text = {0};
    if (!read_regular(file, GIT_TEXT_MOST_BYTES, &text))
        return NULL;
    autofree char *named = streq(name, ".git")
                               ? git_pointer_parse(&text)
                               : xstrndup(buf_text(&text), strcspn(buf_text(&text), "\r\n"));
    return named ? git_pointer_target(file, named) : NULL;
}
