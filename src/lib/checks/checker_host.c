/* The checker's functions that only the host's programs use. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/op_check.h"
#include "lib/checks/survey.h"

void checker_check(struct checker *checker, const struct file_op *op,
                   struct explained_verdict *result)
{
    autocheck struct op_check check = op_check_run(checker, op);
    *result = (struct explained_verdict){.verdict = check.worst.verdict,
                                         .path = steal(check.path),
                                         .detail = steal(check.worst.detail)};
    memcpy(result->remedies, check.worst.remedies, sizeof result->remedies);
    if (check.role == GIT_TODO && op->content && result->verdict.outcome == OUTCOME_ALLOW &&
        git_todo_runs_commands(path_name(op->target.path), op->content))
        result->verdict =
            (struct verdict){.outcome = OUTCOME_REPORT, .reason = SAY(TODO_RUNS_COMMANDS)};
}

void explained_verdict_free(struct explained_verdict *result)
{
    free(steal(result->path));
    free(steal(result->detail));
}

void checker_list_untracked(struct checker *checker, struct strv *lines)
{
    hold_lock(&checker->mutex);
    strv_extend(lines, checker->git.untracked.items);
}

void checker_free(struct checker *checker)
{
    if (!checker)
        return;
    /* A draft's thread uses the checker until it gives up the lock. */
    while (atomic_load(&checker->draft_count) > 0)
        (void)usleep(1000);
    checker_lock(checker, true);
    checker_unlock(checker);
    for (size_t i = 0; i < checker->todo_count; i++)
        close_fd(&checker->todo_directories[i]);
    checker_forget_surveys(checker);
    strv_free(&checker->git.untracked);
    strv_free(&checker->undo.rebuildable);
    json_decref(checker->pinned);
    free(checker);
}

void checker_protect_unseen_links(struct policy *policy)
{
    if (!policy->layout.store)
        return;
    struct write_scope scope = {.policy = policy, .only_unseen_links = true};
    autostrv struct strv directories = {0};
    survey_names(&scope, &directories);
    const struct git_targets *git = &policy->git_user_targets;
    const struct strv *lists[] = {&git->hooks, &git->templates, &git->includes};
    for_each_in (list, lists) {
        for_each_string (path, *list) {
            if (**path == '/' && !layout_shows_host(&policy->layout, *path))
                survey_links_at(&scope, *path, SAY(GIT_SETTING_LINK));
        }
    }
    for (const struct restriction *each = scope.near; each; each = each->next) {
        autofree char *reason = phrase_expand(each->cause.reason);
        policy_add(policy, &(struct rule){KEY_PROTECT,
                                          {LAYER_DEFAULT, NULL, reason},
                                          .text = xstrdup(each->exact.real),
                                          .real = xstrdup(each->exact.real)});
    }
    write_scope_free(&scope);
}
