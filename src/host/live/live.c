#include "host/live/live.h"

#include "host/live/channel.h"
#include "host/live/questions.h"
#include "host/live/requests.h"
#include "host/live/run_socket.h"
#include "host/live/update.h"
#include "host/live/widen.h"
#include "host/report/run_log.h"
#include "host/report/say.h"
#include "host/settings/allowed.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/advice.h"

enum {
    PROTOCOL_VERSION = 1,
    MOST_VISITORS = 16,
    LAST_WORDS_MS = 2000,
};

struct live {
    struct live_setup setup;
    struct sandbox *sandbox;
    const struct policy *first;
    struct policy *updated;
    struct questions questions;
    struct channel control;
    bool control_spoke;
    struct watch run_socket;
    struct channel visitors[MOST_VISITORS];
    size_t visits;
    char *command; /* safe to show */
    struct run_log log;
    struct links links;
    struct requests requests;
    struct policy **widened; /* all that `bawn allow` has made */
    size_t widened_count;
};

bool live_asks(const struct policy *policy)
{
    return policy_is_on(policy, KEY_ASK) && !policy_is_on(policy, KEY_STRICT_ALLOWLIST);
}

/* Takes the message. */
static void say(struct channel *channel, json_t *message)
{
    channel_send(channel, message);
    json_decref(message);
}

static json_t *hello(const struct live *live)
{
    const struct policy *policy = live->first;
    return json_pack("{ss si sb so so ss si ss}", "type", "hello", "version", PROTOCOL_VERSION,
                     "asks", live_asks(policy), "command", json_from_text(live->command),
                     "workspace", json_from_text(policy_place(policy)), "run", policy->run.text,
                     "pid", getpid(), "boundary", policy_get(policy, KEY_BOUNDARY)->text);
}

static int apply(struct live *live, const char *document, struct error *err)
{
    autofree struct policy *next = xcalloc(1, sizeof *next);
    if (update_policy(live->setup.request, live->first, document, next, err) < 0)
        return -1;
    int result = sandbox_set_policy(live->sandbox, next, err);
    /* The command must not go on under rules that whoever controls it has withdrawn. A closed
     * socket means that the sandbox or its network is gone already. */
    if (result < 0 && err->code != EPIPE && err->code != ECONNRESET)
        sandbox_give_up(live->sandbox, err);
    policy_destroy(live->updated);
    live->updated = steal(next);
    return result;
}

static int take_update(struct live *live, const json_t *message, json_t *reply, struct error *err)
{
    json_t *network = json_object_get(message, "network");
    size_t known = json_object_get(message, "ref") ? 3 : 2;
    if (!json_is_object(network) || json_object_size(message) != known)
        return fail(err, "an update is {\"type\": \"update\", \"network\": {...}}");
    autojson json_t *settings = json_pack("{sO}", "network", network);
    autofree char *document = json_dumps(settings, JSON_COMPACT);
    if (!document || apply(live, document, err) < 0)
        return -1;
    json_t *ignored = json_array();
    for_each_string (note, &live->updated->notes)
        (void)json_array_append_new(ignored, json_from_text(*note));
    (void)json_object_set_new(reply, "ignored", ignored);
    return 0;
}

static struct policy *with_rule(struct live *live, const struct policy *policy,
                                const struct rule *rule, struct error *err)
{
    return *array_add(live->widened, live->widened_count, widen_policy(policy, rule, err));
}

/* The rule also joins the policy from which a controller's next update starts. */
static int take_allow(struct live *live, const json_t *message, struct error *err)
{
    enum key key = allow_key_of(event_text(message, "what"));
    autorule struct rule rule = {0};
    if (key == KEY_NONE)
        return fail(err, "\"what\" is one of: %s", ALLOW_WORDS);
    if (live->first->as_srt || !sandbox_await_ready(live->sandbox))
        return fail(err, live->first->as_srt ? "srt takes new rules only at its --control-fd"
                                             : "the sandbox did not start");
    if (allow_make_rule(live->setup.request, live->sandbox->policy, key,
                        event_text(message, "value"), &rule, err) < 0)
        return -1;
    struct policy *next = with_rule(live, live->sandbox->policy, &rule, err);
    const struct policy *first = live->updated ? with_rule(live, live->first, &rule, err) : next;
    if (!next || !first || widen_sandbox(live->sandbox, next, &rule, live->setup.argv[0], err) < 0)
        return -1;
    live->first = first;
    return 0;
}

static void take_message(struct channel *channel, const char *line)
{
    struct live *live = channel->owner;
    autojson json_t *message = line ? json_loads(line, JSON_REJECT_DUPLICATES, NULL) : NULL;
    const char *type = event_text(message, "type");
    json_t *reply = json_pack("{ss sO*}", "type", "ok", "ref", json_object_get(message, "ref"));
    struct error err = {0};
    int result = 0;
    if (streq(type, "answer"))
        result = questions_answer(&live->questions, message, &err);
    else if (streq(type, "update") && channel == &live->control)
        result = take_update(live, message, reply, &err);
    else if (streq(type, "allow"))
        result = take_allow(live, message, &err);
    else
        result = fail(&err,
                      "a message is one line of JSON whose \"type\" is answer or update, or allow");
    if (result < 0)
        (void)json_object_update_new(reply, json_pack("{ss so so}", "type", "error", "message",
                                                      json_from_text(err.text), "fix",
                                                      json_from_text(err.fix)));
    if (result < 0 && channel == &live->control && !channel->writing)
        say_notice(err.text);
    say(channel, reply);
}

static void take_settings(struct channel *channel, const char *line)
{
    struct live *live = channel->owner;
    struct error err = {.text = "the line is too long, or holds a NUL"};
    live->control_spoke = true;
    /* Any other object would pass for empty settings, and so lift the deny list. */
    autojson json_t *settings = line ? json_loads(line, 0, NULL) : NULL;
    if (line && !json_object_get(json_object_get(settings, "network"), "allowedDomains"))
        error_set(&err, 0, "it is not JSON with network.allowedDomains");
    else if (line && apply(live, line, &err) == 0)
        return;
    autofree char *text =
        xasprintf("Invalid config on control fd %d: ignored, previous config still in force: %s",
                  channel->watch.fd, err.text);
    say_notice(text);
}

static void settings_ended(struct channel *channel, int code)
{
    struct live *live = channel->owner;
    if (code == 0)
        return;
    struct error err;
    error_set(&err, code, "cannot read control fd %d", channel->watch.fd);
    if (live->control_spoke)
        say_notice(err.text);
    else
        sandbox_give_up(live->sandbox, &err);
}

/* Visits are short, so the oldest makes room. */
static void take_visitor(void *owner, short happened)
{
    (void)happened;
    struct live *live = owner;
    int fd = run_socket_accept(live->run_socket.fd);
    if (fd < 0)
        return;
    struct channel *visitor = &live->visitors[live->visits++ % MOST_VISITORS];
    channel_close(visitor, 0);
    *visitor = (struct channel){.on_line = take_message, .owner = live};
    channel_open(visitor, live->sandbox->loop, fd);
    say(visitor, hello(live));
    for (size_t i = 0; i < live->questions.count; i++)
        channel_send(visitor, live->questions.waiting[i].message);
    say(visitor, json_pack("{ss}", "type", "listed"));
}

/* The rules of the run's own flags and settings that a lock has dropped. */
static json_t *list_ignored(const struct policy *policy)
{
    const struct strv *const lists[] = {&policy->warnings, &policy->notes};
    json_t *ignored = json_array();
    for_each_in (list, lists) {
        for_each_string (note, *list) {
            if (strstr(*note, " is ignored because of "))
                (void)json_array_append_new(ignored, json_from_text(*note));
        }
    }
    return ignored;
}

static void open_control(struct live *live)
{
    bool is_srt = live->setup.request->base == BASE_SRT && !live->setup.label;
    live->control = (struct channel){.on_line = is_srt ? take_settings : take_message,
                                     .on_end = is_srt ? settings_ended : NULL,
                                     .owner = live};
    channel_open(&live->control, live->sandbox->loop, live->setup.control_fd);
    live->control.writing &= !is_srt;
    json_t *greeting = hello(live);
    event_set_text(greeting, "label", live->setup.label);
    (void)json_object_set_new(greeting, "ignored", list_ignored(live->first));
    say(&live->control, greeting);
}

static int start(void *owner, struct sandbox *sandbox, struct error *err)
{
    struct live *live = owner;
    live->sandbox = sandbox;
    live->first = sandbox->policy;
    live->run_socket = (struct watch){run_socket_listen(sandbox->policy->run.text, err), POLLIN, 0,
                                      take_visitor, live};
    if (live->run_socket.fd < 0)
        return -1;
    loop_add(sandbox->loop, &live->run_socket);
    questions_open(&live->questions, sandbox, &live->control, live->setup.ask_timeout_ms);
    live->links = (struct links){sandbox, .questions = &live->questions};
    live->requests.links = &live->links;
    run_log_start(&live->log, sandbox->policy, live->command);
    if (live->setup.control_fd > 0)
        open_control(live);
    return 0;
}

static void take_event(void *owner, const json_t *event)
{
    struct live *live = owner;
    run_log_event(&live->log, event);
    if (!live->control.writing)
        return;
    json_t *shown = json_deep_copy(event);
    event_advise(shown, live->first);
    say(&live->control, json_pack("{ss so}", "type", "event", "event", shown));
}

static bool take_question(void *owner, const json_t *question)
{
    struct live *live = owner;
    return live_asks(live->first) && questions_add(&live->questions, question);
}

static void take_service(void *owner, enum service service, int stream)
{
    struct live *live = owner;
    requests_serve(&live->requests, service, stream);
}

static json_t *exit_message(int status, const struct error *failure)
{
    json_t *error = *failure->text ? json_pack("{so so}", "message", json_from_text(failure->text),
                                               "fix", json_from_text(failure->fix))
                                   : NULL;
    return json_pack("{ss si so*}", "type", "exit", "status", status, "error", error);
}

void live_tell_failure(int control_fd, const struct error *failure)
{
    autojson json_t *message = exit_message(EXIT_BAWN, failure);
    autofree char *text = json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII);
    autofree char *line = xasprintf("%s\n", text);
    (void)send(control_fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void end(void *owner, int exit_status, struct buf *summary)
{
    struct live *live = owner;
    requests_close(&live->requests);
    questions_close(&live->questions, summary);
    run_log_end(&live->log, exit_status);
    for_each_in (visitor, live->visitors)
        channel_close(visitor, 0);
    if (live->run_socket.fd >= 0)
        loop_remove(live->sandbox->loop, &live->run_socket);
    close_fd(&live->run_socket.fd);
    say(&live->control, exit_message(exit_status, live->setup.failure));
    channel_close(&live->control, LAST_WORDS_MS);
}

struct live *live_new(const struct live_setup *setup)
{
    struct live *live = xmalloc(sizeof *live);
    *live = (struct live){
        .setup = *setup, .run_socket.fd = -1, .command = run_log_command(setup->argv)};
    return live;
}

struct observer live_observer(struct live *live)
{
    return (struct observer){start, take_event, take_question, end, live, take_service};
}

void live_free(struct live *live)
{
    if (!live->control.owner && live->setup.control_fd > 0 && live->setup.request->base != BASE_SRT)
        live_tell_failure(live->setup.control_fd, live->setup.failure);
    for (size_t i = 0; i < live->widened_count; i++)
        policy_destroy(live->widened[i]);
    policy_destroy(live->updated);
    free(live->widened);
    free(live->command);
    free(live);
}
