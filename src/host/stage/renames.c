/* Finds the directories that a stage has moved, from the files that moved with them. */
#include "host/stage/pairs.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    /* A directory has moved if at least one in so many of its files has. */
    FILES_PER_VOTE = 4,
};

#define NOWHERE SIZE_MAX

/* For one change. */
struct node {
    size_t parent;
    size_t files_before; /* the real files among the changes before it */
    size_t favourite;    /* the target that leads the vote, by `lead` */
    size_t lead;
    size_t partner; /* for the two tops of a rename */
    bool is_source;
    bool taken;
};

static struct node *make_nodes(const struct changes *changes)
{
    struct node *nodes = xcalloc(changes->count + 1, sizeof *nodes);
    size_t open = NOWHERE;
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        while (open != NOWHERE && changes->items[open].end <= i)
            open = nodes[open].parent;
        nodes[i].parent = open;
        nodes[i].partner = NOWHERE;
        nodes[i + 1].files_before =
            nodes[i].files_before + (change->real.mode && !S_ISDIR(change->real.mode));
        open = i;
    }
    return nodes;
}

static bool may_have_moved(const struct change *source, const struct change *target)
{
    return S_ISDIR(source->real.mode) && source->hides_below && S_ISDIR(target->staged.mode) &&
           (!S_ISDIR(target->real.mode) || target->hides_below) && source != target;
}

/* A file votes for each pair of directories above it, as long as the names on the way are the
 * same. The count is Boyer and Moore's, which finds a majority with one counter. */
static void vote(const struct changes *changes, struct node *nodes, size_t source, size_t target)
{
    while (streq(path_name(changes->items[source].path), path_name(changes->items[target].path))) {
        source = nodes[source].parent;
        target = nodes[target].parent;
        if (source == NOWHERE || target == NOWHERE ||
            !may_have_moved(&changes->items[source], &changes->items[target]))
            return;
        struct node *node = &nodes[source];
        if (node->lead == 0)
            node->favourite = target;
        node->lead = node->favourite == target ? node->lead + 1 : node->lead - 1;
    }
}

void renames_find(const struct changes *changes, const struct pairs *files, struct pairs *found)
{
    found->count = 0;
    if (files->count == 0)
        return;
    autofree struct node *nodes = make_nodes(changes);
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].same_time)
            vote(changes, nodes, files->items[i].source, files->items[i].target);
    for (size_t i = 0; i < changes->count;) {
        size_t end = changes->items[i].end;
        size_t total = nodes[end].files_before - nodes[i].files_before;
        if (nodes[i].lead == 0 || nodes[i].lead * FILES_PER_VOTE < total) {
            i++;
            continue;
        }
        (void)array_add(found->items, found->count, (struct pair){i, .target = nodes[i].favourite});
        i = end;
    }
}

static bool is_free(const struct changes *changes, const struct node *nodes, size_t top)
{
    for (size_t i = top; i < changes->items[top].end; i++)
        if (nodes[i].taken)
            return false;
    return true;
}

/* Renames are made after the directories around them, and in any order among themselves. */
static bool can_rename(const struct changes *changes, const struct node *nodes,
                       const struct pair *pair)
{
    const struct change *source = &changes->items[pair->source];
    const struct change *target = &changes->items[pair->target];
    for (size_t i = nodes[pair->source].parent; i != NOWHERE; i = nodes[i].parent)
        if (changes->items[i].staged.mode && !S_ISDIR(changes->items[i].staged.mode))
            return false;
    return source->tree == target->tree && !target->real.mode &&
           !path_within(target->path, source->path) && is_free(changes, nodes, pair->source) &&
           is_free(changes, nodes, pair->target);
}

/* Adds a copy of a change to the restated list, and takes `path` for it. Returns its index. */
static size_t append(struct changes *new, const struct change *model, char *path)
{
    struct change *change = array_add(new->items, new->count, *model);
    change->path = path;
    change->relative = path + (model->relative - model->path);
    return new->count - 1;
}

static enum change_kind kind_after_move(const struct change *source, const struct change *target)
{
    uint64_t real = source->real.mode;
    if (!target->staged.mode) {
        /* The layer holds the FIFO or the socket too, though it counts as no file. */
        bool special = !mode_has_content(real) && !S_ISDIR(real);
        return special && target->in_layer ? CHANGE_NONE : CHANGE_DELETE;
    }
    bool same = plain_mode(real) == plain_mode(target->staged.mode) &&
                (S_ISDIR(real) || pair_holds_the_same(source, target));
    return same ? CHANGE_NONE : CHANGE_MODIFY;
}

/* The next real file at or after `index` in a directory, or its end. */
static size_t next_real(const struct change *old, size_t index, size_t end)
{
    while (index < end && !old[index].real.mode)
        index = old[index].end;
    return index;
}

/* Adds the change at `path` and those beneath it. Either index may be NOWHERE. */
static void merge(const struct change *old, struct changes *new, size_t from, size_t to, char *path)
{
    size_t index = append(new, &old[to == NOWHERE ? from : to], path);
    struct change *change = &new->items[index];
    if (to == NOWHERE) {
        change->staged = (struct identity){0};
        change->in_layer = false;
    }
    if (from != NOWHERE) {
        change->real = old[from].real;
        change->real_path = xstrdup(old[from].path);
        change->original = (struct original){.identity = change->real};
        change->hides_below = true;
        change->conflict = false;
        change->kind = change->error ? CHANGE_MODIFY : kind_after_move(&old[from], change);
    }
    size_t from_end = from == NOWHERE ? 0 : old[from].end;
    size_t to_end = to == NOWHERE ? 0 : old[to].end;
    from = next_real(old, from + 1, from_end);
    for (to++; from < from_end || to < to_end;) {
        int order = from >= from_end ? 1
                    : to >= to_end   ? -1
                                     : strcmp(path_name(old[from].path), path_name(old[to].path));
        merge(old, new, order <= 0 ? from : NOWHERE, order >= 0 ? to : NOWHERE,
              path_join(path, path_name(old[order <= 0 ? from : to].path)));
        from = order <= 0 ? next_real(old, old[from].end, from_end) : from;
        to = order >= 0 ? old[to].end : to;
    }
    new->items[index].end = new->count;
}

/* Adds what the command made at the source after it had moved the directory away. */
static void vacate(const struct change *old, struct changes *new, size_t from)
{
    size_t index = append(new, &old[from], xstrdup(old[from].path));
    struct change *change = &new->items[index];
    change->real = (struct identity){0};
    change->original = (struct original){0};
    change->kind = change->staged.mode ? CHANGE_ADD : CHANGE_DELETE;
    change->conflict = change->in_repository = false;
    for (size_t i = from + 1; i < old[from].end; i = old[i].end)
        if (old[i].staged.mode)
            vacate(old, new, i);
    new->items[index].end = new->count;
}

static void restate(const struct change *old, struct changes *new, const struct node *nodes,
                    size_t at)
{
    if (nodes[at].partner == NOWHERE) {
        size_t index = append(new, &old[at], xstrdup(old[at].path));
        for (size_t i = at + 1; i < old[at].end; i = old[i].end)
            restate(old, new, nodes, i);
        new->items[index].end = new->count;
        return;
    }
    size_t top = new->count;
    if (nodes[at].is_source) {
        vacate(old, new, at);
    } else {
        merge(old, new, nodes[at].partner, at, xstrdup(old[at].path));
        new->items[top].kind = CHANGE_MODIFY;
        /* A conflict here is that the user has removed a directory of the target's name. */
        new->items[top].conflict = old[at].conflict;
    }
    new->items[top].renamed = true;
}

/* What the user has changed in the source stays in view, so that the move is refused for it. */
static bool is_undisputed(const struct changes *changes, size_t top)
{
    for (size_t i = top; i < changes->items[top].end; i++)
        if (changes->items[i].conflict || changes->items[i].error)
            return false;
    return true;
}

static void take(const struct changes *changes, struct node *nodes, size_t top, size_t partner)
{
    nodes[top].partner = partner;
    for (size_t i = top; i < changes->items[top].end; i++)
        nodes[i].taken = true;
}

void renames_restate(struct changes *changes, const struct pairs *found)
{
    autofree struct node *nodes = make_nodes(changes);
    for (const struct pair *pair = found->items; pair < found->items + found->count; pair++) {
        if (!can_rename(changes, nodes, pair) || !is_undisputed(changes, pair->source))
            continue;
        take(changes, nodes, pair->source, pair->target);
        take(changes, nodes, pair->target, pair->source);
        nodes[pair->source].is_source = true;
    }
    struct changes new = {.trees = steal(changes->trees), .tree_count = changes->tree_count};
    for (size_t i = 0; i < changes->count; i = changes->items[i].end)
        restate(changes->items, &new, nodes, i);
    changes->tree_count = 0;
    changes_free(changes);
    *changes = new;
}
