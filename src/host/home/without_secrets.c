#include "host/home/without_secrets.h"

#include "host/home/filter_formats.h"
#include "host/home/filter_script.h"
#include "host/home/filter_value.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"

static document_filter *filter_for(const char *format, const char *text)
{
    struct error unused;
    if (streq(format, "ini") || streq(format, "ssh"))
        return filter_lines;
    if (streq(format, "git"))
        return filter_git_config;
    if (streq(format, "json"))
        return filter_json;
    if (streq(format, "toml") && toml_text_check("", text, &unused) < 0)
        return NULL;
    autofree char *function = xasprintf("bawn_filter_%s", format);
    return (document_filter *)document_parser(function, &unused);
}

int without_secrets(const struct policy *policy, const char *format, const char *text, size_t len,
                    struct buf *out)
{
    autobuf struct buf decoded = {0};
    struct error unused;
    if (len > DOCUMENT_MOST_BYTES)
        return -1;
    /* An XML file names its own encoding. */
    if (streq(format, "xml"))
        buf_add(&decoded, text, len);
    else if (document_decode(text, len, &decoded, &unused) < 0)
        return -1;
    if (strspn(buf_text(&decoded), " \t\r\n") == decoded.len)
        return 0;
    if (streq(format, "script"))
        return filter_script(decoded.data, out);
    document_filter *apply = filter_for(format, decoded.data);
    struct secret_filter filter = secret_filter_new(policy);
    autofree char *kept = apply ? apply(decoded.data, decoded.len, &filter.base) : NULL;
    if (!kept)
        return -1;
    buf_add_text(out, kept);
    return filter.withheld;
}
