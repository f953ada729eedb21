#include "gateway/secrets/sign_in_file.h"

#include "gateway/secrets/fetcher.h"
#include "gateway/secrets/jwt.h"
#include "gateway/secrets/mask.h"
#include "lib/base/hash.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

#include <sys/stat.h>
#include <time.h>

enum {
    /* The agents' locks are directories, whose holder touches them every few seconds. */
    LOCK_STALE_SECONDS = 60,
    WRITE_LOCK_WAIT_MS = 2000,
    LOCK_STEP_US = 10000,
};

struct file {
    const json_t *how;
    const char *directory;
    char *path;
    uint64_t answered; /* a hash of the content */
    bool locked;
};

static char *lock_path(const struct file *file, const char *which)
{
    const char *name = json_text(file->how, which);
    return name ? path_join(file->directory, name) : NULL;
}

static bool take_lock(const struct file *file, const char *which)
{
    autofree char *path = lock_path(file, which);
    struct stat status;
    if (path && stat(path, &status) == 0 && time(NULL) - status.st_mtime > LOCK_STALE_SECONDS)
        (void)rmdir(path);
    return !path || mkdir(path, 0700) == 0 || errno != EEXIST;
}

static void release_lock(const struct file *file, const char *which)
{
    autofree char *path = lock_path(file, which);
    if (path)
        (void)rmdir(path);
}

/* An empty object if there is no file, and NULL if it is being written or damaged. */
static json_t *load(const struct file *file, uint64_t *hash)
{
    autobuf struct buf text = {0};
    bool found = read_regular(file->path, MOST_MASKED_BYTES, &text);
    *hash = hash_bytes(HASH_START, text.data, text.len);
    autojson json_t *root = found ? json_loads(buf_text(&text), 0, NULL) : json_object();
    return json_is_object(root) ? steal(root) : NULL;
}

static json_t *words_of(const char *text)
{
    autostrv struct strv words = {0};
    strv_split(&words, text, " ");
    json_t *list = json_array();
    for_each_string (word, &words)
        (void)json_array_append_new(list, json_string(*word));
    return list;
}

static json_t *now_as_text(void)
{
    char text[sizeof "2000-01-01T00:00:00Z"] = "";
    struct tm now;
    if (gmtime_r(&(time_t){time(NULL)}, &now))
        (void)strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &now);
    return json_string(text);
}

/* What the file gets for one of the "members", or NULL if the reply does not say. */
static json_t *value_for(const json_t *member, const json_t *reply)
{
    const char *as = json_text(member, "as");
    const char *name = json_text(member, "from");
    json_t *given = name ? json_object_get(reply, name) : NULL;
    const char *text = json_string_value(given);
    if (streq(as, "constant"))
        return json_string(name);
    if (streq(as, "now"))
        return now_as_text();
    if (streq(as, "deadline"))
        return json_is_number(given)
                   ? json_integer(((json_int_t)time(NULL) + (json_int_t)json_number_value(given)) *
                                  1000)
                   : NULL;
    if (!text || !*text)
        return NULL;
    if (streq(as, "words"))
        return words_of(text);
    if (!streq(as, "claim"))
        return json_incref(given);
    autojson json_t *claims = jwt_claims(bytes_of_text(text));
    json_t *claim = claims;
    for_each_json (step, json_object_get(member, "claim"))
        claim = json_object_get(claim, json_string_value(step));
    return json_incref(claim);
}

/* Takes `value`. */
static void put_at(json_t *root, const char *place, json_t *value)
{
    autostrv struct strv names = {0};
    strv_split(&names, place, ".");
    for (size_t i = 0; i + 1 < names.count; i++) {
        if (!json_is_object(json_object_get(root, names.items[i])))
            (void)json_object_set_new(root, names.items[i], json_object());
        root = json_object_get(root, names.items[i]);
    }
    (void)json_object_set_new(root, names.count ? names.items[names.count - 1] : "", value);
}

/* The server has retired the old tokens, so the new ones are written even without the lock. */
static void store(struct file *file, const json_t *reply, json_t *answer)
{
    bool locked = false;
    for (int64_t end = now_ms() + WRITE_LOCK_WAIT_MS;
         !(locked = take_lock(file, "writeLock")) && now_ms() < end;)
        (void)usleep(LOCK_STEP_US);
    json_t *root = load(file, &file->answered);
    root = root ? root : json_object();
    for_each_json (member, json_object_get(file->how, "members")) {
        json_t *value = value_for(member, reply);
        if (value)
            put_at(root, json_text(member, "at"), value);
    }
    autofree char *text = json_dumps(root, JSON_INDENT(2));
    autofree char *real = real_path(file->path);
    struct error err = {0};
    if (text && replace_file(real, text, strlen(text), 0600, &err) == 0)
        file->answered = hash_bytes(HASH_START, text, strlen(text));
    else
        (void)json_object_set_new(answer, "failure", json_from_text(err.text));
    (void)json_object_set_new(answer, "file", root);
    if (locked)
        release_lock(file, "writeLock");
}

static void unlock(struct file *file)
{
    if (file->locked)
        release_lock(file, "renewLock");
    file->locked = false;
}

static json_t *answer_to(struct file *file, const json_t *request)
{
    const char *action = json_text(request, "do") ? json_text(request, "do") : "";
    if (streq(action, "lock") && (file->locked || !(file->locked = take_lock(file, "renewLock"))))
        return json_pack("{sb}", "busy", true);
    json_t *answer = json_object();
    if (streq(action, "unlock")) {
        unlock(file);
    } else if (streq(action, "store") && file->locked) {
        store(file, json_object_get(request, "reply"), answer);
    } else {
        uint64_t hash = 0;
        autojson json_t *root = load(file, &hash);
        if (root && hash != file->answered)
            (void)json_object_set(answer, "file", root);
        file->answered = root ? hash : file->answered;
    }
    return answer;
}

static _Noreturn void serve(struct file *file, int socket)
{
    automsg struct msg msg = {0};
    while (msg_receive(socket, &msg) > 0) {
        autojson json_t *request = msg_json(&msg);
        autojson json_t *answer = answer_to(file, request);
        if (msg_send_json(socket, MSG_SECRET, answer) < 0)
            break;
    }
    unlock(file);
    _exit(0);
}

int sign_in_file_start(const json_t *how, const char *directory, struct error *err)
{
    int socket = -1;
    pid_t pid = msg_fork(&socket);
    if (pid < 0)
        return fail_errno(err, "cannot start the process that keeps the sign-in");
    if (pid == 0) {
        struct file file = {how, directory, .path = path_join(directory, json_text(how, "name"))};
        serve(&file, helper_detach(socket));
    }
    return socket;
}
