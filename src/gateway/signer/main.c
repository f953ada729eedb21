/* bawn-signer SERVICE: serves one client from inside a sandbox (lib/protocol/service.h). It lets
 * the user's ssh and gpg agents sign what the policy allows, and passes links on to the launcher.
 */
#include "gateway/signer/signer.h"
#include "lib/base/io.h"
#include "lib/protocol/policy_codec.h"
#include "lib/protocol/service.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

int main(int argc, char **argv)
{
    autobuf struct buf bytes = {0};
    autopolicy struct policy policy = {0};
    if (argc != 2 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || fcntl(SIGNER_CLIENT, F_SETFL, 0) < 0 ||
        read_all(SIGNER_POLICY, MSG_MOST_BYTES, &bytes) < 0)
        return EXIT_BAWN;
    struct cursor rest = cursor_over(bytes.data, bytes.len);
    if (policy_read(&rest, &policy, &(struct error){0}) < 0)
        return EXIT_BAWN;
    if (argv[1][0] - '0' == SERVICE_SSH_AGENT)
        serve_ssh_agent(&policy);
    else
        serve_request(&policy);
    return 0;
}
