#include "gateway/secrets/swap.h"

#include "lib/base/mem.h"

void swapper_add(struct swapper *swapper, struct cursor from, struct cursor to)
{
    (void)array_add(swapper->swaps, swapper->count, (struct swap){.from = from, .to = to});
}

void swapper_add_all(struct swapper *swapper, const struct swapper *other)
{
    for (size_t i = 0; i < other->count; i++)
        swapper_add(swapper, other->swaps[i].from, other->swaps[i].to);
}

void swapper_add_copy(struct swapper *swapper, struct cursor from, struct cursor to)
{
    for (size_t i = 0; i < swapper->count; i++)
        if (bytes_equal(swapper->swaps[i].from, from))
            return;
    struct swap swap = {.copies = {secret_new(from), secret_new(to)}};
    swap.from = secret_reveal(swap.copies[0]);
    swap.to = secret_reveal(swap.copies[1]);
    (void)array_add(swapper->swaps, swapper->count, swap);
}

/* The length of the longest end of `text` that is a proper prefix of one of the strings. */
static size_t unfinished_length(const struct swapper *swapper, struct cursor text)
{
    const uint8_t *end = text.at + text.left;
    size_t longest = 0;
    for (size_t i = 0; i < swapper->count; i++) {
        struct cursor from = swapper->swaps[i].from;
        size_t len = from.left - 1 < text.left ? from.left - 1 : text.left;
        while (len > longest && (*(end - len) != *from.at || memcmp(end - len, from.at, len) != 0))
            len--;
        if (len > longest)
            longest = len;
    }
    return longest;
}

/* Each string is searched for again only once its known occurrence has been passed. */
static const struct swap *first_match(struct swapper *swapper, struct cursor text)
{
    const struct swap *first = NULL;
    for (size_t i = 0; i < swapper->count; i++) {
        struct swap *swap = &swapper->swaps[i];
        if (swap->next && swap->next < text.at)
            swap->next = bytes_find(text, swap->from);
        if (swap->next && (!first || swap->next < first->next ||
                           (swap->next == first->next && swap->from.left > first->from.left)))
            first = swap;
    }
    return first;
}

/* Leaves in *text the end that has to be held back. */
static size_t replace(struct swapper *swapper, struct cursor *text, bool last, struct buf *out)
{
    if (text->left == 0)
        return 0;
    for (size_t i = 0; i < swapper->count; i++)
        swapper->swaps[i].next = bytes_find(*text, swapper->swaps[i].from);
    const uint8_t *end = text->at + text->left;
    size_t hold = last ? 0 : unfinished_length(swapper, *text);
    size_t replaced = 0;
    for (const struct swap *swap;
         (swap = first_match(swapper, *text)) && swap->next < end - hold;) {
        const uint8_t *after = swap->next + swap->from.left;
        buf_add(out, text->at, (size_t)(swap->next - text->at));
        buf_add_bytes(out, swap->to);
        replaced++;
        *text = cursor_over(after, (size_t)(end - after));
        if (hold > text->left)
            hold = unfinished_length(swapper, *text);
    }
    buf_add(out, text->at, text->left - hold);
    *text = cursor_over(end - hold, hold);
    return replaced;
}

size_t swapper_feed(struct swapper *swapper, struct cursor bytes, bool last, struct buf *out)
{
    autowipe struct buf joined = {0};
    if (swapper->held.len > 0) {
        (void)buf_reserve(&joined, swapper->held.len + bytes.left);
        buf_add_bytes(&joined, bytes_of_buf(&swapper->held));
        buf_add_bytes(&joined, bytes);
        buf_wipe(&swapper->held);
        bytes = bytes_of_buf(&joined);
    }
    size_t replaced = replace(swapper, &bytes, last, out);
    if (bytes.left > 0)
        buf_add_bytes(&swapper->held, bytes);
    return replaced;
}

size_t swapper_whole(struct swapper *swapper, struct cursor text, struct buf *out)
{
    return replace(swapper, &text, true, out);
}

bool swapper_finds(const struct swapper *swapper, struct cursor text)
{
    for (size_t i = 0; i < swapper->count; i++)
        if (bytes_find(text, swapper->swaps[i].from))
            return true;
    return false;
}

bool swapper_keeps_length(const struct swapper *swapper)
{
    for (size_t i = 0; i < swapper->count; i++)
        if (swapper->swaps[i].from.left != swapper->swaps[i].to.left)
            return false;
    return true;
}

void swapper_free(struct swapper *swapper)
{
    for (size_t i = 0; i < swapper->count; i++)
        for_each_in (copy, swapper->swaps[i].copies)
            secret_free(copy);
    free(swapper->swaps);
    buf_wipe(&swapper->held);
    *swapper = (struct swapper){0};
}
