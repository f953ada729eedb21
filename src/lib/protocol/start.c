#include "lib/protocol/start.h"

#include "lib/base/mem.h"
#include "lib/protocol/policy_wire.h"

static void wire_start(struct wire *wire, struct start *start)
{
    wire_value(wire, start->head);
    wire_count(wire, &start->published_count);
    if (!wire->out)
        start->published = xcalloc(start->published_count, sizeof *start->published);
    for (size_t i = 0; i < start->published_count; i++)
        wire_value(wire, start->published[i]);
    wire_list(wire, &start->argv);
    wire_list(wire, &start->environment);
}

void start_write(struct buf *out, const struct start *start, const struct policy *policy)
{
    wire_start(&(struct wire){.out = out}, (struct start *)start);
    policy_write(out, policy, FOR_INSIDE);
}

int start_read(struct cursor payload, struct start *start, struct error *err)
{
    struct wire wire = {.in = payload};
    wire_start(&wire, start);
    if (wire.failed || start->argv.count == 0)
        return fail(err, "the sandbox's first process is from another build of bawn");
    return policy_read(&wire.in, &start->policy, err);
}
