#include "tools/findings/findings.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <stdarg.h>

struct finding *findings_add(struct findings *list, const char *id, enum status status,
                             const char *fix, const char *format, ...)
{
    char text[8192];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct finding item = {id, status, xstrdup(text), .fix = fix && *fix ? xstrdup(fix) : NULL};
    return array_add(list->items, list->count, item);
}

size_t findings_count(const struct findings *list, enum status status)
{
    size_t count = 0;
    for_each_finding (item, list)
        count += item->status == status;
    return count;
}

static json_t *optional(const char *text)
{
    return text ? json_from_text(text) : NULL;
}

json_t *findings_to_json(const struct findings *list, bool ok)
{
    json_t *array = json_array();
    for_each_finding (item, list) {
        json_array_append_new(
            array, json_pack("{ss ss so ss* so* so* so*}", "id", item->id, "status",
                             status_name(item->status), "text", optional(item->text), "reason",
                             item->reason, "fix", optional(item->fix), "file", optional(item->file),
                             "line", item->line ? json_integer(item->line) : NULL));
    }
    return json_pack("{sb so}", "ok", ok, "results", array);
}

void findings_free(struct findings *list)
{
    for_each_finding (item, list) {
        free(item->text);
        free(item->fix);
        free(item->file);
    }
    free(list->items);
    *list = (struct findings){0};
}

const char *status_name(enum status status)
{
    static const char *const names[] = {"ok", "note", "skipped", "warning", "problem"};
    return names[status];
}
