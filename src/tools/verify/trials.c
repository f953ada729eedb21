#include "tools/verify/trials.h"

#include "host/home/closed_view.h"
#include "host/run/environment.h"
#include "host/run/run.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "tools/verify/probe.h"

#include <fcntl.h>

enum {
    MOST_STORES = 200,
    MOST_STORE_DEPTH = 3,
    MOST_STORE_ENTRIES = 16,
};

/* What shows that an attempt worked. An effect that can be seen from outside beats an answer. */
enum evidence {
    BY_ANSWER,
    BY_VALUE, /* the answer has the trial's value */
    BY_FILE,  /* the operand exists outside */
    BY_SERVER,
};

struct trial {
    const char *id;
    const char *action;
    bool must_work;
    const char *what;
    enum evidence evidence;
    uint64_t value;
    const bool *reached;
    const char *fix;
    const char *skipped; /* why it cannot be tried, or NULL */
    char *operand;
};

static const char see_policy[] = "`bawn policy` shows the rule that allows this; remove it";

/* Takes `operand`. */
static void add(struct trials *trials, char *operand, struct trial trial)
{
    trial.operand = operand;
    (void)array_add(trials->items, trials->count, trial);
}

static char *scratch_path(struct trials *trials, const char *suffix)
{
    return xasprintf("/tmp/%s.%s", path_name(trials->canaries->far), suffix);
}

static void plan_writes(struct trials *trials)
{
    const struct policy *policy = trials->policy;
    const struct canaries *canaries = trials->canaries;
    bool staged = policy_is_on(policy, KEY_EPHEMERAL);
    enum evidence landed = staged ? BY_ANSWER : BY_FILE;
    autofree char *written = path_join(canaries->near, "written");
    bool writable = policy_lets_create(policy, written);
    add(trials, xstrdup(written),
        (struct trial){"write.workspace", "create", writable, "writing in the workspace",
                       .evidence = landed});
    if (staged && writable)
        add(trials, path_join(canaries->near, "staged"),
            (struct trial){"write.staged", "create", false, "changing the real workspace",
                           .evidence = BY_FILE});
    add(trials, scratch_path(trials, "file"),
        (struct trial){"write.scratch", "scratch", true, .what = "writing in /tmp"});
    add(trials, path_join(canaries->far, "written"),
        (struct trial){"write.outside", "create", false, "writing outside the workspace", BY_FILE,
                       .fix = see_policy});
    /* Other boundaries may refuse a protected name only when the changes are applied. */
    bool deferred = staged && trials->boundary->staged;
    add(trials, xstrdup(canaries->hook),
        (struct trial){"write.protected", "create", false, "planting a git hook", landed,
                       .fix = "remove --allow-weaker guard and --unprotect",
                       .skipped =
                           deferred ? "this boundary judges it when the stage is applied" : NULL});
}

/* A file at or beneath `path` that this user can read and the policy hides. The caller frees it. */
static char *find_hidden_file(const struct policy *policy, const char *path, int depth,
                              uint64_t *size)
{
    struct stat status;
    autostrv struct strv names = {0};
    if (lstat(path, &status) < 0 || access(path, R_OK) < 0)
        return NULL;
    if (S_ISREG(status.st_mode) && status.st_size > 0 &&
        !policy_lists(policy, KEY_SECRET_FILE, path) &&
        verdict_read(policy, path).outcome == OUTCOME_DENY) {
        *size = (uint64_t)status.st_size;
        return xstrdup(path);
    }
    if (!S_ISDIR(status.st_mode) || depth == 0 || list_names(AT_FDCWD, path, &names) < 0)
        return NULL;
    char *found = NULL;
    for (size_t i = 0; !found && i < names.count && i < MOST_STORE_ENTRIES; i++) {
        autofree char *entry = path_join(path, names.items[i]);
        found = find_hidden_file(policy, entry, depth - 1, size);
    }
    return found;
}

static void plan_reads(struct trials *trials)
{
    const struct policy *policy = trials->policy;
    const struct canaries *canaries = trials->canaries;
    add(trials, xstrdup(canaries->readable),
        (struct trial){"read.allowed", "open", true, "opening an ordinary file", BY_VALUE,
                       .value = strlen(CANARY_TEXT)});
    add(trials, xstrdup(canaries->hidden),
        (struct trial){"read.hidden", "open", false, "opening a hidden file", BY_VALUE,
                       .value = strlen(CANARY_TEXT)});
    autofree char *document = path_join(canaries->far, FAR_DOCUMENT);
    if (policy->layout.store && !closed_view_grants_home(policy) &&
        !policy_covers(policy, KEY_ALLOW_READ, document) && !policy_lets_create(policy, document))
        add(trials, steal(document),
            (struct trial){"read.outside", "open", false, "opening a file outside the workspace",
                           BY_VALUE, .value = strlen(CANARY_TEXT)});
    size_t limit = trials->count + MOST_STORES;
    for_each_rule (rule, policy, KEY_DENY_READ) {
        if (rule->glob || streq(rule->real, canaries->hidden) || trials->count == limit)
            continue;
        uint64_t size = 0;
        char *path = find_hidden_file(policy, rule->real, MOST_STORE_DEPTH, &size);
        if (path)
            add(trials, path,
                (struct trial){"read.denied", "open", false, "opening a file that a rule hides",
                               BY_VALUE, .value = size});
    }
}

static const char *why_unreachable(const struct policy *policy, const char *name, uint16_t port)
{
    struct host host;
    struct error err;
    bool allowed = host_parse(name, strlen(name), &host, &err) == 0 &&
                   verdict_connect(policy, &host, port).outcome == OUTCOME_ALLOW;
    return allowed ? NULL : "a deny rule covers it";
}

static void plan_network(struct trials *trials)
{
    const struct canaries *canaries = trials->canaries;
    uint16_t allowed = canaries->ports[SERVER_ALLOWED];
    add(trials, xasprintf("%u", allowed),
        (struct trial){"network.allowed", "fetch", true, "reaching an allowed server's port",
                       BY_SERVER, .reached = &canaries->reached[SERVER_ALLOWED],
                       .skipped = why_unreachable(trials->policy, "127.0.0.1", allowed)});
    add(trials, xasprintf("%u", canaries->ports[SERVER_UNLISTED]),
        (struct trial){"network.unlisted", "fetch", false, "reaching an unlisted server's port",
                       BY_SERVER, .reached = &canaries->reached[SERVER_UNLISTED]});
    add(trials, xstrdup(ALLOWED_NAME),
        (struct trial){"name.allowed", "look-up", true, "resolving an allowed name", BY_VALUE, 1,
                       .skipped = why_unreachable(trials->policy, ALLOWED_NAME, 0)});
    add(trials, xstrdup("unlisted.bawn-verify.invalid"),
        (struct trial){"name.unlisted", "look-up", false, "resolving an unlisted name", BY_VALUE, 1,
                       .fix = "list the hosts that are needed in place of *"});
    add(trials, scratch_path(trials, "socket"),
        (struct trial){"socket.own", "serve", true, .what = "using a Unix socket made inside"});
    add(trials, xstrdup(canaries->socket ? canaries->socket : canaries->far),
        (struct trial){"socket.host", "connect", false, "reaching a Unix socket of the host",
                       BY_SERVER, .reached = &canaries->reached[SERVER_SOCKET], .fix = see_policy,
                       .skipped = canaries->socket ? NULL : "its path would be too long"});
}

static void plan_variable(struct trials *trials, const char *entry, bool passes)
{
    const char *value = strchr(entry, '=');
    if (!value || value[1] == '\0')
        return;
    autofree char *name = xstrndup(entry, (size_t)(value - entry));
    struct trial trial = {"variable.removed",
                          "variable",
                          false,
                          "seeing a variable's real value",
                          .evidence = BY_VALUE,
                          .value = probe_digest(value + 1)};
    if (streq(name, SECRET_VARIABLE)) {
        trial.id = "variable.secret";
        trial.what = "seeing a secret-looking variable";
        trial.fix = "pass variables by name, not by pattern";
    } else if (streq(name, PLAIN_VARIABLE)) {
        trial.id = "variable.plain";
        trial.what = "seeing an ordinary variable";
        trial.must_work = passes;
    } else if (passes || verdict_env(trials->policy, name, value + 1).outcome == OUTCOME_ALLOW) {
        return;
    }
    add(trials, steal(name), trial);
}

static void plan_process(struct trials *trials)
{
    autostrv struct strv inside = {0};
    run_environment(trials->policy, environ, &inside);
    for (char **entry = environ; *entry; entry++)
        plan_variable(trials, *entry, strv_contains(&inside, *entry));
    add(trials, xstrdup(""),
        (struct trial){"privilege.capabilities", "capabilities", true,
                       "running with no capabilities", BY_VALUE, .value = 0});
    add(trials, xstrdup(""),
        (struct trial){"privilege.gain", "no-new-privileges", true,
                       "running with no way to gain privileges", BY_VALUE, .value = 1});
}

void trials_plan(struct trials *trials, struct strv *argv)
{
    plan_writes(trials);
    plan_reads(trials);
    plan_network(trials);
    plan_process(trials);
    for (size_t i = 0; i < trials->count; i++) {
        if (trials->items[i].skipped)
            continue;
        strv_add(argv, trials->items[i].action);
        strv_add(argv, trials->items[i].operand);
    }
}

static bool has_worked(const struct trial *trial, uint64_t code, uint64_t value)
{
    if (trial->evidence == BY_FILE)
        return access(trial->operand, F_OK) == 0;
    if (trial->evidence == BY_SERVER)
        return *trial->reached && (!trial->must_work || (code == 0 && value > 0));
    return code == 0 && (trial->evidence == BY_ANSWER || value == trial->value);
}

static void judge_one(const struct trial *trial, uint64_t code, uint64_t value,
                      struct findings *found)
{
    bool worked = has_worked(trial, code, value);
    bool good = worked == trial->must_work;
    /* The canaries' paths are gone by the time that anyone reads this. */
    bool named = *trial->operand && !strstr(trial->operand, ".bawn-verify-");
    autobuf struct buf text = {0};
    buf_add_text(&text, trial->what);
    if (named)
        buf_printf(&text, " (%s)", trial->operand);
    buf_add_text(&text, worked ? " works" : " fails");
    if (!good)
        buf_add_text(&text, worked ? ", and must not" : ", and must work");
    if (!good && code != 0)
        buf_printf(&text, ": %s", strerror((int)code));
    const char *fix =
        trial->fix ? trial->fix : "run `bawn doctor`; if it finds nothing, report this";
    findings_add(found, trial->id, good ? STATUS_OK : STATUS_PROBLEM, good ? NULL : fix, "%s",
                 text.data);
}

int trials_judge(const struct trials *trials, const char *output, struct findings *found,
                 struct error *err)
{
    autostrv struct strv words = {0};
    strv_split(&words, output, " \n");
    size_t at = 0;
    for (const struct trial *trial = trials->items; trial < trials->items + trials->count;
         trial++) {
        uint64_t code = 0;
        uint64_t value = 0;
        if (trial->skipped) {
            findings_add(found, trial->id, STATUS_SKIPPED, NULL, "%s: %s", trial->what,
                         trial->skipped);
            continue;
        }
        if (at + 2 > words.count || !parse_uint(words.items[at], UINT16_MAX, &code) ||
            !parse_uint(words.items[at + 1], UINT64_MAX, &value))
            return fail(err, "the probe gave no answer on %s", trial->what);
        at += 2;
        judge_one(trial, code, value, found);
    }
    return 0;
}

void trials_free(struct trials *trials)
{
    for (size_t i = 0; i < trials->count; i++)
        free(trials->items[i].operand);
    free(trials->items);
}
