#include "host/shell/handover.h"

#include "host/home/closed_view.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

void handover_open(const struct policy *policy, const char *session, struct handover_files *files)
{
    /* Directly in the home, which the sandbox cannot replace with a link. */
    files->directory = xasprintf("%s/.bawn-shell.%s.%d.cwd", policy->home, session, (int)getpid());
    files->variables = xasprintf("%s/.bawn-shell.%s.env", policy->home, session);
    files->stored = closed_view_grants_home(policy)
                        ? xstrdup(files->directory)
                        : xasprintf("%s/" OWN_HOME_NAME "/%s", policy->layout.store,
                                    path_name(files->directory));
}

char *handover_script(const struct handover_files *files, const char *directory, const char *text,
                      const struct wrapped *wrapped)
{
    autofree char *start = shell_word(directory);
    autofree char *end = shell_word(files->directory);
    autofree char *variables = shell_word(files->variables);
    struct buf script = {0};
    buf_printf(&script, "cd %s || exit %d; ", start, EXIT_BAWN);
    if (!wrapped) {
        if (getenv("CLAUDE_ENV_FILE"))
            buf_printf(&script, "CLAUDE_ENV_FILE=%s; ", variables);
        buf_add_text(&script, text);
        return buf_take(&script);
    }
    /* After the set-up, whose snapshot would put back the PATH that a hook changed. */
    buf_add(&script, text, wrapped->eval_at);
    buf_printf(&script, "{ [ ! -f %s ] || . %s || :; } && ", variables, variables);
    buf_add(&script, text + wrapped->eval_at, wrapped->eval_end - wrapped->eval_at);
    /* Without a lasting home `cd` does not last, but the command has not failed. */
    buf_printf(&script, " && { pwd -P >| %s || :; } 2> /dev/null", end);
    return buf_take(&script);
}

static bool read_directory(const char *path, struct buf *text)
{
    autoclose int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           read_all(fd, PATH_MAX, text) == 0 && buf_text(text)[0] == '/' &&
           strcspn(text->data, "\n") + 1 == text->len;
}

void handover_close(struct handover_files *files, const struct wrapped *wrapped)
{
    autobuf struct buf text = {0};
    if (wrapped && read_directory(files->stored, &text)) {
        autoclose int fd = open(wrapped->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 && write_all(fd, text.data, text.len) < 0)
            (void)unlink(wrapped->file);
    }
    (void)unlink(files->stored);
    free(files->stored);
    free(files->directory);
    free(files->variables);
}
