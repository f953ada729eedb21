#include "sandbox/read_index.h"

#include "base/mem.h"
#include "policy/verdict.h"

#include <string.h>

static const enum key indexed[] = {KEY_DENY_READ, KEY_ALLOW_READ, KEY_ALLOW_WRITE};

struct read_index {
    const struct policy *policy;
    const struct rule **rules; /* the globs, then the others by path */
    size_t count;
    size_t glob_count;
};

static int compare_rules(const void *left_item, const void *right_item)
{
    const struct rule *left = *(const struct rule *const *)left_item;
    const struct rule *right = *(const struct rule *const *)right_item;
    return left->glob != right->glob ? right->glob - left->glob : strcmp(left->real, right->real);
}

struct read_index *read_index_new(const struct policy *policy)
{
    struct read_index *index = xcalloc(1, sizeof *index);
    index->policy = policy;
    for (size_t i = 0; i < ARRAY_LEN(indexed); i++) {
        for_each_rule (rule, policy, indexed[i]) {
            index->rules = array_grow(index->rules, index->count, sizeof(const struct rule *));
            index->rules[index->count++] = rule;
            index->glob_count += rule->glob;
        }
    }
    if (index->count > 1)
        qsort(index->rules, index->count, sizeof(const struct rule *), compare_rules);
    return index;
}

/* The copy borrows what the rule owns. */
static void add_copy(struct policy *narrow, const struct rule *rule)
{
    struct rule_list *list = &narrow->lists[rule->key];
    list->rules = array_grow(list->rules, list->count, sizeof *rule);
    list->rules[list->count++] = *rule;
}

/* Adds the plain rules whose path is the first `len` bytes of `path`. */
static void add_rules_at(const struct read_index *index, const char *path, size_t len,
                         struct policy *narrow)
{
    size_t first = index->glob_count;
    for (size_t end = index->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (strncmp(index->rules[middle]->real, path, len) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < index->count; i++) {
        const struct rule *rule = index->rules[i];
        if (strncmp(rule->real, path, len) != 0 || rule->real[len] != '\0')
            break;
        add_copy(narrow, rule);
    }
}

/* The verdict is taken from a policy without the plain rules that cannot cover the path. */
bool read_index_hides(const struct read_index *index, const char *path)
{
    struct policy narrow = *index->policy;
    for (size_t i = 0; i < ARRAY_LEN(indexed); i++)
        narrow.lists[indexed[i]] = (struct rule_list){0};
    for (size_t i = 0; i < index->glob_count; i++)
        add_copy(&narrow, index->rules[i]);
    for (size_t len = 1; path[len - 1] != '\0'; len++) {
        if (len == 1 || path[len] == '/' || path[len] == '\0')
            add_rules_at(index, path, len, &narrow);
    }
    bool hidden = verdict_read(&narrow, path).outcome == OUTCOME_DENY;
    for (size_t i = 0; i < ARRAY_LEN(indexed); i++)
        free(narrow.lists[indexed[i]].rules);
    return hidden;
}

void read_index_free(struct read_index *index)
{
    free(index->rules);
    free(index);
}
