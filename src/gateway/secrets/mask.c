#include "gateway/secrets/mask.h"

#include "gateway/secrets/jwt.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

enum {
    MOST_MATCH_STEPS = 5000000,
    MOST_MATCH_KIB = 32 << 10,
};

/* Patterns are written for JavaScript; these options give PCRE2 its reading of them. */
static const uint32_t javascript =
    PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF;

static const char jwt_pattern[] = "(?<![\\w-])(eyJ[\\w-]++\\.[\\w-]++\\.[\\w-]*+)";

struct masking {
    const struct secret_settings *how;
    struct mint *mint;
    struct pairs *pairs;
    struct buf *out;
    struct cursor text;
    size_t copied; /* how much of the text `out` accounts for */
    bool fitted;   /* something that was found is of the kind that the entry asks for */
};

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

static void regex_free(struct regex *regex)
{
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
}

static int regex_compile(const char *pattern, struct regex *regex, struct error *err)
{
    int code = 0;
    size_t offset = 0;
    /* In JavaScript "." stops at a carriage return too. */
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (context)
        (void)pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, javascript, &code,
                                &offset, context);
    pcre2_compile_context_free(context);
    if (!regex->code) {
        PCRE2_UCHAR message[256] = {0};
        (void)pcre2_get_error_message(code, message, sizeof message);
        return fail(err, "extract is not a regular expression: %s at offset %zu", message, offset);
    }
    regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL);
    regex->limits = pcre2_match_context_create(NULL);
    if (!regex->match || !regex->limits)
        return fail(err, "out of memory");
    (void)pcre2_set_match_limit(regex->limits, MOST_MATCH_STEPS);
    (void)pcre2_set_heap_limit(regex->limits, MOST_MATCH_KIB);
    if (pcre2_get_ovector_count(regex->match) < 2) {
        error_set(err, 0, "extract has no group");
        return fail_with_fix(err, "put parentheses around the part that is secret");
    }
    return 0;
}

/* What is found but is not the wanted JWT may be a secret all the same. */
static const char *new_stand_in(struct masking *masking, struct cursor real)
{
    const struct secret_settings *how = masking->how;
    const char *stand_in = NULL;
    if (how->decodes)
        stand_in = jwt_mask(real, how->claims, masking->mint, masking->pairs);
    masking->fitted |= stand_in || !how->decodes;
    if (how->decodes && how->claims && !stand_in)
        stand_in = jwt_mask(real, NULL, masking->mint, masking->pairs);
    return stand_in ? stand_in : pairs_mint(masking->pairs, masking->mint, real);
}

/* Masks text[start, end). */
static int mask_part(struct masking *masking, size_t start, size_t end, struct error *err)
{
    struct cursor real = cursor_over(masking->text.at + start, end - start);
    if (real.left > MOST_SECRET_BYTES)
        return fail(err, "a secret is longer than %d KiB", MOST_SECRET_BYTES >> 10);
    const char *stand_in = pairs_find(masking->pairs, real);
    if (!stand_in)
        stand_in = new_stand_in(masking, real);
    if (masking->pairs->count > MOST_PAIRS)
        return fail(err, "it holds more than %d secrets", MOST_PAIRS);
    buf_add(masking->out, masking->text.at + masking->copied, start - masking->copied);
    buf_add_text(masking->out, stand_in);
    masking->copied = end;
    return 0;
}

static int mask_matches(struct masking *masking, const struct regex *regex, struct error *err)
{
    struct cursor text = masking->text;
    const size_t *spans = pcre2_get_ovector_pointer(regex->match);
    for (size_t from = 0; from <= text.left; from = spans[1] > from ? spans[1] : from + 1) {
        int groups =
            pcre2_match(regex->code, text.at, text.left, from, 0, regex->match, regex->limits);
        if (groups == PCRE2_ERROR_NOMATCH)
            break;
        if (groups < 0)
            return fail(err, "extract is too costly to match");
        if (groups < 2 || spans[2] == PCRE2_UNSET || spans[3] <= masking->copied)
            continue;
        /* A group inside a look-around can overlap the one before. */
        size_t start = spans[2] > masking->copied ? spans[2] : masking->copied;
        if (start < spans[3] && mask_part(masking, start, spans[3], err) < 0)
            return -1;
    }
    return 0;
}

/* White space around a value, such as a file's final newline, is not part of the secret. */
static struct cursor trim(struct cursor text)
{
    while (text.left > 0 && isspace(text.at[text.left - 1]))
        text.left--;
    while (text.left > 0 && isspace(text.at[0]))
        text = cursor_over(text.at + 1, text.left - 1);
    return text;
}

/* Only a file has other text around its tokens; a variable must be one token and no more. */
static const char *pattern_of(const struct secret_settings *how)
{
    if (how->decodes && !how->is_file)
        return NULL;
    return how->decodes && !how->extract ? jwt_pattern : how->extract;
}

enum mask_result mask_text(const struct secret_settings *how, struct cursor text, struct mint *mint,
                           struct buf *out, struct pairs *pairs, struct error *err)
{
    __attribute__((cleanup(regex_free))) struct regex regex = {0};
    const char *pattern = pattern_of(how);
    if (pattern && regex_compile(pattern, &regex, err) < 0)
        return MASK_BAD_RULE;
    struct cursor value = trim(text);
    if (value.left == 0) {
        error_set(err, 0, "it is empty");
        return MASK_NOTHING;
    }
    if (memchr(text.at, '\0', text.left)) {
        error_set(err, 0, "it is not text");
        return MASK_IMPOSSIBLE;
    }
    autowipe struct buf once = {0};
    (void)buf_reserve(&once, text.left);
    struct masking masking = {.how = how, .mint = mint, .pairs = pairs, .out = &once, .text = text};
    size_t start = (size_t)(value.at - text.at);
    if ((pattern ? mask_matches(&masking, &regex, err)
                 : mask_part(&masking, start, start + value.left, err)) < 0)
        return MASK_IMPOSSIBLE;
    buf_add(&once, text.at + masking.copied, text.left - masking.copied);
    if (!masking.fitted) {
        error_set(err, 0, "%s",
                  how->claims    ? "it holds no JWT with one of maskClaims"
                  : how->decodes ? "it holds no JWT"
                                 : "extract matches nothing in it");
        return MASK_NO_MATCH;
    }
    autoswapper struct swapper duplicates = {0};
    for (size_t i = 0; how->masks_duplicates && i < pairs->count; i++) {
        struct cursor real = secret_reveal(pairs->items[i].real);
        if (real.left >= SHORTEST_DISTINCT)
            swapper_add(&duplicates, real, bytes_of_text(pairs->items[i].stand_in));
    }
    (void)swapper_whole(&duplicates, bytes_of_buf(&once), out);
    return MASK_DONE;
}
