#include "tools/firewall/nft.h"

#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <string.h>
#include <sys/mman.h>

enum {
    MOST_OUTPUT = 16 << 20,
};

/* Not from PATH, which sudo may have taken from the user that the firewall confines. */
static const char *find_program(void)
{
    static const char *const places[] = {
        "/usr/sbin/nft",       "/sbin/nft",          "/usr/bin/nft",
        "/usr/local/sbin/nft", "/usr/local/bin/nft", "/run/current-system/sw/bin/nft",
    };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (access(places[i], X_OK) == 0)
            return places[i];
    }
    return NULL;
}

static int explain(const char *printed, struct error *err)
{
    const char *cause = strstr(printed, "Error: ");
    cause = cause ? cause + strlen("Error: ") : printed;
    error_set(err, 0, "nft failed: %.*s", (int)strcspn(cause, "\n"), cause);
    if (strstr(printed, "Operation not permitted"))
        return fail_with_fix(err, "start the container with --cap-add=NET_ADMIN");
    return fail_with_fix(err, "the kernel needs nftables with NAT; on the container's host, run: "
                              "sudo modprobe -a nf_tables nft_ct nft_chain_nat nft_redir");
}

int nft_run(const char *script, struct error *err)
{
    const char *program = find_program();
    if (!program) {
        error_set(err, 0, "the nft program is not installed");
        return fail_with_fix(err, "add the package nftables to the image");
    }
    autoclose int input = memory_file("rules", script, strlen(script));
    autoclose int printed = memfd_create("output", MFD_CLOEXEC);
    if (input < 0 || printed < 0)
        return fail_errno(err, "cannot prepare the rules");
    char *argv[] = {(char *)program, (char[]){"-f"}, (char[]){"-"}, NULL};
    pid_t pid = child_start(
        &(struct child){.argv = argv, .fds = {input, printed, printed}, .fd_count = 3}, err);
    if (pid < 0)
        return -1;
    int status = child_wait(pid, -1);
    autobuf struct buf text = {0};
    if (lseek(printed, 0, SEEK_SET) < 0 || read_all(printed, MOST_OUTPUT, &text) < 0)
        return fail_errno(err, "cannot run %s", program);
    return status == 0 ? 0 : explain(buf_text(&text), err);
}
