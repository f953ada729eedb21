#include "gateway/http/range.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <strings.h>

/* Leaves room to add a margin. It also stands for "to the end". */
static const uint64_t far_end = INT64_MAX / 2;

static uint64_t smaller(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

static uint64_t minus(uint64_t number, uint64_t less)
{
    return number - smaller(number, less);
}

/* Reads the digits at *text, and then `after`, unless that is the final NUL. */
static bool take_number(const char **text, char after, uint64_t *number)
{
    size_t len = strspn(*text, "0123456789");
    autofree char *digits = xstrndup(*text, len);
    if ((*text)[len] != after || !parse_uint(digits, UINT64_MAX, number))
        return false;
    *number = smaller(*number, far_end);
    *text += len + (after != '\0');
    return true;
}

static bool parse_range(const char *text, struct http_range *range)
{
    if (strncasecmp(text, "bytes=", strlen("bytes=")) != 0)
        return false;
    text += strlen("bytes=");
    range->is_suffix = *text == '-';
    range->last = far_end;
    if (range->is_suffix) {
        text++;
        return take_number(&text, '\0', &range->last);
    }
    return take_number(&text, '-', &range->first) &&
           (!*text || take_number(&text, '\0', &range->last)) && range->first <= range->last;
}

void http_range_widen(struct http_range *range, struct http_request *request, uint64_t margin)
{
    struct http_fields *fields = &request->fields;
    const char *text = http_fields_get(fields, "Range");
    size_t count = http_fields_count(fields, "Range");
    /* Other units, such as the rows of a database, do not cut through a value. */
    if (!text || (count == 1 && !strcasestr(text, "bytes")))
        return;
    if (count > 1 || !streq(request->method, "GET") || !parse_range(text, range)) {
        http_fields_remove(fields, "Range");
        return;
    }
    autobuf struct buf wider = {0};
    buf_add_text(&wider, "bytes=");
    if (!range->is_suffix)
        buf_printf(&wider, "%" PRIu64, minus(range->first, margin));
    buf_add_char(&wider, '-');
    if (range->is_suffix || range->last < far_end)
        buf_printf(&wider, "%" PRIu64, range->last + margin);
    http_fields_set(fields, "Range", wider.data);
    /* A part of a compressed body cannot be searched. */
    http_fields_set(fields, "Accept-Encoding", "identity");
    range->widened = true;
    range->margin = margin;
}

/* These describe the wider part. */
static void drop_digests(struct http_fields *fields)
{
    for (size_t i = fields->count; i > 0; i--) {
        const char *name = fields->items[i - 1].name;
        if (strcasecmp(name, "Content-MD5") == 0 || strcasecmp(name, "Content-Digest") == 0 ||
            strncasecmp(name, "x-amz-checksum-", strlen("x-amz-checksum-")) == 0)
            http_fields_remove_at(fields, i - 1);
    }
}

struct part {
    uint64_t first;
    uint64_t last;
    uint64_t size; /* of the whole */
};

static bool parse_content_range(const char *text, struct part *part)
{
    if (!text || strncasecmp(text, "bytes ", strlen("bytes ")) != 0)
        return false;
    text += strlen("bytes ");
    return take_number(&text, '-', &part->first) && take_number(&text, '/', &part->last) &&
           take_number(&text, '\0', &part->size) && part->first <= part->last &&
           part->last < part->size;
}

bool http_range_narrow(struct http_range *range, struct http_response *response)
{
    struct http_fields *fields = &response->fields;
    struct part got;
    if (!range->widened || response->status != 206)
        return true;
    if (!parse_content_range(http_fields_get(fields, "Content-Range"), &got))
        return false;

    uint64_t first = range->is_suffix ? minus(got.size, range->last) : range->first;
    uint64_t last = range->is_suffix ? got.size - 1 : smaller(range->last, got.size - 1);
    autobuf struct buf described = {0};
    if (first >= got.size) {
        response->status = 416;
        response->has_body = false;
        http_replace(&response->reason, NULL);
        buf_printf(&described, "bytes */%" PRIu64, got.size);
    } else {
        /* A server may send less than was asked for, and then so does the client get less. */
        if (got.last < got.size - 1)
            last = smaller(last, minus(got.last, range->margin));
        if (got.first > minus(first, range->margin) || last < first ||
            got.last < smaller(last + range->margin, got.size - 1))
            return false;
        range->skip = first - got.first;
        range->keep = last - first + 1;
        buf_printf(&described, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, first, last, got.size);
    }
    range->cuts = true;
    http_fields_set(fields, "Content-Range", described.data);
    http_set_content_length(fields, (int64_t)range->keep);
    drop_digests(fields);
    return true;
}

struct cursor http_range_cut(struct http_range *range, struct cursor bytes)
{
    if (!range->cuts)
        return bytes;
    size_t skipped = (size_t)smaller(range->skip, bytes.left);
    if (cursor_take(&bytes, skipped, NULL))
        range->skip -= skipped;
    bytes.left = (size_t)smaller(range->keep, bytes.left);
    range->keep -= bytes.left;
    return bytes;
}
