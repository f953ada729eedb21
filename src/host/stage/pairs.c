#include "host/stage/pairs.h"

#include "host/stage/repository.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <string.h>

/* The best evidence comes first. */
enum evidence {
    BY_CONTENT_AND_TIME,
    BY_EARLIER_TIME, /* the user has changed the source since, so its content says nothing */
    BY_CONTENT,
    EVIDENCE_END,
};

struct candidate {
    const struct change *change;
    uint64_t key[4]; /* what must be equal: the type, the size, the time and the digest */
};

enum {
    KEY_DIGEST = 3,
};

/* The sources or the targets. */
struct side {
    bool is_source;
    struct candidate *items;
    size_t count;
    bool *paired; /* for each change */
};

bool pair_holds_the_same(const struct change *source, const struct change *target)
{
    return (source->real.mode & S_IFMT) == (target->staged.mode & S_IFMT) &&
           source->real.size == target->staged.size &&
           same_content(source->tree->real, change_real_relative(source), target->tree->upper,
                        target->relative, source->real.mode) > 0;
}

/* git makes and drops these all the time, and none is the only copy of the user's work. */
static bool is_gits_own(const struct change *change)
{
    const char *name = change->path + change->git_len + 1;
    return change->in_repository &&
           (change->by_git || path_within(name, "objects") || git_file_is_state(name));
}

static const struct identity *file_to_match(const struct change *change, bool is_source,
                                            enum evidence evidence)
{
    if (change->kind == CHANGE_NONE || change->error || is_gits_own(change))
        return NULL;
    if (!is_source)
        return &change->staged;
    if (evidence == BY_EARLIER_TIME)
        return change->conflict ? &change->original.identity : NULL;
    bool telling = change->kind == CHANGE_DELETE && change->real.size > 0;
    return evidence == BY_CONTENT_AND_TIME || telling ? &change->real : NULL;
}

static int by_key(const void *left_item, const void *right_item)
{
    const struct candidate *left = left_item;
    const struct candidate *right = right_item;
    for (size_t i = 0; i < ARRAY_LEN(left->key); i++)
        if (left->key[i] != right->key[i])
            return left->key[i] < right->key[i] ? -1 : 1;
    return 0;
}

/* Equal files are ordered by their paths read backwards, so that those of one name meet. */
static int by_key_and_name(const void *left, const void *right)
{
    int order = by_key(left, right);
    if (order != 0)
        return order;
    const char *left_path = ((const struct candidate *)left)->change->path;
    const char *right_path = ((const struct candidate *)right)->change->path;
    size_t left_len = strlen(left_path);
    size_t right_len = strlen(right_path);
    while (order == 0 && left_len > 0 && right_len > 0)
        order = left_path[--left_len] - right_path[--right_len];
    return order;
}

static void gather(const struct changes *changes, enum evidence evidence, struct side *side)
{
    side->count = 0;
    for_each_change (change, changes) {
        const struct identity *file = file_to_match(change, side->is_source, evidence);
        if (file && mode_has_content(file->mode) && !side->paired[change - changes->items])
            side->items[side->count++] = (struct candidate){
                change,
                {file->mode & S_IFMT, file->size, evidence == BY_CONTENT ? 0 : file->modified}};
    }
    qsort(side->items, side->count, sizeof *side->items, by_key_and_name);
}

/* So that no file is read unless the other side has one of its size. */
static void drop_unmatched(struct side *side, const struct side *other)
{
    size_t kept = 0;
    for (size_t i = 0; i < side->count; i++)
        if (bsearch(&side->items[i], other->items, other->count, sizeof *other->items, by_key))
            side->items[kept++] = side->items[i];
    side->count = kept;
}

static void add_digests(struct side *side)
{
    for (struct candidate *item = side->items; item < side->items + side->count; item++) {
        const struct change *change = item->change;
        item->key[KEY_DIGEST] =
            side->is_source
                ? digest_file(change->tree->real, change_real_relative(change), &change->real)
                : digest_file(change->tree->upper, change->relative, &change->staged);
    }
    qsort(side->items, side->count, sizeof *side->items, by_key_and_name);
}

static void match(const struct changes *changes, enum evidence evidence, struct side *sources,
                  struct side *targets, struct pairs *pairs)
{
    for (size_t from = 0, to = 0; from < sources->count && to < targets->count;) {
        const struct change *source = sources->items[from].change;
        const struct change *target = targets->items[to].change;
        int order = by_key(&sources->items[from], &targets->items[to]);
        from += order <= 0;
        to += order >= 0;
        /* A digest can be made to collide. */
        if (order != 0 || source == target ||
            (evidence != BY_EARLIER_TIME && !pair_holds_the_same(source, target)))
            continue;
        struct pair pair = {
            .source = (size_t)(source - changes->items),
            .target = (size_t)(target - changes->items),
            .same_time = evidence != BY_CONTENT,
            .intact = evidence == BY_CONTENT_AND_TIME && source->real.mode == target->staged.mode,
        };
        sources->paired[pair.source] = targets->paired[pair.target] = true;
        (void)array_add(pairs->items, pairs->count, pair);
    }
}

void pairs_find(const struct changes *changes, struct pairs *pairs)
{
    pairs->count = 0;
    size_t room = changes->count + 1;
    autofree struct candidate *candidates = xcalloc(2 * room, sizeof *candidates);
    autofree bool *paired = xcalloc(2 * room, sizeof *paired);
    struct side sources = {true, candidates, 0, paired};
    struct side targets = {false, candidates + room, 0, paired + room};
    for (enum evidence evidence = 0; evidence < EVIDENCE_END; evidence++) {
        gather(changes, evidence, &sources);
        if (sources.count == 0)
            continue;
        gather(changes, evidence, &targets);
        drop_unmatched(&sources, &targets);
        drop_unmatched(&targets, &sources);
        if (evidence != BY_EARLIER_TIME) {
            add_digests(&sources);
            add_digests(&targets);
        }
        match(changes, evidence, &sources, &targets, pairs);
    }
}
