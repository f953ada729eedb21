#include "gateway/secrets/stand_in.h"

#include "lib/base/mem.h"

#include <ctype.h>

enum {
    SHORT_STAND_IN = 12,
    /* A prefix or a narrow alphabet is kept only if this many random characters remain. */
    LEAST_AFTER_PREFIX = 8,
    LEAST_FOR_SHAPE = 16,
    UUID_LENGTH = 36,
};

static const char alphanumeric[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
static const char lower_hex[] = "0123456789abcdef";

/* Narrowest first. */
static const char *const alphabets[] = {
    lower_hex,
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
    "abcdefghijklmnopqrstuvwxyz0123456789",
};

/* Public markers that issuers put before their tokens. Guessing at others could keep real bytes. */
static const char *const prefixes[] = {
    "ghp_",     "gho_",        "ghu_",          "ghs_",          "ghr_",          "github_pat_",
    "glpat-",   "gloas-",      "glptt-",        "gldt-",         "glrt-",         "glcbt-",
    "sk-",      "sk-ant-",     "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-ort01-", "sk-ant-admin01-",
    "sk-proj-", "sk-svcacct-", "sk-admin-",     "sk-or-v1-",     "sk_live_",      "sk_test_",
    "rk_live_", "rk_test_",    "whsec_",        "AKIA",          "ASIA",          "AIza",
    "ya29.",    "GOCSPX-",     "xoxb-",         "xoxp-",         "xoxa-",         "xoxr-",
    "xapp-",    "npm_",        "pypi-",         "rubygems_",     "hf_",           "gsk_",
    "xai-",     "pplx-",       "r8_",           "nvapi-",        "dckr_pat_",     "dop_v1_",
    "doo_v1_",  "hvs.",        "hvb.",          "SG.",           "shpat_",        "lin_api_",
    "ntn_",     "sntrys_",     "sntryu_",       "glsa_",         "glc_",          "ATATT",
    "sbp_",     "figd_",       "tskey-",
};

struct mint mint_for(const uint8_t seed[SHA256_BYTES], const char *label)
{
    struct mint mint = {0};
    digest_hmac(cursor_over(seed, SHA256_BYTES), bytes_of_text(label), mint.key);
    return mint;
}

static void mint_from(struct mint *mint, const char *alphabet, size_t count, struct buf *out)
{
    size_t size = strlen(alphabet);
    uint8_t block[SHA256_BYTES];
    for (size_t i = 0; i < count; i++) {
        if (i % sizeof block == 0) {
            digest_hmac(cursor_over(mint->key, sizeof mint->key),
                        cursor_over(&mint->blocks, sizeof mint->blocks), block);
            mint->blocks++;
        }
        buf_add_char(out, alphabet[block[i % sizeof block] % size]);
    }
}

void mint_text(struct mint *mint, size_t count, struct buf *out)
{
    mint_from(mint, alphanumeric, count, out);
}

void mint_signature(struct mint *mint, size_t count, struct buf *out)
{
    mint_text(mint, count - 1, out);
    buf_add_char(out, 'A'); /* strict decoders want the spare bits zero */
}

static size_t prefix_length(struct cursor real)
{
    size_t longest = 0;
    for_each_in (prefix, prefixes) {
        size_t len = strlen(*prefix);
        if (len > longest && len + LEAST_AFTER_PREFIX <= real.left &&
            memcmp(real.at, *prefix, len) == 0)
            longest = len;
    }
    return longest;
}

static const char *alphabet_of(struct cursor text)
{
    for (size_t i = 0; i < ARRAY_LEN(alphabets) && text.left >= LEAST_FOR_SHAPE; i++) {
        size_t fits = 0;
        while (fits < text.left && text.at[fits] && strchr(alphabets[i], text.at[fits]))
            fits++;
        if (fits == text.left)
            return alphabets[i];
    }
    return alphanumeric;
}

static bool is_uuid_dash(size_t at)
{
    return at == 8 || at == 13 || at == 18 || at == 23;
}

static bool is_uuid(struct cursor text)
{
    for (size_t i = 0; i < text.left; i++)
        if (is_uuid_dash(i) ? text.at[i] != '-' : !isxdigit(text.at[i]))
            return false;
    return text.left == UUID_LENGTH;
}

char *mint_stand_in(struct mint *mint, struct cursor real)
{
    struct buf text = {0};
    if (real.left < SHORTEST_DISTINCT) {
        mint_text(mint, SHORT_STAND_IN, &text);
    } else if (is_uuid(real)) {
        mint_from(mint, lower_hex, real.left, &text);
        for (size_t i = 0; i < text.len; i++)
            if (is_uuid_dash(i))
                text.data[i] = '-';
    } else {
        size_t kept = prefix_length(real);
        struct cursor rest = cursor_over(real.at + kept, real.left - kept);
        buf_add(&text, real.at, kept);
        mint_from(mint, alphabet_of(rest), rest.left, &text);
    }
    return buf_take(&text);
}

const char *pairs_find(const struct pairs *pairs, struct cursor real)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (bytes_equal(secret_reveal(pairs->items[i].real), real))
            return pairs->items[i].stand_in;
    return NULL;
}

const char *pairs_add(struct pairs *pairs, struct cursor real, char *stand_in)
{
    (void)array_add(pairs->items, pairs->count, (struct pair){secret_new(real), stand_in});
    return stand_in;
}

const char *pairs_mint(struct pairs *pairs, struct mint *mint, struct cursor real)
{
    const char *known = pairs_find(pairs, real);
    return known ? known : pairs_add(pairs, real, mint_stand_in(mint, real));
}

void pairs_free(struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        secret_free(&pairs->items[i].real);
        free(pairs->items[i].stand_in);
    }
    free(pairs->items);
    *pairs = (struct pairs){0};
}
