#include "host/plan/read_index.h"

#include "lib/base/mem.h"
#include "lib/policy/verdict.h"

#include <string.h>

static const enum key indexed[] = {KEY_DENY_READ, KEY_ALLOW_READ, KEY_ALLOW_WRITE};

/* A rule covers nothing outside its base. */
struct entry {
    char *base;
    const struct rule *rule;
};

struct read_index {
    const struct policy *policy;
    struct entry *entries; /* by base */
    size_t count;
};

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->base, ((const struct entry *)right)->base);
}

struct read_index *read_index_new(const struct policy *policy)
{
    struct read_index *index = xcalloc(1, sizeof *index);
    index->policy = policy;
    for (size_t i = 0; i < ARRAY_LEN(indexed); i++) {
        for_each_rule (rule, policy, indexed[i]) {
            /* Quoting is left to the matcher, so that the two cannot read it differently. */
            char *base = rule->glob && strchr(rule->real, '\\') ? xstrdup("/") : rule_base(rule);
            array_add(index->entries, index->count, (struct entry){base, rule});
        }
    }
    if (index->count > 1)
        qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
    return index;
}

/* The copy borrows what the rule owns. */
static void add_copy(struct read_rules *narrow, const struct rule *rule)
{
    struct rule_list *list = rule->key == KEY_DENY_READ    ? &narrow->denies
                             : rule->key == KEY_ALLOW_READ ? &narrow->allows
                                                           : &narrow->grants;
    array_add(list->rules, list->count, *rule);
}

/* Adds the rules whose base is the first `len` bytes of `path`. */
static void add_rules_at(const struct read_index *index, const char *path, size_t len,
                         struct read_rules *narrow)
{
    size_t first = 0;
    for (size_t end = index->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (strncmp(index->entries[middle].base, path, len) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < index->count; i++) {
        const struct entry *entry = &index->entries[i];
        if (strncmp(entry->base, path, len) != 0 || entry->base[len] != '\0')
            break;
        add_copy(narrow, entry->rule);
    }
}

bool read_index_hides(const struct read_index *index, const char *path)
{
    struct read_rules narrow = {0};
    for (size_t len = 1; path[len - 1] != '\0'; len++) {
        if (len == 1 || path[len] == '/' || path[len] == '\0')
            add_rules_at(index, path, len, &narrow);
    }
    bool hidden = verdict_read_among(index->policy, &narrow, path).outcome == OUTCOME_DENY;
    free(narrow.denies.rules);
    free(narrow.allows.rules);
    free(narrow.grants.rules);
    return hidden;
}

void read_index_free(struct read_index *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->entries[i].base);
    free(index->entries);
    free(index);
}
