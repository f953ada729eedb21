#include "host/live/desktop.h"

#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/program.h"

#include <fcntl.h>

void desktop_alert(const struct policy *policy, const char *host)
{
    autoclose int terminal = open("/dev/tty", O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    (void)!write(terminal, "\a", 1);
    autofree char *program = program_find(policy, "notify-send");
    autofree char *text = xasprintf("A sandbox asks about %s. Run `bawn approve` to answer.", host);
    if (program)
        child_start_detached((char *[]){program, (char[]){"bawn"}, text, NULL});
}

int desktop_open(const struct policy *policy, const char *url, struct error *err)
{
    const char *chosen = getenv("BROWSER");
    autofree char *program = NULL;
    if (chosen && chosen[0] == '/' && access(chosen, X_OK) == 0) {
        autofree char *real = real_path(chosen);
        program = policy_may_have_written(policy, real) ? NULL : xstrdup(chosen);
    } else if (chosen && !strchr(chosen, '/')) {
        program = program_find(policy, chosen);
    }
    if (!program && !(program = program_find(policy, "xdg-open")))
        return fail(err, "there is no browser outside: neither $BROWSER nor xdg-open");
    child_start_detached((char *[]){program, (char *)url, NULL});
    return 0;
}
