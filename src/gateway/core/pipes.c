#include "gateway/core/pipes.h"

#include "gateway/core/limit.h"
#include "lib/base/mem.h"

#include <fcntl.h>

enum {
    MOST_KEPT = 2,
};

struct pipes {
    SLIST_HEAD(, pipe) kept;
    size_t kept_count;
    size_t count;
};

struct pipe *pipe_borrow(struct gateway *gateway)
{
    if (!gateway->pipes)
        gateway->pipes = xcalloc(1, sizeof *gateway->pipes);
    struct pipes *pipes = gateway->pipes;
    struct pipe *pipe = SLIST_FIRST(&pipes->kept);
    if (pipe) {
        SLIST_REMOVE_HEAD(&pipes->kept, link);
        pipes->kept_count--;
        return pipe;
    }
    int ends[2];
    if (pipes->count == MOST_PIPES || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return NULL;
    (void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    pipe = xmalloc(sizeof *pipe);
    *pipe = (struct pipe){.ends = {ends[0], ends[1]}};
    pipes->count++;
    return pipe;
}

void pipe_return(struct gateway *gateway, struct pipe **pipe)
{
    struct pipes *pipes = gateway->pipes;
    struct pipe *returned = steal(*pipe);
    if (!returned)
        return;
    if (returned->len == 0 && pipes->kept_count < MOST_KEPT) {
        SLIST_INSERT_HEAD(&pipes->kept, returned, link);
        pipes->kept_count++;
        return;
    }
    close_fd(&returned->ends[0]);
    close_fd(&returned->ends[1]);
    free(returned);
    pipes->count--;
}
