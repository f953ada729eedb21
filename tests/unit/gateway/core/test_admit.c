/* Admission and the outbox, with the test in the launcher's place. */
#include "gateway/core/admit.h"
#include "gateway/core/ask.h"
#include "gateway/core/limit.h"
#include "gateway/core/outbox.h"
#include "gateway/core/sock.h"
#include "lib/base/text.h"
#include "lib/protocol/event.h"
#include "lib/protocol/policy_codec.h"
#include "unit/lib/policy/fixture.h"
#include "unit/unit.h"

struct rig {
    struct gateway gateway;
    int control[2];
    struct conn *conn;
    unsigned admitted, refused;
};

static void set_rules(struct rig *rig, const char *denied)
{
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ASK, "true");
    add_rule(&policy, KEY_DENY_HOST, denied);
    autobuf struct buf sent = {0};
    policy_write(&sent, &policy, FOR_GATEWAY);
    struct cursor bytes = cursor_over(sent.data, sent.len);
    struct error err;
    rules_release(rig->gateway.rules);
    assert_int_equal(rules_load(&bytes, &rig->gateway.rules, &err), 0);
}

static int set_up(void **state)
{
    struct rig *rig = *state = xcalloc(1, sizeof *rig);
    rig->gateway = (struct gateway){.base = event_base_new(), .most_connections = 1};
    assert_int_equal(clearenv(), 0);
    set_rules(rig, "b.example");
    assert_int_equal(msg_pair(rig->control), 0);
    sock_adopt(rig->control[0]);
    sock_adopt(rig->control[1]);
    outbox_open(&rig->gateway, rig->control[0]);
    rig->conn = conn_new(&rig->gateway, -1);
    rig->conn->host = (struct host){.text = "a.example"};
    rig->conn->port = 443;
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    conn_close(rig->conn);
    close_fd(&rig->control[1]);
    outbox_close(&rig->gateway);
    close_fd(&rig->control[0]);
    rules_release(rig->gateway.rules);
    event_base_free(rig->gateway.base);
    free(rig);
    return 0;
}

static void turn(struct rig *rig)
{
    assert_in_range(event_base_loop(rig->gateway.base, EVLOOP_NONBLOCK), 0, 1);
}

static json_t *next_message(struct rig *rig, enum msg_type type)
{
    automsg struct msg msg = {0};
    turn(rig);
    assert_int_equal(msg_receive(rig->control[1], &msg), 1);
    assert_int_equal(msg.type, type);
    return msg_json(&msg);
}

static void on_admitted(void *arg, const struct refusal *refusal)
{
    struct rig *rig = arg;
    ++*(refusal ? &rig->refused : &rig->admitted);
}

static json_int_t ask(struct rig *rig)
{
    admit(rig->conn, on_admitted, rig);
    autojson json_t *question = next_message(rig, MSG_ASK);
    assert_string_equal(event_text(question, "host"), "a.example");
    assert_int_equal(json_integer_value(json_object_get(question, "port")), 443);
    return json_integer_value(json_object_get(question, "id"));
}

static void answer(struct rig *rig, json_int_t id, bool allow)
{
    autojson json_t *value = json_pack("{s:I, s:b}", "id", id, "allow", allow);
    ask_answer(&rig->gateway, value);
    turn(rig);
}

static void a_connection_waits_for_its_own_answer(void **state)
{
    struct rig *rig = *state;
    json_int_t id = ask(rig);
    answer(rig, id + 1, true);
    assert_int_equal(rig->admitted + rig->refused, 0);
    answer(rig, id, true);
    assert_true(rig->admitted == 1 && rig->conn->approved);
    answer(rig, ask(rig), false);
    assert_true(rig->refused == 1 && !rig->conn->approved);
    autojson json_t *event = next_message(rig, MSG_EVENT);
    assert_string_equal(event_text(event, "outcome"), "deny");
}

static void a_deny_that_arrives_meanwhile_beats_a_yes(void **state)
{
    struct rig *rig = *state;
    json_int_t id = ask(rig);
    set_rules(rig, "a.example");
    answer(rig, id, true);
    assert_true(rig->refused == 1 && rig->admitted == 0);
}

static void one_question_too_many_is_a_no(void **state)
{
    struct rig *rig = *state;
    for (size_t i = 0; i < MOST_ASKS; i++)
        (void)ask(rig);
    admit(rig->conn, on_admitted, rig);
    turn(rig);
    assert_int_equal(rig->refused, 1);
    for (json_int_t id = 1; id <= MOST_ASKS; id++)
        answer(rig, id, true);
    assert_int_equal(rig->admitted, MOST_ASKS);
}

static void a_stalled_launcher_loses_events_and_is_told(void **state)
{
    enum {
        SENT = 6000,
    };
    struct rig *rig = *state;
    autofree char *target = xasprintf("%01000d", 0);
    for (size_t i = 0; i < SENT; i++)
        outbox_event(&rig->gateway, event_failure("connect", target, "it failed"));
    uint64_t lost = rig->gateway.counters.events_lost;
    assert_in_range(lost, 1, SENT / 2);
    for (size_t i = 0; i < SENT - lost; i++)
        json_decref(next_message(rig, MSG_EVENT));
    autojson json_t *last = next_message(rig, MSG_EVENT);
    autofree char *count = xasprintf("%d events", (int)lost);
    assert_true(starts_with(event_text(last, "reason"), count));
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_connection_waits_for_its_own_answer),
        RIGGED(a_deny_that_arrives_meanwhile_beats_a_yes),
        RIGGED(one_question_too_many_is_a_no),
        RIGGED(a_stalled_launcher_loses_events_and_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
