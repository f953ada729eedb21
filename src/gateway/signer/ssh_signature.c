/* RFC 8709, RFC 5656 and RFC 8332. */
#include "gateway/signer/ssh_signature.h"

#include "gateway/secrets/secret.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

static const struct algorithm {
    const char *signature;
    const char *key;
    const char *type; /* OpenSSL's names, from here on */
    const char *digest;
    const char *curve;
} algorithms[] = {
    {"ssh-ed25519", "ssh-ed25519", "ED25519", NULL, NULL},
    {"ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256", "EC", "SHA256", "P-256"},
    {"ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384", "EC", "SHA384", "P-384"},
    {"ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521", "EC", "SHA512", "P-521"},
    {"rsa-sha2-256", "ssh-rsa", "RSA", "SHA256", NULL},
    {"rsa-sha2-512", "ssh-rsa", "RSA", "SHA512", NULL},
};

static BIGNUM *take_number(struct cursor *rest)
{
    struct cursor digits;
    return cursor_counted(rest, 4, &digits) ? BN_bin2bn(digits.at, (int)digits.left, NULL) : NULL;
}

static EVP_PKEY *read_key(const struct algorithm *algorithm, struct cursor rest)
{
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    bool is_rsa = algorithm->digest && !algorithm->curve;
    BIGNUM *exponent = is_rsa ? take_number(&rest) : NULL;
    BIGNUM *modulus = is_rsa ? take_number(&rest) : NULL;
    struct cursor point;
    bool built = is_rsa ? modulus &&
                              OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent) &&
                              OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus)
                        : (!algorithm->curve ||
                           (cursor_counted(&rest, 4, NULL) &&
                            OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME,
                                                            algorithm->curve, 0))) &&
                              cursor_counted(&rest, 4, &point) &&
                              OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY,
                                                               point.at, point.left);
    OSSL_PARAM *parameters = built ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, algorithm->type, NULL);
    EVP_PKEY *key = NULL;
    if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
        (void)EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(exponent);
    BN_free(modulus);
    return key;
}

/* ssh sends the two numbers, and OpenSSL takes them as DER. The caller frees *der. */
static struct cursor as_der(struct cursor numbers, unsigned char **der)
{
    ECDSA_SIG *pair = ECDSA_SIG_new();
    BIGNUM *r = take_number(&numbers);
    BIGNUM *s = take_number(&numbers);
    int len = 0;
    if (pair && ECDSA_SIG_set0(pair, r, s) == 1) {
        len = i2d_ECDSA_SIG(pair, der);
    } else {
        BN_free(r);
        BN_free(s);
    }
    ECDSA_SIG_free(pair);
    return cursor_over(*der, len > 0 ? (size_t)len : 0);
}

static bool verify(const struct algorithm *algorithm, struct cursor key, struct cursor bytes,
                   struct cursor data)
{
    unsigned char *der = NULL;
    EVP_PKEY *public_key = read_key(algorithm, key);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bytes = algorithm->curve ? as_der(bytes, &der) : bytes;
    bool holds = public_key && context && bytes.left > 0 &&
                 EVP_DigestVerifyInit_ex(context, NULL, algorithm->digest, NULL, NULL, public_key,
                                         NULL) == 1 &&
                 EVP_DigestVerify(context, bytes.at, bytes.left, data.at, data.left) == 1;
    OPENSSL_free(der);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(public_key);
    return holds;
}

bool ssh_signature_holds(struct cursor key, struct cursor signature, struct cursor data)
{
    struct cursor key_type;
    struct cursor signature_type;
    struct cursor bytes;
    if (!cursor_counted(&key, 4, &key_type) || !cursor_counted(&signature, 4, &signature_type) ||
        !cursor_counted(&signature, 4, &bytes))
        return false;
    for_each_in (algorithm, algorithms)
        if (bytes_equal(signature_type, bytes_of_text(algorithm->signature)) &&
            bytes_equal(key_type, bytes_of_text(algorithm->key)))
            return verify(algorithm, key, bytes, data);
    return false;
}
