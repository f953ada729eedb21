/* Two lines to search for, then a text. However the text is cut, the result must be that of a naive
 * search. */
#include "gateway/secrets/swap.h"

#include <assert.h>

static void swap_naively(const struct swapper *swapper, struct cursor text, struct buf *out)
{
    for (size_t at = 0; at < text.left;) {
        const struct swap *best = NULL;
        for (const struct swap *swap = swapper->swaps; swap < swapper->swaps + swapper->count;
             swap++)
            if (swap->from.left <= text.left - at &&
                memcmp(text.at + at, swap->from.at, swap->from.left) == 0 &&
                (!best || swap->from.left > best->from.left))
                best = swap;
        buf_add_bytes(out, best ? best->to : cursor_over(text.at + at, 1));
        at += best ? best->from.left : 1;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor text = cursor_over(data, size);
    struct cursor first;
    struct cursor second;
    if (!cursor_until(&text, '\n', &first) || !cursor_until(&text, '\n', &second) ||
        first.left == 0 || second.left == 0)
        return 0;
    autoswapper struct swapper swapper = {0};
    swapper_add(&swapper, first, bytes_of_text("<first>"));
    swapper_add(&swapper, second, bytes_of_text("2"));
    autobuf struct buf expected = {0};
    swap_naively(&swapper, text, &expected);
    for (size_t step = 1; step < 12; step += step) {
        autobuf struct buf out = {0};
        struct cursor rest = text;
        for (struct cursor piece; cursor_take(&rest, step, &piece);)
            (void)swapper_feed(&swapper, piece, false, &out);
        (void)swapper_feed(&swapper, rest, true, &out);
        assert(bytes_equal(bytes_of_buf(&out), bytes_of_buf(&expected)));
    }
    return 0;
}
