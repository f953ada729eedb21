#include "host/settings/loader.h"

#include "lib/base/mem.h"
#include "lib/documents/document.h"
#include "lib/policy/glob.h"

const char *loader_keep(struct loader *loader, char *text)
{
    strv_add_owned(&loader->strings, text);
    return text;
}

struct document *loader_document(struct loader *loader)
{
    return *array_add(loader->documents, loader->document_count,
                      xcalloc(1, sizeof(struct document)));
}

struct rule *add_default_path(struct loader *loader, enum key key, const char *name,
                              const char *path)
{
    struct rule rule = {.key = key, .origin = {LAYER_DEFAULT, NULL, name}, .text = xstrdup(path)};
    rule.real = resolve_path(&loader->resolver, path, &rule.absent);
    return policy_add(loader->policy, &rule);
}

void hide_for_good(struct loader *loader, const char *name, const char *path)
{
    add_default_path(loader, KEY_DENY_READ, name, path)->detail = json_pack("{sb}", "final", true);
}

struct rule *add_default(struct policy *policy, enum key key, const char *name, const char *text)
{
    struct rule rule = {.key = key, .origin = {LAYER_DEFAULT, NULL, name}, .text = xstrdup(text)};
    rule.glob = key_type(key) == TYPE_NAME && glob_has_wildcard(text);
    return policy_add(policy, &rule);
}

void add_note(struct strv *list, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (list->count == MOST_NOTES)
        strv_add(list, "and more");
    else if (list->count < MOST_NOTES && !strv_contains(list, text))
        strv_add(list, text);
}

int loader_end(struct loader *loader, int result)
{
    resolver_free(&loader->resolver);
    free(loader->git_directory);
    free(loader->git_common);
    strv_free(&loader->tool_managed);
    strv_free(&loader->strings);
    for (size_t i = 0; i < loader->document_count; i++) {
        document_free(loader->documents[i]);
        free(loader->documents[i]);
    }
    free(loader->documents);
    if (result < 0)
        policy_free(loader->policy);
    return result;
}
