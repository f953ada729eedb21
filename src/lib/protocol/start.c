#include "lib/protocol/start.h"

#include "lib/base/mem.h"
#include "lib/protocol/policy_codec.h"

static void codec_start(struct codec *codec, struct start *start)
{
    codec_value(codec, start->head);
    codec_count(codec, &start->published_count);
    if (!codec->out)
        start->published = xcalloc(start->published_count, sizeof *start->published);
    for (size_t i = 0; i < start->published_count; i++)
        codec_value(codec, start->published[i]);
    codec_list(codec, &start->argv);
    codec_list(codec, &start->environment);
    plan_codec(codec, &start->plan);
}

void start_write(struct buf *out, const struct start *start, const struct policy *policy)
{
    codec_start(&(struct codec){.out = out}, (struct start *)start);
    policy_write(out, policy, FOR_INSIDE);
}

int start_read(struct cursor payload, struct start *start, struct error *err)
{
    struct codec codec = {.in = payload};
    codec_start(&codec, start);
    if (codec.failed || start->argv.count == 0)
        return fail(err, "the sandbox's first process is from another build of bawn");
    return policy_read(&codec.in, &start->policy, err);
}
