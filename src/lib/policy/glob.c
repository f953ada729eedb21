#include "lib/policy/glob.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <ctype.h>

/* One bit of a state word for each component from the first wildcard on, and one for the end. */
enum {
    MOST_PARTS = 62,
};

struct span {
    const char *at;
    const char *end;
};

static struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

/* Takes the component after the slash at *at. */
static bool next_component(const char **at, struct span *component)
{
    if (**at != '/' || (*at)[1] == '\0')
        return false;
    *component = (struct span){*at + 1, strchrnul(*at + 1, '/')};
    *at = component->end;
    return true;
}

/* The `]` that closes the set opened at `open`, or NULL if the bracket is an ordinary byte. */
static const char *set_end(const char *open, const char *end)
{
    const char *first = open + 1;
    if (first < end && (*first == '!' || *first == '^'))
        first++;
    return first + 1 < end ? memchr(first + 1, ']', (size_t)(end - first - 1)) : NULL;
}

static bool has_wildcard(struct span text)
{
    for (const char *at = text.at; at < text.end; at++) {
        if (*at == '\\' && at + 1 < text.end)
            at++;
        else if (*at == '*' || *at == '?' || (*at == '[' && set_end(at, text.end)))
            return true;
    }
    return false;
}

/* Takes one character, so that `?` and sets treat a UTF-8 sequence as a unit. The values order
 * like code points. */
static uint32_t take_character(const char **at, const char *end)
{
    uint32_t value = (unsigned char)*(*at)++;
    for (int more = value >= 0xc0 ? 3 : 0; more > 0 && *at < end && (**at & 0xc0) == 0x80; more--)
        value = value << 8 | (unsigned char)*(*at)++;
    return value;
}

static bool set_holds(struct span set, uint32_t wanted)
{
    bool negated = *set.at == '!' || *set.at == '^';
    for (set.at += negated; set.at < set.end;) {
        uint32_t low = take_character(&set.at, set.end);
        uint32_t high = low;
        if (set.at + 1 < set.end && *set.at == '-') {
            set.at++;
            high = take_character(&set.at, set.end);
        }
        if (low <= wanted && wanted <= high)
            return !negated;
    }
    return negated;
}

/* Matches one element other than `*`, and moves past it on both sides. */
static bool match_element(struct span *pattern, struct span *name, bool ignore_case)
{
    const char *close = *pattern->at == '[' ? set_end(pattern->at, pattern->end) : NULL;
    if (close || *pattern->at == '?') {
        uint32_t character = take_character(&name->at, name->end);
        bool matched = !close || set_holds((struct span){pattern->at + 1, close}, character);
        pattern->at = (close ? close : pattern->at) + 1;
        return matched;
    }
    if (*pattern->at == '\\' && pattern->at + 1 < pattern->end)
        pattern->at++;
    unsigned char wanted = (unsigned char)*pattern->at++;
    unsigned char found = (unsigned char)*name->at++;
    return wanted == found || (ignore_case && tolower(wanted) == tolower(found));
}

static bool match_component(struct span pattern, struct span name, bool ignore_case)
{
    /* Only the latest star ever needs to take more. */
    const char *after_star = NULL;
    const char *resume = NULL;
    while (name.at < name.end) {
        if (pattern.at < pattern.end && *pattern.at == '*') {
            after_star = ++pattern.at;
            resume = name.at;
        } else if (pattern.at == pattern.end || !match_element(&pattern, &name, ignore_case)) {
            if (!after_star)
                return false;
            pattern.at = after_star;
            name.at = ++resume;
        }
    }
    while (pattern.at < pattern.end && *pattern.at == '*')
        pattern.at++;
    return pattern.at == pattern.end;
}

bool glob_match_name(const char *pattern, const char *name, bool ignore_case)
{
    return match_component(span_of(pattern), span_of(name), ignore_case);
}

/* The outcome of running a pattern over a path. */
struct run {
    const char *rest; /* set if the path ended within the wildcard-free head: what is left */
    struct span parts[MOST_PARTS];
    size_t count;
    uint64_t states; /* bit N: parts[N] is next; bit `count`: the whole path matched */
    ptrdiff_t covered;
};

static bool is_any_depth(struct span part)
{
    return part.end - part.at == 2 && part.at[0] == '*' && part.at[1] == '*';
}

static bool in_state(const struct run *run, size_t state)
{
    return (run->states >> state & 1U) != 0;
}

static void enter_states(struct run *run, uint64_t states, ptrdiff_t consumed)
{
    run->states = states;
    for (size_t i = 0; i < run->count; i++) {
        if (in_state(run, i) && is_any_depth(run->parts[i]))
            run->states |= UINT64_C(2) << i;
    }
    if (in_state(run, run->count))
        run->covered = consumed;
}

static uint64_t states_after(const struct run *run, struct span name)
{
    uint64_t states = 0;
    for (size_t i = 0; i < run->count; i++) {
        if (in_state(run, i) && is_any_depth(run->parts[i]))
            states |= UINT64_C(1) << i;
        else if (in_state(run, i) && match_component(run->parts[i], name, false))
            states |= UINT64_C(2) << i;
    }
    return states;
}

static void run_pattern(const char *pattern, const char *path, struct run *run)
{
    run->rest = NULL;
    run->count = 0;
    run->states = 0;
    run->covered = -1;
    const char *at = path;
    struct span part;
    struct span name;
    for (const char *next = pattern; next_component(&next, &part) && !has_wildcard(part);) {
        if (!next_component(&at, &name)) {
            run->rest = pattern;
            return;
        }
        if (!match_component(part, name, false))
            return;
        pattern = next;
    }
    while (run->count < MOST_PARTS && next_component(&pattern, &run->parts[run->count]))
        run->count++;
    enter_states(run, 1, at - path);
    while (run->states != 0 && next_component(&at, &name))
        enter_states(run, states_after(run, name), at - path);
}

ptrdiff_t glob_cover_length(const char *pattern, const char *path)
{
    struct run run;
    run_pattern(pattern, path, &run);
    return run.covered;
}

bool glob_reaches_below(const char *pattern, const char *directory)
{
    struct run run;
    run_pattern(pattern, directory, &run);
    return run.rest || (run.states & ~(UINT64_C(1) << run.count)) != 0;
}

static void add_beneath(struct strv *out, const char *directory, const char *rest)
{
    struct buf pattern = {0};
    if (!streq(directory, "/") || *rest == '\0')
        glob_quote(&pattern, directory);
    buf_add_text(&pattern, rest);
    strv_add_owned(out, buf_take(&pattern));
}

void glob_restrict(const char *pattern, const char *directory, struct strv *out)
{
    struct run run;
    run_pattern(pattern, directory, &run);
    if (run.covered >= 0 || run.rest) {
        add_beneath(out, directory, run.rest ? run.rest : "");
        return;
    }
    for (size_t i = 0; i < run.count; i++) {
        bool implied = i > 0 && in_state(&run, i - 1) && is_any_depth(run.parts[i - 1]);
        if (in_state(&run, i) && !implied)
            add_beneath(out, directory, run.parts[i].at - 1);
    }
}

const char *glob_tail(const char *pattern)
{
    struct span part;
    for (const char *next = pattern; next_component(&next, &part); pattern = next) {
        if (has_wildcard(part))
            return pattern;
    }
    return pattern + strlen(pattern);
}

char *glob_base(const char *pattern)
{
    struct buf base = {0};
    const char *tail = glob_tail(pattern);
    for (const char *at = pattern; at < tail; at++) {
        if (*at == '\\' && at + 1 < tail && at[1] != '/')
            at++;
        buf_add_char(&base, *at);
    }
    if (base.len == 0)
        buf_add_char(&base, '/');
    return buf_take(&base);
}

bool glob_has_wildcard(const char *text)
{
    if (!strpbrk(text, "*?["))
        return false;
    const char *first_end = strchrnul(text, '/');
    return has_wildcard((struct span){text, first_end}) || *glob_tail(first_end) != '\0';
}

int glob_check(const char *pattern, struct error *err)
{
    size_t count = 0;
    for (const char *at = glob_tail(pattern); *at; at++)
        count += *at == '/';
    if (count > MOST_PARTS)
        return fail(err, "a glob has at most %d components from its first wildcard", MOST_PARTS);
    return 0;
}

void glob_quote(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("*?[\\", *text))
            buf_add_char(out, '\\');
        buf_add_char(out, *text);
    }
}
