#include "host/stage/ref_plan.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

const char *refs_resolve(const json_t *refs, const char *name)
{
    const char *value = json_text(refs, name);
    if (value && starts_with(value, "ref: "))
        value = json_text(refs, value + strlen("ref: "));
    return value ? value : "";
}

json_t *refs_differing(json_t *refs, const json_t *other)
{
    json_t *differing = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (refs, name, value) {
        if (!json_equal(value, json_object_get(other, name)))
            (void)json_object_set_nocheck(differing, name, value);
    }
    return differing;
}

void refs_add_ids(struct buf *lines, json_t *refs, const char *sign)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (refs, name, value) {
        if (is_object_id(json_string_value(value)))
            buf_printf(lines, "%s%s\n", sign, json_string_value(value));
    }
}

static bool same(const char *left, const char *right)
{
    return streq(left ? left : "", right ? right : "");
}

static bool is_ancestor(const struct ref_plan *plan, const char *older, const char *newer)
{
    return is_object_id(older) && is_object_id(newer) &&
           git_copies_run(plan->copies, SIDE_STAGED, "",
                          TEXTS("merge-base", "--is-ancestor", older, newer), NULL, NULL);
}

static void set(struct ref_plan *plan, const char *name, const char *value)
{
    if (value)
        (void)json_object_set_new_nocheck(plan->result, name, json_string_nocheck(value));
    else
        (void)json_object_del(plan->result, name);
}

/* A name cannot be both a ref and a directory of refs. */
static bool clashes(const struct ref_plan *plan, const char *name)
{
    const char *other = NULL;
    json_t *unused = NULL;
    if (json_object_get(plan->result, name))
        return false;
    json_object_foreach (plan->result, other, unused) {
        if (path_within(name, other) || path_within(other, name))
            return true;
    }
    return false;
}

static bool is_being_rebased(const struct repository *repository, const char *work_tree,
                             const char *name)
{
    autofree char *line = xasprintf("%s\n", name);
    for (const char *const *kind = TEXTS("merge", "apply"); *kind; kind++) {
        autofree char *path =
            xasprintf("%s/%srebase-%s/head-name", repository->relative, work_tree, *kind);
        autobuf struct buf text = {0};
        if (read_content(repository->tree->real, path, S_IFREG, strlen(line), &text) == 0 &&
            streq(buf_text(&text), line))
            return true;
    }
    return false;
}

/* Whether the user has begun to work on the branch in a work tree that the stage does not change.
 */
static bool is_in_use(const struct git_copies *copies, const char *name)
{
    autofree char *pointer = xasprintf("ref: %s", name);
    for_each_string (work_tree, &copies->work_trees) {
        autofree char *head = xasprintf("%sHEAD", *work_tree);
        const char *real = json_text(copies->refs[SIDE_REAL], head);
        if (real && !same(real, json_text(copies->refs[SIDE_STAGED], head)) &&
            !same(real, json_text(copies->refs[SIDE_BASE], head)) && copies->has_base &&
            (streq(real, pointer) || is_being_rebased(copies->repository, *work_tree, name)))
            return true;
    }
    return false;
}

static void divert(struct ref_plan *plan, const char *name, const char *id)
{
    const char *branch = path_below(name, "refs/heads");
    const char *other = path_below(name, "refs");
    autofree char *stem = branch  ? xasprintf("refs/heads/bawn-%s", branch)
                          : other ? xasprintf("refs/bawn-%s", other)
                                  : xstrdup("refs/heads/bawn-detached");
    for (char *slash = NULL;
         clashes(plan, stem) && (slash = strchr(strstr(stem, "/bawn-") + 1, '/'));)
        *slash = '-';
    for (unsigned number = 1;; number++) {
        autofree char *own = number == 1 ? xstrdup(stem) : xasprintf("%s-%u", stem, number);
        const char *taken = json_text(plan->result, own);
        if (taken ? !streq(taken, id) : clashes(plan, own))
            continue;
        set(plan, own, id);
        (void)json_object_set_new_nocheck(plan->diverted, own, json_string_nocheck(name));
        return;
    }
}

static void plan_ref(struct ref_plan *plan, const char *name)
{
    const char *base = json_text(plan->copies->refs[SIDE_BASE], name);
    const char *staged = json_text(plan->copies->refs[SIDE_STAGED], name);
    const char *real = json_text(plan->copies->refs[SIDE_REAL], name);
    if (same(staged, base) || same(staged, real))
        return;
    bool blocked =
        (staged && clashes(plan, name)) || (!plan->force && is_in_use(plan->copies, name));
    if (!blocked &&
        (same(real, base) || plan->force || !real || (staged && streq(name, STASH_REF)) ||
         (is_ancestor(plan, real, staged) && !is_ancestor(plan, real, base))))
        set(plan, name, staged);
    else if (is_object_id(staged) && !starts_with(name, "refs/remotes/") &&
             !is_ancestor(plan, staged, real))
        divert(plan, name, staged);
}

/* Another HEAD would make what the user has committed meanwhile look uncommitted. */
static void plan_head(struct ref_plan *plan, const char *name)
{
    json_t *const *sides = plan->copies->refs;
    const char *staged = json_text(sides[SIDE_STAGED], name);
    const char *commit = refs_resolve(sides[SIDE_STAGED], name);
    const char *users = refs_resolve(sides[SIDE_REAL], name);
    if (same(staged, json_text(sides[SIDE_BASE], name)) ||
        same(staged, json_text(sides[SIDE_REAL], name)))
        return;
    bool stayed = same(json_text(sides[SIDE_REAL], name), json_text(sides[SIDE_BASE], name)) &&
                  streq(users, refs_resolve(sides[SIDE_BASE], name));
    bool arrives = !staged || is_object_id(staged) ||
                   streq(commit, refs_resolve(plan->result, staged + strlen("ref: ")));
    if (arrives &&
        (plan->force || stayed || (!plan->copies->has_base && is_ancestor(plan, users, commit))))
        set(plan, name, staged);
    else if (is_object_id(staged) && !is_ancestor(plan, staged, users))
        divert(plan, name, staged);
}

struct ref_plan ref_plan_make(const struct git_copies *copies, bool force)
{
    struct ref_plan plan = {copies, force, json_copy(copies->refs[SIDE_REAL]),
                            .diverted = json_object()};
    autojson json_t *names = json_copy(copies->refs[SIDE_BASE]);
    (void)json_object_update(names, copies->refs[SIDE_STAGED]);
    const char *name = NULL;
    json_t *unused = NULL;
    /* The base's come first, so a name that the stage has deleted clashes with no new one. */
    json_object_foreach (names, name, unused) {
        if (starts_with(name, "refs/"))
            plan_ref(&plan, name);
    }
    json_object_foreach (names, name, unused) {
        if (!starts_with(name, "refs/"))
            plan_head(&plan, name);
    }
    plan.updates = refs_differing(plan.result, copies->refs[SIDE_REAL]);
    return plan;
}

void ref_plan_free(struct ref_plan *plan)
{
    json_decref(plan->result);
    json_decref(plan->updates);
    json_decref(plan->diverted);
}
