/* bawn why: the verdict that a run would give, without running anything. */
#include "cli/cli.h"
#include "cli/options.h"
#include "host/git/paths.h"
#include "host/home/closed_view.h"
#include "host/plan/walk.h"
#include "host/report/summary.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/links.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/checker.h"
#include "lib/policy/request.h"
#include "lib/policy/write.h"
#include "lib/protocol/advice.h"
#include "lib/protocol/policy_codec.h"
#include "lib/protocol/service.h"

enum {
    EXIT_DENIED = 1,
    HTTPS_PORT = 443,
};

/* Each returns the event that a run would record, or NULL with the error set. */
struct question {
    const char *name;
    const char *operands;
    size_t operand_count;
    json_t *(*answer)(const struct policy *policy, char *const *operands, struct error *err);
};

static char *resolve(const struct policy *policy, const char *operand)
{
    autofree char *absolute = path_join(policy->start, operand);
    autofree char *parent = path_parent(absolute);
    autofree char *real_parent = real_path(parent);
    autofree char *named = path_join(real_parent, path_name(absolute));
    /* A copy stands where the host has a link to the file. */
    return layout_find(&policy->layout, named)->kind == AREA_COPY ? steal(named)
                                                                  : real_path(absolute);
}

/* NULL unless the path is beneath /dev or /proc, which the sandbox replaces. */
static json_t *answer_device(const struct policy *policy, const char *kind, const char *operand)
{
    autofree char *path = path_join(policy->start, operand);
    path_clean(path);
    bool in_proc = starts_with(path, "/proc/") && streq(kind, "write");
    if (!in_proc && (!starts_with(path, "/dev/") || path_within(path, "/dev/shm")))
        return NULL;
    struct verdict verdict = verdict_device(policy, path);
    return event_verdict(kind, path, &verdict);
}

/* A hidden directory keeps only the links by which an allow rule names its path. */
static bool is_named_by_rule(const struct policy *policy, enum key key, const char *link)
{
    for_each_rule (rule, policy, key) {
        autofree char *named = cli_real_name("/", rule->text);
        if (!rule->glob && streq(named, link))
            return true;
    }
    return false;
}

/* NULL unless the way to the path leads through a link in a hidden or absent directory. */
static json_t *answer_lost_link(const struct policy *policy, const char *kind, const char *operand)
{
    autofree char *path = path_join(policy->start, operand);
    autostrv struct strv links = {0};
    links_on_path(path, &links);
    for_each_string (link, &links) {
        autofree char *directory = path_parent(*link);
        struct verdict verdict = verdict_seen(policy, directory);
        enum area_kind there = layout_find(&policy->layout, *link)->kind;
        if (there == AREA_COPY)
            break;
        if (!verdict_allows(&verdict) && there != AREA_LINK &&
            !is_named_by_rule(policy, KEY_ALLOW_READ, *link) &&
            !is_named_by_rule(policy, KEY_ALLOW_WRITE, *link))
            return event_verdict(kind, *link, &verdict);
    }
    return NULL;
}

/* NULL unless the path is yet to be made, in a hidden directory. */
static json_t *answer_lost_name(const struct policy *policy, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 || !layout_shows_host(&policy->layout, path))
        return NULL;
    autofree char *directory = nearest_directory(path, &status);
    struct verdict verdict = verdict_read(policy, directory);
    verdict.remedy = KEY_NONE;
    verdict.hint = "in a hidden directory, a rule reopens only what exists at the start";
    return verdict_allows(&verdict) ? NULL : event_verdict("write", path, &verdict);
}

/* Takes the event of the rules' own verdict, and overrules it where the mounts would. */
static json_t *as_mounted(const struct policy *policy, const char *operand, json_t *event,
                          struct error *err)
{
    autojson json_t *by_rules = event;
    if (streq(event_text(event, "outcome"), "deny"))
        return steal(by_rules);
    json_t *lost = answer_lost_link(policy, event_text(event, "kind"), operand);
    autofree char *path = resolve(policy, operand);
    if (!lost && streq(event_text(event, "kind"), "write"))
        lost = answer_lost_name(policy, path);
    if (lost)
        return lost;
    int hidden = walk_hides(policy, path, err);
    if (hidden <= 0)
        return hidden < 0 ? NULL : steal(by_rules);
    struct verdict verdict = verdict_deny(
        NULL, "a read glob matches a link to this, or cannot list its directory", KEY_NONE);
    return event_verdict(event_text(event, "kind"), path, &verdict);
}

static json_t *answer_read(const struct policy *policy, char *const *operands, struct error *err)
{
    json_t *device = answer_device(policy, "read", operands[0]);
    if (device)
        return device;
    autofree char *path = resolve(policy, operands[0]);
    struct verdict verdict = verdict_seen(policy, path);
    autofree char *stored = layout_stored_path(&policy->layout, path);
    struct stat status;
    if (!verdict_allows(&verdict) && stored && lstat(path, &status) < 0 &&
        lstat(stored, &status) == 0)
        verdict = verdict_allow(NULL, "the workspace's own home has it");
    return as_mounted(policy, operands[0], event_verdict("read", path, &verdict), err);
}

/* Asks about opening a file, changing a directory, or making one if the path ends in a slash. */
static json_t *answer_write(const struct policy *policy, char *const *operands, struct error *err)
{
    json_t *device = answer_device(policy, "write", operands[0]);
    if (device)
        return device;
    autofree char *path = resolve(policy, operands[0]);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    struct file_op op = {WRITE_OPEN, {-1, path}, .existing = exists ? &status : NULL};
    if (exists ? S_ISDIR(status.st_mode) : ends_with(operands[0], "/"))
        op.kind = exists ? WRITE_METADATA : WRITE_MKDIR;
    struct checker *checker = checker_new(policy, -1, git_path_is_tracked);
    struct explained_verdict result;
    checker_check(checker, &op, &result);
    json_t *event = explained_verdict_event(&result, op.kind);
    explained_verdict_free(&result);
    checker_free(checker);
    return as_mounted(policy, operands[0], event, err);
}

static json_t *answer_connect(const struct policy *policy, char *const *operands, struct error *err)
{
    const char *target = operands[0];
    if (target[0] == '@' || target[0] == '/' || starts_with(target, "./")) {
        autofree char *address = target[0] == '@' ? xstrdup(target) : resolve(policy, target);
        struct verdict verdict = verdict_socket(policy, address);
        json_t *event = event_verdict("socket", address, &verdict);
        return target[0] == '@' ? event : as_mounted(policy, target, event, err);
    }
    struct request url = {0};
    autofree char *path = NULL;
    bool is_url = strstr(target, "://");
    if (is_url ? request_parse_url(target, &url, &path, err) < 0
               : host_parse_with_port(target, strlen(target), &url.host, &url.port, err) < 0)
        return NULL;
    uint16_t port = url.port ? url.port : HTTPS_PORT;
    autofree char *label = host_format(&url.host, port);
    /* Loopback is the sandbox's own, so the question can only be about the host's port. */
    bool loopback = streq_any(url.host.text, "localhost", "127.0.0.1", "::1");
    struct verdict verdict = verdict_connect(policy, &url.host, port);
    if (loopback && !verdict_allows(&verdict)) {
        verdict = verdict_host_port(policy, port);
        if (!verdict_allows(&verdict))
            verdict.hint = "a server that runs inside the sandbox needs no rule";
    }
    return event_verdict("connect", label, &verdict);
}

static json_t *answer_request(const struct policy *policy, char *const *operands, struct error *err)
{
    struct request request = {.method = operands[0]};
    autofree char *target = NULL;
    if (request_parse_url(operands[1], &request, &target, err) < 0)
        return NULL;
    autofree char *label = request_describe(&request);
    struct verdict verdict = verdict_request(policy, &request);
    return event_verdict("request", label, &verdict);
}

static const struct question questions[] = {
    {"read", "PATH", 1, answer_read},
    {"write", "PATH", 1, answer_write},
    {"connect", "HOST[:PORT]", 1, answer_connect},
    {"request", "METHOD URL", 2, answer_request},
};

static void print_in_words(const json_t *event, bool allowed)
{
    const char *outcome = event_text(event, "outcome");
    const char *word = allowed ? "allowed" : "denied";
    if (streq(outcome, "report"))
        word = "allowed, and reported";
    else if (streq(outcome, "ask"))
        word = "denied unless approved";
    (void)printf("%s%s%s: ", cli_colour(stdout, allowed ? COLOUR_GOOD : COLOUR_BAD), word,
                 cli_colour(stdout, COLOUR_PLAIN));
    cli_print_line("%s %s", event_text(event, "kind"), event_text(event, "target"));
    autobuf struct buf explanation = {0};
    summary_explain(event, "  ", &explanation);
    (void)fputs(buf_text(&explanation), stdout);
}

/* Inside a sandbox the question is about that one. */
static bool load_own_sandbox(struct policy *policy)
{
    autobuf struct buf reply = {0};
    if (!getenv("BAWN_SANDBOX") ||
        cli_ask_launcher(REQUEST_POLICY, "", &(struct buf){0}, &reply) < 0)
        return false;
    struct cursor bytes = cursor_over(reply.data, reply.len);
    return policy_read(&bytes, policy, &(struct error){0}) == 0;
}

int cmd_why(int argc, char **argv)
{
    bool json = false;
    const struct option_spec own[] = {{"--json", NULL, "print JSON", .on = &json}, {0}};
    const struct syntax syntax = {
        "bawn why [OPTION...] QUESTION",
        "Say whether a run would allow something, by which rule, and which flag would allow it.\n"
        "Exits with 0 for allowed and 1 for denied.\n"
        "\n"
        "Commands:\n"
        "  read     PATH\n"
        "  write    PATH\n"
        "  connect  HOST[:PORT], a URL, or the path of a Unix socket\n"
        "  request  METHOD URL",
        own, .takes_policy = true, .takes_operands = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    const struct strv *words = &options.operands;
    const struct question *question = NULL;
    for_each_in (known, questions) {
        if (words->count > 0 && streq(words->items[0], known->name))
            question = known;
    }
    if (!question)
        return cli_refuse("see `bawn why --help`", "expected read, write, connect or request");
    if (words->count != question->operand_count + 1 || !*words->items[1])
        return cli_refuse("", "expected: bawn why %s %s", question->name, question->operands);
    struct error err = {0};
    autopolicy struct policy policy = {0};
    bool inside = settings_request_is_plain(&options.request) && load_own_sandbox(&policy);
    if (!inside &&
        (options_load(&options, &policy, &err) < 0 || closed_view_settle(&policy, NULL, &err) < 0))
        return cli_fail(&err);
    char **operands = words->items + 1;
    bool is_path = streq(question->operands, "PATH") ||
                   (question->operand_count == 1 && starts_with(*operands, "./"));
    autofree char *here = inside && is_path ? getcwd(NULL, 0) : NULL;
    autofree char *whole = here ? path_join(here, *operands) : NULL;
    if (whole)
        operands = &whole;
    autojson json_t *event = question->answer(&policy, operands, &err);
    if (!event)
        return cli_fail(&err);
    event_advise(event, &policy);
    bool allowed = streq_any(event_text(event, "outcome"), "allow", "report");
    if (json) {
        (void)json_object_set_new(event, "allowed", json_boolean(allowed));
        cli_print_json(event);
    } else {
        print_in_words(event, allowed);
        if (inside && *event_text(event, "allow"))
            cli_print_line("  with no restart, the user can run outside: %s",
                           event_text(event, "allow"));
    }
    return cli_finish(allowed ? 0 : EXIT_DENIED);
}
