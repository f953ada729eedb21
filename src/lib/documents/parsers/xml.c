#include "lib/base/mem.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/documents/parsers/parsers.h"

#include <expat.h>

struct copy {
    XML_Parser parser;
    struct value_filter *filter;
    struct buf out;
    struct buf text;  /* since the last tag */
    struct strv open; /* the elements around it */
    /* Maven names a header in one element and gives its value in the next. */
    struct buf last_name;
    size_t skipped_from; /* the depth of an element that is being left out, or 0 */
};

static void add_escaped(struct buf *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            buf_printf(out, "&#%d;", *text);
        else
            buf_add_char(out, *text);
    }
}

static const char *open_name(const struct copy *copy, size_t above)
{
    return copy->open.count > above ? copy->open.items[copy->open.count - 1 - above] : "";
}

static void flush_text(struct copy *copy)
{
    const char *text = buf_text(&copy->text);
    const char *name = open_name(copy, 0);
    if (!text[strspn(text, " \t\r\n")]) {
        buf_add_text(&copy->out, copy->skipped_from ? "" : text);
    } else if (!copy->skipped_from) {
        bool named_before = streq(name, "value") && copy->last_name.len > 0;
        autofree char *kept = copy->filter->keep(copy->filter, open_name(copy, 1),
                                                 named_before ? copy->last_name.data : name, text);
        add_escaped(&copy->out, kept ? kept : "", "&<>");
        buf_truncate(&copy->last_name, 0);
        buf_add_text(&copy->last_name, streq(name, "name") ? text : "");
    }
    buf_truncate(&copy->text, 0);
}

/* NuGet writes a setting as <add key="NAME" value="VALUE"/>. */
static const char *setting_name(const char **attributes, const char *attribute)
{
    for (; streq(attribute, "value") && *attributes; attributes += 2) {
        if (streq(*attributes, "key") || streq(*attributes, "name"))
            return attributes[1];
    }
    return streq(attribute, "key") ? "name" : attribute;
}

static void start_element(void *owner, const char *name, const char **attributes)
{
    struct copy *copy = owner;
    flush_text(copy);
    strv_add(&copy->open, name);
    if (copy->open.count > PARSER_MOST_DEPTH)
        (void)XML_StopParser(copy->parser, XML_FALSE);
    size_t before = copy->out.len;
    buf_printf(&copy->out, "<%s", name);
    for (const char **at = attributes; *at && !copy->skipped_from; at += 2) {
        autofree char *kept = copy->filter->keep(copy->filter, open_name(copy, 1),
                                                 setting_name(attributes, *at), at[1]);
        copy->skipped_from = kept ? 0 : copy->open.count;
        buf_printf(&copy->out, " %s=\"", *at);
        add_escaped(&copy->out, kept ? kept : "", "&<\"\t\n");
        buf_add_char(&copy->out, '"');
    }
    buf_add_char(&copy->out, '>');
    if (copy->skipped_from)
        buf_truncate(&copy->out, before);
}

static void end_element(void *owner, const char *name)
{
    struct copy *copy = owner;
    flush_text(copy);
    if (!copy->skipped_from)
        buf_printf(&copy->out, "</%s>", name);
    else if (copy->skipped_from == copy->open.count)
        copy->skipped_from = 0;
    strv_remove(&copy->open, copy->open.count - 1);
}

static void add_text(void *owner, const char *text, int len)
{
    struct copy *copy = owner;
    buf_add(&copy->text, text, (size_t)len);
}

char *bawn_filter_xml(const char *text, size_t len, struct value_filter *filter)
{
    struct copy copy = {XML_ParserCreate(NULL), .filter = filter};
    if (!copy.parser)
        return NULL;
    XML_SetUserData(copy.parser, &copy);
    XML_SetElementHandler(copy.parser, start_element, end_element);
    XML_SetCharacterDataHandler(copy.parser, add_text);
    bool parsed = XML_Parse(copy.parser, text, (int)len, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(copy.parser);
    char *result = parsed ? xasprintf("%s\n", buf_text(&copy.out)) : NULL;
    buf_free(&copy.out);
    buf_free(&copy.text);
    buf_free(&copy.last_name);
    strv_free(&copy.open);
    return result;
}
