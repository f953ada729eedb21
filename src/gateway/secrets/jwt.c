#include "gateway/secrets/jwt.h"

#include "gateway/secrets/encode.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    SUBJECT_LENGTH = 12,
    SHORTEST_SIGNATURE = 16,
};

/* 2286-11-20, so that no client tries to renew the stand-in. */
static const json_int_t far_future = 9999999999;

static json_t *decode_part(struct cursor part)
{
    autowipe struct buf text = {0};
    if (!decode_base64(&text, part))
        return NULL;
    autojson json_t *value = json_loadb(buf_text(&text), text.len, 0, NULL);
    return json_is_object(value) ? steal(value) : NULL;
}

json_t *jwt_claims(struct cursor token)
{
    struct cursor payload;
    if (!cursor_until(&token, '.', NULL) || !cursor_until(&token, '.', &payload) ||
        bytes_find(token, bytes_of_text(".")))
        return NULL;
    return decode_part(payload);
}

static void encode_part(struct buf *out, const json_t *value, size_t spaces)
{
    autofree char *json = json_dumps(value, JSON_COMPACT);
    autobuf struct buf text = {0};
    buf_printf(&text, "%s%*s", json ? json : "{}", (int)spaces, "");
    encode_base64(out, bytes_of_buf(&text), BASE64_URL);
    buf_add_char(out, '.');
}

static bool mask_claims(json_t *payload, const json_t *claims, struct mint *mint,
                        struct pairs *pairs)
{
    bool masked = false;
    for_each_json (name, claims) {
        json_t *claim = json_object_get(payload, json_string_value(name));
        if (json_string_length(claim) == 0)
            continue;
        const char *stand_in = pairs_mint(pairs, mint, bytes_of_text(json_string_value(claim)));
        masked |= json_string_set(claim, stand_in) == 0;
    }
    return masked;
}

/* The signature makes up the length. No base64 text is one longer than a multiple of four, so the
 * payload may have to take a space. */
static char *assemble(const json_t *header, const json_t *payload, size_t length, struct mint *mint)
{
    struct buf token = {0};
    size_t signature = 1;
    for (size_t spaces = 0; signature % 4 == 1; spaces++) {
        buf_truncate(&token, 0);
        encode_part(&token, header, 0);
        encode_part(&token, payload, spaces);
        signature =
            length > token.len + SHORTEST_SIGNATURE ? length - token.len : SHORTEST_SIGNATURE;
    }
    mint_signature(mint, signature, &token);
    return buf_take(&token);
}

const char *jwt_mask(struct cursor token, const json_t *claims, struct mint *mint,
                     struct pairs *pairs)
{
    struct cursor rest = token;
    struct cursor head;
    autojson json_t *header = cursor_until(&rest, '.', &head) ? decode_part(head) : NULL;
    autojson json_t *payload = jwt_claims(token);
    if (!json_object_get(header, "alg") || !payload)
        return NULL;
    if (json_array_size(claims) > 0) {
        if (!mask_claims(payload, claims, mint, pairs))
            return NULL;
        return pairs_add(pairs, token, assemble(header, payload, token.left, mint));
    }
    autobuf struct buf subject = {0};
    mint_text(mint, SUBJECT_LENGTH, &subject);
    autojson json_t *plain_header = json_pack("{ssss}", "alg", "HS256", "typ", "JWT");
    autojson json_t *plain_payload = json_pack("{sssI}", "sub", subject.data, "exp", far_future);
    return pairs_add(pairs, token, assemble(plain_header, plain_payload, token.left, mint));
}
