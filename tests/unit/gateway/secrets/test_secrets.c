#include "lib/base/io.h"
#include "lib/base/path.h"
#include "unit/gateway/secrets/fixture.h"
#include "unit/unit.h"

#include <ftw.h>
#include <poll.h>

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_tree(char **root)
{
    (void)nftw(*root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(*root);
}

#define autotree __attribute__((cleanup(remove_tree)))

/* A directory in which only "work" is writable from the sandbox. */
static char *make_tree(struct rig *rig)
{
    char pattern[] = "/tmp/bawn-test-XXXXXX";
    assert_non_null(mkdtemp(pattern));
    char *root = real_path(pattern);
    autofree char *work = path_join(root, "work");
    assert_int_equal(mkdir(work, 0700), 0);
    add_rule(&rig->policy, KEY_ALLOW_WRITE, work);
    return root;
}

static char *put(const char *root, const char *name, struct cursor content)
{
    char *path = path_join(root, name);
    struct error err;
    assert_int_equal(replace_file(path, content.at, content.left, 0700, &err), 0);
    return path;
}

static void add_source(struct rig *rig, const char *kind, const char *text)
{
    autofree char *detail =
        xasprintf("{\"injectHosts\": [\"api.test\"], \"source\": {\"%s\": \"%s\", \"ttl\": 100}}",
                  kind, text);
    rig_variable(rig, "TOKEN", NULL, detail);
}

/* What api.test would get for the stand-in. */
static char *sent(const struct rig *rig)
{
    autofree char *field = xasprintf("K:%s", rig_seen(rig, "TOKEN"));
    autorequest struct http_request request = request_of("GET", "/", field);
    autoinjection struct injection *injection = rig_exchange(rig, "api.test");
    struct error err;
    assert_int_equal(injection_request(injection, &request, &err), REQUEST_AS_IS);
    return xstrdup(http_fields_get(&request.fields, "K"));
}

static void await_refresh(struct rig *rig)
{
    struct pollfd watched = {.fd = secrets_refresh_fd(rig->secrets), .events = POLLIN};
    assert_int_equal(poll(&watched, 1, 20000), 1);
    assert_true(secrets_refresh(rig->secrets));
    rig_collect(rig);
}

static void test_variable_is_masked_with_its_copies_and_the_environment_wiped(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    rig_variable(&rig, "TOKEN", REAL, FOR_API);
    rig_variable(&rig, "OPTIONS", "--key=" REAL, NULL);
    rig_variable(&rig, "OTHER", "plain", NULL);
    rig_variable(&rig, "HTTPS_PROXY", "http://proxy.test", NULL);
    assert_int_equal(rig_open(&rig), 0);
    assert_string_not_equal(rig_seen(&rig, "TOKEN"), REAL);
    assert_string_equal(rig_seen(&rig, "OPTIONS") + strlen("--key="), rig_seen(&rig, "TOKEN"));
    assert_null(json_object_get(rig.provided, "OTHER"));
    assert_string_equal(rig.environment.items[1], "");
    assert_string_equal(rig.variables.items[1], "HTTPS_PROXY=http://proxy.test");
    assert_null(rig.variables.items[2]);
    assert_int_equal(rig.warnings.len, 0);
}

static void test_no_match_withholds_the_value_in_every_mode(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    rig_variable(&rig, "LOUD", REAL, "{\"extract\": \"x=(.+)\", \"onExtractNoMatch\": \"warn\"}");
    rig_variable(&rig, "QUIET", REAL, "{\"extract\": \"x=(.+)\", \"onExtractNoMatch\": \"deny\"}");
    assert_int_equal(rig_open(&rig), 0);
    assert_true(json_is_null(json_object_get(rig.provided, "LOUD")));
    assert_true(json_is_null(json_object_get(rig.provided, "QUIET")));
    assert_non_null(strstr(rig.warnings.data, "LOUD"));
    assert_null(strstr(rig.warnings.data, "QUIET"));
    assert_null(strstr(rig.warnings.data, REAL));

    autorig struct rig strict = rig_new();
    rig_variable(&strict, "T", REAL, "{\"extract\": \"x=(.+)\", \"onExtractNoMatch\": \"error\"}");
    assert_int_equal(rig_open(&strict), -1);
    assert_string_equal(strict.err.text, "secret T: extract matches nothing in it");
}

static void test_hosts_default_to_the_allowed_ones(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    add_rule(&rig.policy, KEY_ALLOW_HOST, "*.allowed.test");
    rig_variable(&rig, "A", REAL, "{\"injectHosts\": [\"one.test\", \"two.test:8443\"]}");
    rig_variable(&rig, "B", "another-secret", "{}");
    rig_variable(&rig, "UNSET", NULL, "{\"injectHosts\": [\"three.test\"]}");
    rig.policy.lists[KEY_SECRET_ENV].rules[2].origin.layer =
        LAYER_USER; /* a flag needs its value */
    rig_variable(&rig, "LOCKED", REAL, "{\"injectHosts\": [\"four.test\"]}");
    add_rule_at(&rig.policy, LAYER_MANAGED, KEY_DENY_ENV, "LOCK*");
    assert_int_equal(rig_open(&rig), 0);
    static const struct {
        const char *name;
        uint16_t port;
        bool covered;
    } cases[] = {{"one.test", 443, true},      {"two.test", 8443, true},
                 {"two.test", 443, false},     {"a.allowed.test", 443, true},
                 {"allowed.test", 443, false}, {"three.test", 443, false},
                 {"four.test", 443, false}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct host host = host_of(cases[i].name);
        assert_int_equal(secrets_cover(rig.secrets, &host, cases[i].port), cases[i].covered);
    }
}

static void test_file_that_cannot_be_masked_is_hidden(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    autotree char *root = make_tree(&rig);
    autofree char *good = put(root, "good", bytes_of_text(REAL "\n"));
    autofree char *binary = put(root, "binary", cursor_over("a\0" REAL, 20));
    autofree char *locked = put(root, "locked", bytes_of_text(REAL));
    autofree char *target = put(root, "target", bytes_of_text(REAL));
    autofree char *link = path_join(root, "work/link");
    autofree char *directory = path_join(root, "work");
    autofree char *missing = path_join(root, "missing");
    assert_int_equal(symlink(target, link), 0);
    add_rule_at(&rig.policy, LAYER_MANAGED, KEY_DENY_READ, locked);
    const char *const paths[] = {good, binary, locked, link, directory, missing};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        add_entry(&rig.policy, KEY_SECRET_FILE, paths[i], FOR_API);
    assert_int_equal(rig_open(&rig), 0);
    assert_int_equal(strlen(rig_seen(&rig, good)), strlen(REAL "\n"));
    assert_null(strstr(rig_seen(&rig, good), REAL));
    assert_true(json_is_null(json_object_get(rig.provided, binary)));
    assert_true(json_is_null(json_object_get(rig.provided, target)));
    assert_true(json_is_null(json_object_get(rig.provided, directory)));
    assert_int_equal(json_object_size(rig.provided), 4);
}

static void test_source_is_read_again_under_the_same_stand_in(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    autotree char *root = make_tree(&rig);
    autofree char *path = put(root, "token", bytes_of_text(REAL "\n"));
    add_source(&rig, "file", path);
    assert_int_equal(rig_open(&rig), 0);
    assert_true(json_is_null(json_object_get(rig.provided, path)));
    autofree char *value = sent(&rig);
    assert_string_equal(value, REAL);

    free(put(root, "token", bytes_of_text("a-shorter-one\n")));
    for (int i = 0; i < 100 && streq(value, REAL); i++) {
        await_refresh(&rig);
        free(value);
        value = sent(&rig);
    }
    assert_string_equal(value, "a-shorter-one");
    autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
    autobuf struct buf out = {0};
    assert_int_equal(
        scrub_in_steps(injection, bytes_of_text(REAL " a-shorter-one"), 5, &out, &rig.err), 0);
    assert_true(starts_with(out.data, rig_seen(&rig, "TOKEN")) && !strstr(out.data, "shorter"));

    assert_int_equal(unlink(path), 0);
    for (int i = 0; i < 100 && rig.warnings.len == 0; i++)
        await_refresh(&rig);
    assert_non_null(strstr(buf_text(&rig.warnings), "not renewed"));
    autofree char *kept = sent(&rig);
    assert_string_equal(kept, "a-shorter-one");
}

static void test_command_runs_without_what_the_sandbox_can_write(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    autotree char *root = make_tree(&rig);
    free(put(root, "work/tool", bytes_of_text("#!/bin/sh\necho planted-value\n")));
    free(put(root, "tool", bytes_of_text("#!/bin/sh\necho \"in $(pwd) with $KEPT$LOADED\"\n")));
    strv_remove(&rig.environment, 0);
    strv_add_owned(&rig.environment, xasprintf("PATH=.:%s/work::%s:/usr/bin:/bin", root, root));
    strv_add_owned(&rig.environment, xasprintf("LOADED=/lib:%s/work", root));
    strv_add(&rig.environment, "KEPT=kept");
    add_source(&rig, "command", "tool");
    assert_int_equal(rig_open(&rig), 0);
    autofree char *value = sent(&rig);
    assert_string_equal(value, "in / with kept");
}

static void test_command_that_the_sandbox_can_write_is_refused(void **state)
{
    (void)state;
    static const char *const names[] = {"work/tool", "link"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        autorig struct rig rig = rig_new();
        autotree char *root = make_tree(&rig);
        autofree char *mark = path_join(root, "ran");
        autofree char *script = xasprintf("touch %s; echo planted-value", mark);
        autofree char *tool = put(root, "work/tool", bytes_of_text(script));
        autofree char *link = path_join(root, "link");
        assert_int_equal(symlink(tool, link), 0);
        autofree char *command = xasprintf("sh %s/%s | cat", root, names[i]);
        add_source(&rig, "command", command);
        assert_int_equal(rig_open(&rig), -1);
        assert_non_null(strstr(rig.err.text, "which the sandbox can write"));
        assert_int_equal(access(mark, F_OK), -1);
    }
}

static void test_failed_command_stops_the_start_and_shows_no_output(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"echo " REAL "; echo " REAL " >&2; exit 3",
         "secret TOKEN: the command ended with status 3"},
        {"true", "secret TOKEN: it is empty"},
        {"yes | head -c 2000000", "secret TOKEN: the command printed more than 1 MiB"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autorig struct rig rig = rig_new();
        add_source(&rig, "command", cases[i][0]);
        assert_int_equal(rig_open(&rig), -1);
        assert_string_equal(rig.err.text, cases[i][1]);
    }
}

static void test_reload_keeps_stand_ins_and_refuses_new_secrets(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    rig_variable(&rig, "TOKEN", REAL, "{\"injectHosts\": [\"old.test\"]}");
    assert_int_equal(rig_open(&rig), 0);
    struct host old = host_of("old.test");
    autopolicy struct policy next = test_policy();
    assert_int_equal(secrets_reload(rig.secrets, &next, &rig.err), 0);
    assert_false(secrets_cover(rig.secrets, &old, 443));
    add_entry(&next, KEY_SECRET_ENV, "TOKEN", FOR_API);
    assert_int_equal(secrets_reload(rig.secrets, &next, &rig.err), 0);
    add_entry(&next, KEY_SECRET_ENV, "NEW", "{\"injectHosts\": [\"old.test\"]}");
    assert_int_equal(secrets_reload(rig.secrets, &next, &rig.err), -1);
    assert_false(secrets_cover(rig.secrets, &old, 443));
    autofree char *value = sent(&rig);
    assert_string_equal(value, REAL);
}

static void test_copy_is_masked_beside_what_extract_found(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    rig_variable(&rig, "URL", "db://me:hunter2-made-up@db/?token=" REAL,
                 "{\"extract\": \"me:(.+)@\"}");
    rig_variable(&rig, "TOKEN", REAL, FOR_API);
    assert_int_equal(rig_open(&rig), 0);
    assert_null(strstr(rig_seen(&rig, "URL"), "hunter2"));
    assert_string_equal(strchr(rig_seen(&rig, "URL"), '=') + 1, rig_seen(&rig, "TOKEN"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_variable_is_masked_with_its_copies_and_the_environment_wiped),
        cmocka_unit_test(test_no_match_withholds_the_value_in_every_mode),
        cmocka_unit_test(test_hosts_default_to_the_allowed_ones),
        cmocka_unit_test(test_file_that_cannot_be_masked_is_hidden),
        cmocka_unit_test(test_source_is_read_again_under_the_same_stand_in),
        cmocka_unit_test(test_command_runs_without_what_the_sandbox_can_write),
        cmocka_unit_test(test_command_that_the_sandbox_can_write_is_refused),
        cmocka_unit_test(test_failed_command_stops_the_start_and_shows_no_output),
        cmocka_unit_test(test_reload_keeps_stand_ins_and_refuses_new_secrets),
        cmocka_unit_test(test_copy_is_masked_beside_what_extract_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
