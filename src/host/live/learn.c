#include "host/live/learn.h"

#include "host/live/learned_rules.h"
#include "lib/base/io.h"
#include "lib/base/links.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"

#include <sys/stat.h>

struct learn {
    char *path; /* real, but for its last name */
    struct learned_rules rules;
};

static int refuse_planted_links(const struct policy *policy, const char *directory,
                                struct error *err)
{
    autostrv struct strv links = {0};
    links_on_path(directory, &links);
    for_each_string (link, &links) {
        if (policy_may_have_written(policy, *link))
            return fail(err, "%s is a link that a sandbox could have made", *link);
    }
    return 0;
}

static int refuse_other_content(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot look at it");
    if (!S_ISREG(status.st_mode))
        return fail(err, "it is a link, a directory or a special file");
    autodocument struct document document = {0};
    if (status.st_size > 0 && (document_read(path, DOCUMENT_OPTIONAL, &document, err) < 0 ||
                               !json_object_get(document.root, LEARNED_RULES_MARK)))
        return fail(err, "it exists, and --learn did not write it");
    return 0;
}

/* A job often needs several rounds, each with the last one's file as its settings. */
static int keep_earlier_rules(struct learn *learn, struct error *err)
{
    const struct policy *policy = learn->rules.policy;
    for_each_string (source, &policy->sources) {
        autofree char *real = real_path(*source);
        for (enum key key = KEY_NONE + 1; streq(real, learn->path) && key < KEY_END; key++) {
            for_each_rule (rule, policy, key) {
                if (rule->origin.layer != LAYER_DEFAULT && rule->origin.file &&
                    streq(rule->origin.file, *source) && !learned_rules_keep(&learn->rules, rule))
                    return fail(err, "its %s would be lost", key_place(key));
            }
        }
    }
    return 0;
}

static int prepare(struct learn *learn, const char *file, struct error *err)
{
    const struct policy *policy = learn->rules.policy;
    autofree char *named = path_join(policy->start, file);
    path_clean(named);
    autofree char *parent = path_parent(named);
    autofree char *directory = real_path(parent);
    learn->path = path_join(directory, path_name(named));
    if (refuse_planted_links(policy, parent, err) < 0 || refuse_other_content(learn->path, err) < 0)
        return -1;
    if (access(directory, W_OK | X_OK) < 0)
        return fail_errno(err, "cannot write in %s", directory);
    return keep_earlier_rules(learn, err);
}

struct learn *learn_new(const char *file, struct policy *policy, struct error *err)
{
    struct learn *learn = xmalloc(sizeof *learn);
    *learn = (struct learn){.rules.policy = policy};
    if (prepare(learn, file, err) < 0) {
        error_prefix(err, "--learn %s", file);
        error_set_fix(err, "name a new file, by its real path");
        learn_free(learn);
        return NULL;
    }
    /* Else the command could leave rules of its own there, should the launcher be killed. */
    struct rule rule = {KEY_PROTECT,
                        {LAYER_DEFAULT, NULL, "the file of --learn"},
                        .text = xstrdup(learn->path),
                        .real = xstrdup(learn->path),
                        .absent = access(learn->path, F_OK) < 0};
    policy_add(policy, &rule);
    return learn;
}

static void take_event(void *owner, const json_t *event)
{
    struct learn *learn = owner;
    learned_rules_take_event(&learn->rules, event);
}

static int save(const char *path, const char *text, struct error *err)
{
    autofree char *directory = path_parent(path);
    autofree char *real = real_path(directory);
    if (!streq(real, directory))
        return fail(err, "%s has become a link", directory);
    return replace_file(path, text, strlen(text), 0600, err);
}

static void end(void *owner, int exit_status, struct buf *summary)
{
    (void)exit_status;
    const struct learn *learn = owner;
    size_t count = 0;
    autojson json_t *settings = learned_rules_settings(&learn->rules, &count);
    autofree char *dumped = json_dumps(settings, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    autofree char *text = xasprintf("%s\n", dumped);
    struct error err;
    if (save(learn->path, text, &err) < 0) {
        buf_add_text(summary, "bawn: --learn: ");
        text_escape(summary, err.text, strlen(err.text));
        buf_printf(summary, "; these are the rules:\n%s", text);
        return;
    }
    size_t withheld = json_object_size(learn->rules.withheld);
    if (policy_is_on(learn->rules.policy, KEY_QUIET) && !learn->rules.overflowed)
        return;
    buf_printf(summary, "bawn: wrote %zu rule%s to ", count, count == 1 ? "" : "s");
    text_shell_quote(summary, learn->path);
    if (withheld > 0)
        buf_printf(summary, ", and listed %zu refusal%s without one", withheld,
                   withheld == 1 ? "" : "s");
    if (learn->rules.overflowed)
        buf_add_text(summary, "; there were too many to keep them all");
    buf_add_text(summary, count > 0 ? "; read the file, then pass it to --settings\n" : "\n");
}

struct observer learn_observer(struct learn *learn)
{
    return (struct observer){.on_event = take_event, .on_end = end, .owner = learn};
}

void learn_free(struct learn *learn)
{
    if (!learn)
        return;
    learned_rules_free(&learn->rules);
    free(learn->path);
    free(learn);
}
