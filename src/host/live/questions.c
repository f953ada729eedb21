#include "host/live/questions.h"

#include "host/live/desktop.h"
#include "host/live/remember.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/event.h"

enum {
    MOST_WAITING = 256,
    ALERT_EVERY_MS = 5000,
    /* A person must be able to read all of what they approve. */
    LONGEST_REQUEST = 4096,
};

static json_int_t number_of(const json_t *message, const char *field)
{
    return json_integer_value(json_object_get(message, field));
}

static bool is_once_only(const json_t *question)
{
    return json_is_true(json_object_get(question, "once"));
}

static void settle(struct questions *questions, size_t index, const char *answer, bool allow)
{
    struct question settled = questions->waiting[index];
    memmove(&questions->waiting[index], &questions->waiting[index + 1],
            (--questions->count - index) * sizeof settled);
    questions->timer.deadline = questions->count > 0 ? questions->waiting[0].deadline : 0;
    json_int_t id = number_of(settled.message, "id");
    if (!json_object_get(settled.message, "open"))
        sandbox_answer(questions->sandbox, id, allow);
    autojson json_t *message =
        json_pack("{ss sI ss}", "type", "settled", "id", id, "answer", answer);
    channel_send(questions->control, message);
    json_decref(settled.message);
    free(settled.subject);
}

static void expire(void *owner, short happened)
{
    (void)happened;
    struct questions *questions = owner;
    for (; questions->count > 0 && questions->waiting[0].deadline <= now_ms();
         questions->unanswered++)
        settle(questions, 0, "timeout", false);
}

void questions_open(struct questions *questions, struct sandbox *sandbox, struct channel *control,
                    uint64_t timeout_ms)
{
    *questions = (struct questions){sandbox, control, timeout_ms ? timeout_ms : LONGEST_ASK_MS,
                                    .timer = {-1, 0, 0, expire, questions}};
    loop_add(sandbox->loop, &questions->timer);
}

/* The host is parsed again because it may go into a settings file. */
static char *describe(const json_t *asked)
{
    const char *name = event_text(asked, "host");
    const char *request = event_text(asked, "request");
    struct host host;
    if (host_parse(name, strlen(name), &host, &(struct error){0}) < 0 ||
        strlen(request) > LONGEST_REQUEST)
        return NULL;
    autofree char *target = host_format(&host, (uint16_t)number_of(asked, "port"));
    return xasprintf("%s%s%s", target, *request ? " " : "", request);
}

bool questions_add(struct questions *questions, const json_t *asked)
{
    autofree char *subject = describe(asked);
    if (subject && !is_once_only(asked) && strv_contains(&questions->approved, subject)) {
        sandbox_answer(questions->sandbox, number_of(asked, "id"), true);
        return true;
    }
    if (!subject || questions->count == MOST_WAITING)
        return false;
    json_t *message = json_pack("{ss}", "type", "question");
    (void)json_object_update_new(message, json_deep_copy(asked));
    struct question added = {message, steal(subject), now_ms() + (int64_t)questions->timeout_ms};
    (void)array_add(questions->waiting, questions->count, added);
    questions->timer.deadline = questions->waiting[0].deadline;
    channel_send(questions->control, message);
    if (!questions->control->writing &&
        (!questions->alerted_at || now_ms() - questions->alerted_at >= ALERT_EVERY_MS)) {
        questions->alerted_at = now_ms();
        desktop_alert(questions->sandbox->policy, event_text(message, "host"));
    }
    return true;
}

static int keep_for_good(const struct questions *questions, const struct question *question,
                         struct error *err)
{
    if (json_object_get(question->message, "request"))
        error_set(err, 0, "\"always\" is for hosts, and this question is about a request");
    else if (policy_is_on(questions->sandbox->policy, KEY_LOCK_DOMAINS))
        error_set(err, 0, "only the managed settings can allow a host for good");
    else if (remember_host(question->subject, err) == 0)
        return 0;
    return fail_with_fix(err, "answer once, run or no");
}

int questions_answer(struct questions *questions, const json_t *message, struct error *err)
{
    const char *answer = event_text(message, "answer");
    bool lasts = streq_any(answer, "run", "always");
    if (!lasts && !streq_any(answer, "once", "no"))
        return fail(err, "an answer is once, run, always or no");
    size_t at = 0;
    while (at < questions->count &&
           number_of(questions->waiting[at].message, "id") != number_of(message, "id"))
        at++;
    if (at == questions->count)
        return fail(err, "that question is not waiting for an answer");
    const char *link = event_text(questions->waiting[at].message, "open");
    if (lasts && is_once_only(questions->waiting[at].message)) {
        error_set(err, 0,
                  *link ? "a link is opened once"
                        : "the rule's \"yesLasts\" lets a yes last for one request only");
        return fail_with_fix(err, "answer once or no");
    }
    if (streq(answer, "always") && keep_for_good(questions, &questions->waiting[at], err) < 0)
        return -1;
    if (*link && streq(answer, "once") && desktop_open(questions->sandbox->policy, link, err) < 0)
        return -1;
    autofree char *subject = xstrdup(questions->waiting[at].subject);
    if (lasts)
        strv_add(&questions->approved, subject);
    bool allow = !streq(answer, "no");
    settle(questions, at, answer, allow);
    for (size_t i = questions->count; !streq(answer, "once") && i-- > 0;) {
        if (streq(questions->waiting[i].subject, subject))
            settle(questions, i, answer, allow);
    }
    return 0;
}

void questions_close(struct questions *questions, struct buf *summary)
{
    if (!questions->sandbox)
        return;
    for (; questions->count > 0; questions->unanswered++)
        settle(questions, 0, "timeout", false);
    if (questions->unanswered > 0 && !policy_is_on(questions->sandbox->policy, KEY_QUIET))
        buf_printf(summary,
                   "bawn: %zu question%s got no answer; to be asked, keep `bawn approve` running "
                   "in another terminal\n",
                   questions->unanswered, questions->unanswered == 1 ? "" : "s");
    loop_remove(questions->sandbox->loop, &questions->timer);
    free(questions->waiting);
    strv_free(&questions->approved);
    *questions = (struct questions){0};
}
