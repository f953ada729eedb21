#include "lib/base/strv.h"

#include "lib/base/mem.h"

#include <string.h>

void strv_add(struct strv *list, const char *text)
{
    strv_add_owned(list, xstrdup(text));
}

void strv_add_owned(struct strv *list, char *text)
{
    list->items = array_grow(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strv_printf(struct strv *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    strv_add_owned(list, xvasprintf(format, args));
    va_end(args);
}

void strv_extend(struct strv *list, char *const *texts)
{
    for (; texts && *texts; texts++)
        strv_add(list, *texts);
}

void strv_remove(struct strv *list, size_t index)
{
    free(list->items[index]);
    memmove(&list->items[index], &list->items[index + 1],
            (list->count - index) * sizeof *list->items);
    list->count--;
}

bool strv_contains(const struct strv *list, const char *text)
{
    for_each_string (item, list) {
        if (strcmp(*item, text) == 0)
            return true;
    }
    return false;
}

static int compare(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void strv_sort_unique(struct strv *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (strcmp(list->items[i], list->items[kept - 1]) == 0)
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    list->items[kept] = NULL;
}

void strv_split(struct strv *list, const char *text, const char *separators)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t len = strcspn(text, separators);
        strv_add_owned(list, xstrndup(text, len));
        text += len;
    }
}

void strv_free(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strv){0};
}
