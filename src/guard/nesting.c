/* User namespaces are always refused. The call comes to the guard only so that the summary can say
 * so: the programs that want one blame the kernel or a missing package. */
#include "guard/call.h"

#include "base/mem.h"
#include "base/text.h"

#include <unistd.h>

long serve_user_namespace(struct call *call)
{
    static const struct verdict verdict = {
        .reason = "the program tried to make a user namespace, in which the guard could not follow",
        .hint = "if that is for a sandbox of its own, turn that off (Chromium and Electron: "
                "--no-sandbox); allowNestedUserNamespaces allows it, but only without the guard",
    };
    autofree char *link = xasprintf("%d/exe", call->thread);
    char program[PATH_MAX] = "";
    bool known = readlinkat(call->guard->proc, link, program, sizeof program - 1) > 0;
    if (call_is_live(call))
        guard_report(call->guard, "namespace", known ? program : "an unknown program", &verdict);
    return -EPERM;
}
