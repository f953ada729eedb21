#include "secrets/root.h"

#include "secrets/digest.h"
#include "secrets/encode.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/obj_mac.h>
#include <time.h>

enum {
    DER_INTEGER = 0x02,
    DER_BITS = 0x03,
    DER_UTF8 = 0x0c,
    DER_UTC_TIME = 0x17,
    DER_GENERAL_TIME = 0x18,
    DER_SEQUENCE = 0x30,
    DER_SET = 0x31,
    DER_EXTENSIONS = 0xa3,

    SCALAR_BYTES = 32,
    POINT_BYTES = 65,
    DAY = 24 * 60 * 60,
    LIFETIME = 3650 * DAY, /* it lasts as long as the process, which may be a server */
};

#define DER(literal) cursor_over(literal, sizeof(literal) - 1)
#define OID_P256 "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"

static const char version_3[] = "\xa0\x03\x02\x01\x02";
static const char ecdsa_with_sha256[] = "\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
static const char common_name[] = "\x06\x03\x55\x04\x03";
/* A SubjectPublicKeyInfo up to its point. */
static const char public_key_head[] =
    "\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01" OID_P256 "\x03\x42\x00";
static const char extensions_head[] =
    /* basicConstraints, critical: an authority with none beneath it */
    "\x30\x12\x06\x03\x55\x1d\x13\x01\x01\xff\x04\x08\x30\x06\x01\x01\xff\x02\x01\x00"
    /* keyUsage, critical: digitalSignature, keyCertSign, cRLSign */
    "\x30\x0e\x06\x03\x55\x1d\x0f\x01\x01\xff\x04\x04\x03\x02\x01\x86"
    /* subjectKeyIdentifier, up to its 20 bytes */
    "\x30\x1d\x06\x03\x55\x1d\x0e\x04\x16\x04\x14";
/* An ECPrivateKey, around its scalar. */
static const char private_key_head[] = "\x30\x31\x02\x01\x01\x04\x20";
static const char private_key_tail[] = "\xa0\x0a" OID_P256;

struct curve {
    EC_GROUP *group;
    EC_POINT *point;
    BN_CTX *scratch;
};

/* Makes all that follows `start`, less than 64 KiB, the content of one element. */
static void der_wrap(struct buf *der, size_t start, uint8_t tag)
{
    size_t len = der->len - start;
    uint8_t head[4] = {tag};
    size_t size = 1;
    if (len > 0x7f)
        head[size++] = len > 0xff ? 0x82 : 0x81;
    if (len > 0xff)
        head[size++] = (uint8_t)(len >> 8);
    head[size++] = (uint8_t)len;
    buf_add(der, head, size);
    memmove(der->data + start + size, der->data + start, len);
    memcpy(der->data + start, head, size);
}

static void der_add(struct buf *der, uint8_t tag, struct cursor content)
{
    size_t start = der->len;
    buf_add_bytes(der, content);
    der_wrap(der, start, tag);
}

static void der_add_number(struct buf *der, const BIGNUM *number)
{
    uint8_t bytes[SCALAR_BYTES + 1];
    int len = BN_num_bits(number) / 8 + 1; /* with room for the sign */
    (void)BN_bn2binpad(number, bytes, len);
    der_add(der, DER_INTEGER, cursor_over(bytes, (size_t)len));
}

/* RFC 5280 wants two digits of the year until 2049, and four after. */
static void der_add_time(struct buf *der, time_t time)
{
    struct tm parts = {0};
    char text[32];
    (void)gmtime_r(&time, &parts);
    size_t len = strftime(text, sizeof text, "%Y%m%d%H%M%SZ", &parts);
    size_t skip = parts.tm_year + 1900 < 2050 ? 2 : 0;
    der_add(der, skip ? DER_UTC_TIME : DER_GENERAL_TIME, cursor_over(text + skip, len - skip));
}

/* Names differ between runs, so that a store which outlives one never confuses two authorities. */
static void der_add_name(struct buf *der, const uint8_t *key_id)
{
    autobuf struct buf text = {0};
    buf_add_text(&text, "bawn sandbox CA ");
    encode_hex(&text, cursor_over(key_id, 4));
    size_t start = der->len;
    buf_add_bytes(der, DER(common_name));
    der_add(der, DER_UTF8, bytes_of_buf(&text));
    der_wrap(der, start, DER_SEQUENCE);
    der_wrap(der, start, DER_SET);
    der_wrap(der, start, DER_SEQUENCE);
}

static void der_add_unsigned_part(struct buf *der, struct cursor point)
{
    uint8_t key_id[SHA256_BYTES];
    digest_sha256(point, key_id);
    uint8_t serial[16];
    random_bytes(serial, sizeof serial);
    serial[0] = 0x40 | (serial[0] & 0x3f); /* positive, with no leading zero */
    size_t start = der->len;
    buf_add_bytes(der, DER(version_3));
    der_add(der, DER_INTEGER, cursor_over(serial, sizeof serial));
    buf_add_bytes(der, DER(ecdsa_with_sha256));
    der_add_name(der, key_id);
    size_t validity = der->len;
    der_add_time(der, time(NULL) - DAY);
    der_add_time(der, time(NULL) + LIFETIME);
    der_wrap(der, validity, DER_SEQUENCE);
    der_add_name(der, key_id);
    buf_add_bytes(der, DER(public_key_head));
    buf_add_bytes(der, point);
    size_t extensions = der->len;
    buf_add_bytes(der, DER(extensions_head));
    buf_add(der, key_id, SHA1_BYTES);
    der_wrap(der, extensions, DER_SEQUENCE);
    der_wrap(der, extensions, DER_EXTENSIONS);
    der_wrap(der, start, DER_SEQUENCE);
}

/* Draws a uniform scalar by rejection. */
static bool draw(const struct curve *curve, BIGNUM *scalar)
{
    uint8_t bytes[SCALAR_BYTES];
    bool drawn = false;
    do {
        random_bytes(bytes, sizeof bytes);
        drawn = BN_bin2bn(bytes, sizeof bytes, scalar) != NULL;
    } while (drawn &&
             (BN_is_zero(scalar) || BN_cmp(scalar, EC_GROUP_get0_order(curve->group)) >= 0));
    explicit_bzero(bytes, sizeof bytes);
    BN_set_flags(scalar, BN_FLG_CONSTTIME);
    return drawn;
}

/* Also leaves that multiple of the generator in curve->point. */
static bool draw_with_point(const struct curve *curve, BIGNUM *scalar)
{
    return draw(curve, scalar) &&
           EC_POINT_mul(curve->group, curve->point, scalar, NULL, NULL, curve->scratch);
}

/* ECDSA: r = x(kG), s = (hash + r * key) / k. These operations do not take constant time, so both
 * sides of the division are first multiplied by a random number. It runs once, before the command
 * exists, and OpenSSL checks the result before the authority is used. */
static bool der_add_signature(struct buf *der, const struct curve *curve, const BIGNUM *key,
                              const uint8_t hash[SHA256_BYTES])
{
    const BIGNUM *order = EC_GROUP_get0_order(curve->group);
    BN_CTX *scratch = curve->scratch;
    BIGNUM *nonce = BN_CTX_get(scratch);
    BIGNUM *blind = BN_CTX_get(scratch);
    BIGNUM *inverse = BN_CTX_get(scratch);
    BIGNUM *message = BN_CTX_get(scratch);
    BIGNUM *r = BN_CTX_get(scratch);
    BIGNUM *s = BN_CTX_get(scratch);
    if (!s || !draw(curve, blind) || !draw_with_point(curve, nonce) ||
        !EC_POINT_get_affine_coordinates(curve->group, curve->point, r, NULL, scratch) ||
        !BN_nnmod(r, r, order, scratch) || BN_is_zero(r))
        return false;
    if (!BN_bin2bn(hash, SHA256_BYTES, message) ||
        !BN_mod_mul(message, message, blind, order, scratch) ||
        !BN_mod_mul(s, key, blind, order, scratch) || !BN_mod_mul(s, s, r, order, scratch) ||
        !BN_mod_add(s, s, message, order, scratch))
        return false;
    if (!BN_mod_mul(nonce, nonce, blind, order, scratch) ||
        !BN_mod_inverse(inverse, nonce, order, scratch) ||
        !BN_mod_mul(s, s, inverse, order, scratch) || BN_is_zero(s))
        return false;
    size_t start = der->len;
    buf_add_char(der, '\0'); /* no unused bits */
    der_add_number(der, r);
    der_add_number(der, s);
    der_wrap(der, start + 1, DER_SEQUENCE);
    der_wrap(der, start, DER_BITS);
    return true;
}

static bool make(const struct curve *curve, struct buf *der, struct secret **key)
{
    BIGNUM *scalar = BN_CTX_get(curve->scratch);
    uint8_t point[POINT_BYTES];
    if (!scalar || !draw_with_point(curve, scalar) ||
        EC_POINT_point2oct(curve->group, curve->point, POINT_CONVERSION_UNCOMPRESSED, point,
                           sizeof point, curve->scratch) != sizeof point)
        return false;
    size_t start = der->len;
    der_add_unsigned_part(der, cursor_over(point, sizeof point));
    uint8_t hash[SHA256_BYTES];
    digest_sha256(cursor_over(der->data + start, der->len - start), hash);
    buf_add_bytes(der, DER(ecdsa_with_sha256));
    if (!der_add_signature(der, curve, scalar, hash))
        return false;
    der_wrap(der, start, DER_SEQUENCE);

    struct buf private = {0};
    (void)buf_reserve(&private, sizeof private_key_head + SCALAR_BYTES + sizeof private_key_tail);
    buf_add_bytes(&private, DER(private_key_head));
    (void)BN_bn2binpad(scalar, (uint8_t *)buf_reserve(&private, SCALAR_BYTES), SCALAR_BYTES);
    buf_commit(&private, SCALAR_BYTES);
    buf_add_bytes(&private, DER(private_key_tail));
    *key = secret_take(&private);
    return true;
}

int root_make(struct buf *certificate, struct secret **key, struct error *err)
{
    struct curve curve = {.group = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1),
                          .scratch = BN_CTX_new()};
    curve.point = curve.group ? EC_POINT_new(curve.group) : NULL;
    bool made = false;
    if (curve.point && curve.scratch) {
        BN_CTX_start(curve.scratch);
        made = make(&curve, certificate, key);
        BN_CTX_end(curve.scratch);
    }
    BN_CTX_free(curve.scratch); /* it clears its numbers */
    EC_POINT_clear_free(curve.point);
    EC_GROUP_free(curve.group);
    return made ? 0 : fail(err, "cannot make a P-256 key");
}
