#include "host/report/summary.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/write.h"
#include "lib/protocol/event.h"

enum {
    /* Of each topic, so that a flood of writes cannot push out the one refused host. */
    MOST_SHOWN = 10,
    MOST_COUNTED = 1000,
    LONGEST_TEXT = 512,
    LONGEST_FIX = 2048,
};

enum topic {
    TOPIC_FILES,
    TOPIC_NETWORK,
    TOPIC_NAMESPACES,
    TOPIC_FAILED,
    TOPIC_STALE,
    TOPIC_LATER,
    TOPIC_END,
};

static const char *const headings[TOPIC_END] = {
    [TOPIC_FILES] = "refused by the sandbox (files)",
    [TOPIC_NETWORK] = "refused by the sandbox (network)",
    [TOPIC_NAMESPACES] = "refused by the sandbox (user namespaces)",
    [TOPIC_FAILED] = "allowed, but failed",
    [TOPIC_STALE] = "git could not update these protected files, so they are stale",
    [TOPIC_LATER] = "written, and may run outside later; review before use",
};

struct entry {
    char *title;
    char *explanation;
    uint64_t times;
};

struct section {
    uint64_t seen[MOST_COUNTED]; /* hashes; the first MOST_SHOWN belong to `shown` */
    size_t count;
    bool overflowed;
    struct entry shown[MOST_SHOWN];
};

struct summary {
    struct section sections[TOPIC_END];
};

struct summary *summary_new(void)
{
    return xcalloc(1, sizeof(struct summary));
}

void summary_free(struct summary *summary)
{
    for (size_t topic = 0; summary && topic < TOPIC_END; topic++) {
        for_each_in (entry, summary->sections[topic].shown) {
            free(entry->title);
            free(entry->explanation);
        }
    }
    free(summary);
}

static void add_clipped(struct buf *out, const char *text, size_t longest)
{
    size_t len = strlen(text);
    if (len <= longest) {
        text_escape(out, text, len);
        return;
    }
    text_escape(out, text, longest / 2);
    buf_add_text(out, "[...]");
    text_escape(out, text + len - longest / 2, longest / 2);
}

static void add_line(struct buf *out, const char *indent, const char *label, const char *text,
                     size_t longest)
{
    if (!*text)
        return;
    buf_printf(out, "%s%s: ", indent, label);
    add_clipped(out, text, longest);
    buf_add_char(out, '\n');
}

void summary_explain(const json_t *event, const char *indent, struct buf *out)
{
    const char *detail = event_text(event, "detail");
    autofree char *why =
        xasprintf("%s%s%s", event_text(event, "reason"), *detail ? ": " : "", detail);
    add_line(out, indent, "why", why, LONGEST_TEXT);
    add_line(out, indent, "rule", event_text(json_object_get(event, "rule"), "text"), LONGEST_TEXT);
    add_line(out, indent, "hint", event_text(event, "hint"), LONGEST_FIX);
    add_line(out, indent, "allow with", event_text(event, "fix"), LONGEST_FIX);
}

/* Programs try these writes unasked and do without them. Listing them would push out the refusal
 * that matters. */
static bool is_routine(const json_t *event)
{
    static const char *const parts[] = {
        "/__pycache__",
        "/_tmp_", /* pnpm looks for a place for its store */
        "/var/cache/fontconfig",
        "/usr/lib/chromium/extensions",
    };
    autofree char *ungranted = phrase_expand(UNGRANTED_REASON);
    autofree char *hidden = phrase_expand(HIDDEN_REASON);
    if (ends_with(event_text(event, "target"), "/nscd/socket"))
        return true;
    if (!streq_any(event_text(event, "reason"), ungranted, hidden))
        return false;
    for_each_in (part, parts) {
        if (strstr(event_text(event, "target"), *part))
            return true;
    }
    return false;
}

static enum topic topic_of(const json_t *event)
{
    const char *outcome = event_text(event, "outcome");
    const char *kind = event_text(event, "kind");
    if (streq(outcome, "report"))
        return TOPIC_LATER;
    /* The launcher says at once that a limit ended the command. */
    if (streq(outcome, "fail"))
        return streq(kind, "limit") ? TOPIC_END : TOPIC_FAILED;
    if (!streq_any(outcome, "deny", "ask") || is_routine(event))
        return TOPIC_END;
    if (streq(kind, "namespace"))
        return TOPIC_NAMESPACES;
    if (json_is_true(json_object_get(event, "stale")))
        return TOPIC_STALE;
    return streq_any(kind, "write", "read") ? TOPIC_FILES : TOPIC_NETWORK;
}

bool summary_shows(const json_t *event)
{
    return topic_of(event) != TOPIC_END;
}

/* Of the fields that make an event distinct. */
static uint64_t identity(const json_t *event)
{
    static const char *const fields[] = {"kind", "target", "reason", "detail"};
    uint64_t digest = 0;
    for_each_in (field, fields)
        digest = text_digest(digest, event_text(event, *field));
    return digest;
}

static struct entry entry_for(const json_t *event)
{
    struct buf title = {0};
    add_clipped(&title, event_text(event, "kind"), LONGEST_TEXT);
    buf_add_char(&title, ' ');
    add_clipped(&title, event_text(event, "target"), LONGEST_TEXT);
    struct buf explanation = {0};
    summary_explain(event, "    ", &explanation);
    return (struct entry){buf_take(&title), buf_take(&explanation), 1};
}

void summary_add(struct summary *summary, const json_t *event)
{
    enum topic topic = topic_of(event);
    if (topic == TOPIC_END)
        return;
    struct section *section = &summary->sections[topic];
    uint64_t hash = identity(event);
    for (size_t i = 0; i < section->count; i++) {
        if (section->seen[i] != hash)
            continue;
        if (i < MOST_SHOWN)
            section->shown[i].times++;
        return;
    }
    if (section->count == MOST_COUNTED) {
        section->overflowed = true;
        return;
    }
    if (section->count < MOST_SHOWN)
        section->shown[section->count] = entry_for(event);
    section->seen[section->count++] = hash;
}

static void write_section(const struct section *section, enum topic topic, struct buf *out)
{
    buf_printf(out, "bawn: %s:\n", headings[topic]);
    size_t shown = section->count < MOST_SHOWN ? section->count : MOST_SHOWN;
    for (size_t i = 0; i < shown; i++) {
        const struct entry *entry = &section->shown[i];
        buf_printf(out, "  %s", entry->title);
        if (entry->times > 1 && topic != TOPIC_LATER && topic != TOPIC_STALE)
            buf_printf(out, " (%llu times)", (unsigned long long)entry->times);
        buf_add_char(out, '\n');
        /* Neighbours with one explanation share it. */
        if (i + 1 == shown || !streq(entry->explanation, entry[1].explanation))
            buf_add_text(out, entry->explanation);
    }
    if (section->count > shown)
        buf_printf(out, "  and %s%zu more; --events FILE records all of them\n",
                   section->overflowed ? "over " : "", section->count - shown);
}

void summary_write(const struct summary *summary, struct buf *out)
{
    for (enum topic topic = 0; topic < TOPIC_END; topic++) {
        if (summary->sections[topic].count > 0)
            write_section(&summary->sections[topic], topic, out);
    }
}
