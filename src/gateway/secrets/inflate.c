#include "gateway/secrets/inflate.h"

#include "lib/base/mem.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_FIRST_BYTE = 0x1f,
    ZLIB_METHOD_BITS = 0x8f,
    DETECT_HEADER = 32,
};

struct inflater {
    z_stream stream;
    bool started;
    bool within; /* a stream has begun and not ended; gzip allows another after it */
};

struct inflater *inflater_new(void)
{
    return xcalloc(1, sizeof(struct inflater));
}

/* Servers send "deflate" both with zlib's header and bare. */
static bool start(struct inflater *inflater, uint8_t first)
{
    bool has_header = first == GZIP_FIRST_BYTE || (first & ZLIB_METHOD_BITS) == Z_DEFLATED;
    inflater->started = inflateInit2(&inflater->stream,
                                     has_header ? MAX_WBITS + DETECT_HEADER : -MAX_WBITS) == Z_OK;
    return inflater->started;
}

int inflater_step(struct inflater *inflater, struct cursor *bytes, struct buf *out,
                  struct error *err)
{
    z_stream *stream = &inflater->stream;
    if (!inflater->within) {
        if (bytes->left == 0)
            return 0;
        if (inflater->started ? inflateReset(stream) != Z_OK : !start(inflater, bytes->at[0]))
            return fail(err, "cannot start decompressing the response");
        inflater->within = true;
    }
    uInt offered = (uInt)bytes->left;
    stream->next_in = bytes->at;
    stream->avail_in = offered;
    stream->next_out = (Bytef *)buf_reserve(out, INFLATE_STEP);
    stream->avail_out = INFLATE_STEP;
    int status = inflate(stream, Z_SYNC_FLUSH);
    buf_commit(out, INFLATE_STEP - stream->avail_out);
    if ((status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) ||
        !cursor_take(bytes, offered - stream->avail_in, NULL))
        return fail(err, "the response's compressed data is damaged");
    inflater->within = status != Z_STREAM_END;
    return bytes->left > 0 || (inflater->within && stream->avail_out == 0);
}

bool inflater_complete(const struct inflater *inflater)
{
    return !inflater->within;
}

void inflater_free(struct inflater *inflater)
{
    if (inflater && inflater->started)
        (void)inflateEnd(&inflater->stream);
    free(inflater);
}
