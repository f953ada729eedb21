#include "host/secret_files/withholding.h"

#include "host/secret_files/copy.h"
#include "host/secret_files/records.h"
#include "host/secret_files/secret_files.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/config.h"
#include "lib/git/config_copy.h"
#include "lib/protocol/event.h"

#include <fcntl.h>
#include <sys/socket.h>

enum {
    /* A claim is sent just before the write, and lasts until this long after, or the last close. */
    CLAIM_MS = 100,
    GIT_CONFIG_KIND = -1, /* beside those of enum secret_file */
};

static json_int_t kind_by_name(const struct policy *policy, const char *path)
{
    enum secret_file kind = secret_file_kind(path);
    if (secret_scan_is_config(policy, path))
        return GIT_CONFIG_KIND;
    return kind == SECRET_FILE_VARIABLES ? SECRET_FILE_DOTENV : kind;
}

/* A sandbox can make a link, and must not choose a filter that lets more through by its name. So
 * the file's own name comes before the `offered` kind, and if links disagree it is unreadable. */
static void note_kind(struct withholding *withholding, const char *real, json_int_t offered)
{
    const json_t *earlier = json_object_get(withholding->kinds, real);
    json_int_t kind = kind_by_name(withholding->policy, real);
    if (kind == SECRET_FILE_NONE)
        kind = earlier && json_integer_value(earlier) != offered ? SECRET_FILE_WHOLE : offered;
    (void)json_object_set_new_nocheck(withholding->kinds, real, json_integer(kind));
}

/* After note_kind(). `done` is for sandbox_cover(). */
static void cover(struct withholding *withholding, const char *real, int done)
{
    const struct policy *policy = withholding->policy;
    autobuf struct buf copy = {0};
    json_int_t kind = json_integer_value(json_object_get(withholding->kinds, real));
    enum secret_copy made = kind == GIT_CONFIG_KIND
                                ? secret_copy_of_config(policy, real, &copy)
                                : secret_copy_make(policy, (enum secret_file)kind, real, &copy);
    const json_t *before = json_object_get(withholding->covered, real);
    /* Whoever waits must not get ahead of the same copy on its way in. */
    if (before && (made == SECRET_COPY_NONE || (done < 0 && json_is_string(before) &&
                                                streq(json_string_value(before), copy.data))))
        return;
    (void)json_object_set_new_nocheck(withholding->covered, real,
                                      made == SECRET_COPY_NONE ? json_null()
                                                               : json_string_nocheck(copy.data));
    /* The plan has hidden what a rule names. */
    if (made != SECRET_COPY_NONE || verdict_read(policy, real).outcome == OUTCOME_ALLOW)
        sandbox_cover(withholding->sandbox, real, made == SECRET_COPY_NONE ? NULL : &copy, done);
}

static bool is_claimed(const struct withholding *withholding, const char *path)
{
    autofree char *above = xstrdup(path);
    for (; *above; *strrchr(above, '/') = '\0') {
        if (json_object_get(withholding->claims, above))
            return true;
    }
    return false;
}

static void end_run_for(struct withholding *withholding, const char *path)
{
    /* A claim from a container comes through its engine. */
    sandbox_listen(withholding->sandbox, CLAIM_MS);
    if (is_claimed(withholding, path))
        return;
    struct error err;
    error_set(&err, 0,
              "%s was created outside and holds secrets, and a container cannot withhold "
              "it once it runs, so the run was ended",
              path);
    error_set_fix(&err, "start the command again");
    sandbox_give_up(withholding->sandbox, &err);
}

static void take_files(void *owner, const struct strv *paths)
{
    struct withholding *withholding = owner;
    const struct policy *policy = withholding->sandbox->policy; /* after any `bawn allow` */
    bool fixed = withholding->boundary->fixed_mounts;
    autostrv struct strv fresh = {0};
    autostrv struct strv withheld = {0};
    sandbox_listen(withholding->sandbox, 0);
    for_each_string (path, paths) {
        autofree char *real = real_path(*path);
        if (json_object_get(withholding->covered, real)) {
            if (!fixed && secret_files_governs(policy, real))
                cover(withholding, real, -1);
        } else if (!is_claimed(withholding, *path) && secret_files_governs(policy, real)) {
            strv_add(&fresh, *path);
        }
    }
    secret_files_choose(policy, &fresh, &withheld);
    sandbox_listen(withholding->sandbox, 0);
    for (size_t i = withheld.count; i-- > 0;) {
        autofree char *real = real_path(withheld.items[i]);
        /* A sandbox can make a link to any file, and must not have it copied in. */
        if (!secret_files_are_sought_at(policy, real) ||
            is_claimed(withholding, withheld.items[i]) || is_claimed(withholding, real)) {
            strv_remove(&withheld, i);
        } else if (fixed) {
            end_run_for(withholding, withheld.items[i]);
            strv_remove(&withheld, i);
        } else {
            note_kind(withholding, real, kind_by_name(policy, withheld.items[i]));
            cover(withholding, real, -1);
        }
    }
    if (withheld.count > 0)
        (void)!withheld_record_add(policy, &withheld, &(struct error){0});
}

static void adopt_claimed(struct withholding *withholding, bool all)
{
    autostrv struct strv due = {0};
    const char *path = NULL;
    json_t *since = NULL;
    void *next = NULL;
    json_object_foreach_safe (withholding->claims, next, path, since) {
        if (!all && (now_ms() - json_integer_value(since) < CLAIM_MS || is_being_written(path)))
            continue;
        autostrv struct strv files = {0};
        if (secret_scan_enters(withholding->policy, path))
            secret_scan_run(
                &(struct secret_scan){withholding->policy, path, &files, .configs = &files});
        strv_add(&files, path);
        for_each_string (file, &files) {
            if (!json_object_get(withholding->covered, *file))
                strv_add(&due, *file);
        }
        (void)json_object_del(withholding->claims, path);
    }
    secret_files_adopt(withholding->policy, &due);
    withholding->claims_due.deadline =
        json_object_size(withholding->claims) > 0 ? now_ms() + CLAIM_MS : 0;
}

static void claims_due(void *owner, short happened)
{
    (void)happened;
    struct withholding *withholding = owner;
    sandbox_listen(withholding->sandbox, 0);
    adopt_claimed(withholding, false);
}

/* In place and with one write, because a new file would show inside until it was covered. git's
 * lock keeps other editors out. Returns an errno or 0. */
static int edit_config(const char *path, const struct buf *edited)
{
    autobuf struct buf real = {0};
    autobuf struct buf merged = {0};
    autoclose int fd = open_real_file(path, O_RDWR);
    for (int64_t end = now_ms() + 10 * (int64_t)CLAIM_MS;
         fd < 0 && errno == EAGAIN && now_ms() < end;) {
        (void)usleep(200); /* until init has given up its delegation */
        fd = open_real_file(path, O_RDWR);
    }
    if (fd < 0 || read_all(fd, GIT_CONFIG_MOST_BYTES, &real) < 0)
        return errno;
    if (!config_copy_merge(&real, edited, &merged))
        return EACCES;
    size_t len = merged.len;
    while (merged.len < real.len)
        buf_add_char(&merged, '\n');
    if (merged.len > real.len && (errno = posix_fallocate(fd, 0, (off_t)merged.len)) != 0)
        return errno;
    return lseek(fd, 0, SEEK_SET) < 0 || write_all(fd, merged.data, merged.len) < 0 ||
                   ftruncate(fd, (off_t)len) < 0
               ? errno
               : 0;
}

static void take_edit(struct withholding *withholding, const struct msg *msg)
{
    const char *path = buf_text(&msg->body);
    size_t skip = strlen(path) + 1;
    if (msg->fd_count != 1 || skip > msg->body.len ||
        !secret_file_is_git_config(withholding->policy, path) ||
        !json_text(withholding->covered, path))
        return;
    const struct buf edited = {.data = msg->body.data + skip, .len = msg->body.len - skip};
    int code = withholding->staged ? EACCES : edit_config(path, &edited);
    if (code == EACCES) {
        struct verdict verdict = verdict_deny(
            NULL,
            withholding->staged
                ? "a stage cannot hold an edit of a config whose credentials are withheld"
                : "the edit would change or remove a credential that is withheld",
            KEY_ALLOW_READ);
        autojson json_t *event = event_verdict("write", path, &verdict);
        withholding->sandbox->on_event(withholding->sandbox->owner, event);
    }
    if (send(msg->fds[0], &code, sizeof code, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 && code == 0)
        cover(withholding, path, msg->fds[0]);
}

void withholding_take(struct withholding *withholding, const struct msg *msg)
{
    const char *path = buf_text(&msg->body);
    if (!withholding->covered)
        return;
    if (msg->type == MSG_EDIT) {
        take_edit(withholding, msg);
    } else if (msg->type == MSG_REFRESH) {
        if (msg->fd_count == 1 && json_text(withholding->covered, path) &&
            secret_files_governs(withholding->sandbox->policy, path))
            cover(withholding, path, msg->fds[0]);
    } else if (!withholding->staged && secret_files_are_sought_at(withholding->policy, path)) {
        (void)json_object_set_new_nocheck(withholding->claims, path, json_integer(now_ms()));
        if (withholding->claims_due.deadline == 0)
            withholding->claims_due.deadline = now_ms() + CLAIM_MS;
    }
}

void withholding_start(struct withholding *withholding)
{
    const struct policy *policy = withholding->policy;
    if (policy->as_srt || !policy->workspace)
        return;
    withholding->covered = json_object();
    withholding->kinds = json_object();
    withholding->claims = json_object();
    for_each_rule (rule, policy, KEY_DENY_READ) {
        /* A link may lead anywhere, so what it leads to outside stays unreadable. */
        if (secret_files_is_rule(rule) && secret_files_are_sought_at(policy, rule->real) &&
            secret_files_governs(policy, rule->real))
            note_kind(withholding, rule->real, kind_by_name(policy, rule->text));
    }
    for_each_string (config, &policy->git_configs) {
        autofree char *real = real_path(*config);
        if (secret_files_governs(policy, real))
            note_kind(withholding, real, GIT_CONFIG_KIND);
    }
    json_t *kinds = withholding->kinds;
    for (void *at = json_object_iter(kinds); at; at = json_object_iter_next(kinds, at))
        cover(withholding, json_object_iter_key(at), -1);
    withholding->claims_due = (struct watch){-1, 0, 0, claims_due, withholding};
    loop_add(withholding->sandbox->loop, &withholding->claims_due);
    withholding->watch = (struct secret_watch){.policy = policy,
                                               .loop = withholding->sandbox->loop,
                                               .on_files = take_files,
                                               .owner = withholding};
    secret_watch_start(&withholding->watch);
}

json_t *withholding_explain_read(const struct withholding *withholding, const char *path)
{
    const char *copy = json_text(withholding->covered, path);
    copy = copy ? secret_file_note(copy) : NULL;
    if (!copy || !starts_with(copy, WITHHELD_MARK))
        return NULL;
    const char *what = copy + strlen(WITHHELD_MARK);
    autofree char *reason =
        xasprintf("the command read a copy without %.*s", (int)strcspn(what, ";"), what);
    struct verdict verdict = verdict_deny(NULL, reason, KEY_ALLOW_READ);
    return event_verdict("read", path, &verdict);
}

void withholding_finish(struct withholding *withholding)
{
    if (!withholding->covered)
        return;
    adopt_claimed(withholding, true);
    secret_watch_stop(&withholding->watch);
    loop_remove(withholding->sandbox->loop, &withholding->claims_due);
    json_decref(steal(withholding->covered));
    json_decref(steal(withholding->kinds));
    json_decref(steal(withholding->claims));
}
