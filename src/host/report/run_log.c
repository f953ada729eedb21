#include "host/report/run_log.h"

#include "host/report/summary.h"
#include "host/settings/dirs.h"
#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/secret_value.h"
#include "lib/protocol/advice.h"
#include "lib/protocol/job_request.h"

#include <fcntl.h>
#include <stdio.h>
#include <strings.h>

#define LOG_NAME RUNS_NAME "/log.jsonl"
#define WITHHELD "[withheld]"

enum {
    LOG_VERSION = 1,
    ROTATE_AT_BYTES = 1 << 20,
    MOST_READ_BYTES = 64 << 20,
    LONGEST_COMMAND = 200,
    LONGEST_TEXT = 1024,
    SHORTEST_SECRET = 8,
};

/* These are in every shell, and their values are in ordinary paths and commands. */
static bool is_ordinary_variable(const char *name)
{
    return streq_any(name, "USER", "LOGNAME", "USERNAME", "SUDO_USER", "HOSTNAME", "TERM", "LANG");
}

/* Flags each byte of `text` at which a shell may have put the value of a variable. A value that
 * does not look like a secret counts only within one word, and not if it is a path. */
static bool *find_variables(const char *text, const char *separators)
{
    bool *found = xcalloc(strlen(text) + 1, sizeof *found);
    for (char **entry = environ; entry && *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *value = *entry + strlen(name) + (strchr(*entry, '=') != NULL);
        size_t len = strlen(value);
        if (len < SHORTEST_SECRET || is_ordinary_variable(name) || !strstr(text, value))
            continue;
        bool is_word = value[0] != '/' && !strpbrk(value, separators);
        if (!is_word && !is_secret_value(VALUE_OF_VARIABLE, name, value))
            continue;
        for (const char *at = text; (at = strstr(at, value)); at += len)
            memset(found + (at - text), true, len);
    }
    return found;
}

/* As in `curl -u NAME:PASSWORD` and `mysql -pPASSWORD`. */
static bool is_password_option(const char *name, const char *word)
{
    if (streq_any(name, "u", "user"))
        return strchr(word, ':');
    return starts_with(word, "-p") && strlen(word) >= SHORTEST_SECRET && !strchr(word, ':') &&
           strpbrk(word, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

/* A word is judged alone, and as the value of the word before it, as in `--token X` and KEY=X. */
static void add_without_secrets(struct buf *out, const char *text, const char *separators)
{
    autofree char *name = xstrdup("");
    autofree bool *variables = find_variables(text, separators);
    const char *start = text;
    while (*text && out->len < LONGEST_TEXT) {
        size_t len = strcspn(text, separators);
        size_t gap = strspn(text + len, separators);
        autofree char *word = xstrndup(text, len);
        bool is_secret = is_secret_value(VALUE_OF_DOTENV, "", word) ||
                         memchr(variables + (text - start), true, len) ||
                         is_password_option(name, word) ||
                         (*name && is_secret_value(VALUE_OF_SETTING, name, word));
        buf_printf(out, "%s%.*s", is_secret ? WITHHELD : word, (int)gap, text + len);
        bool is_header = ends_with(word, ":");
        bool names = word[0] == '-' || is_header || (gap && strchr("=:", text[len]));
        bool is_scheme = strcasecmp(word, "bearer") == 0 || strcasecmp(word, "basic") == 0 ||
                         strcasecmp(word, "token") == 0;
        if (is_header)
            word[len - 1] = '\0';
        free(name);
        name = xstrdup(is_scheme ? "token" : names ? word + strspn(word, "-") : "");
        text += len + gap;
    }
}

char *run_log_command(char *const *argv)
{
    autobuf struct buf line = {0};
    struct buf safe = {0};
    if (argv[1] && streq(argv[1], SPAWNER_FLAG))
        return xstrdup("(a named sandbox)");
    for (char *const *word = argv; *word && line.len < LONGEST_TEXT; word++)
        buf_printf(&line, "%s%s", line.len ? " " : "", *word);
    add_without_secrets(&safe, buf_text(&line), " \t\n\"'=;&?,");
    if (safe.len > LONGEST_COMMAND) {
        buf_truncate(&safe, LONGEST_COMMAND);
        buf_add_text(&safe, "...");
    }
    return buf_take(&safe);
}

/* Takes the line. The file is opened each time, so that any run may rotate it. */
static void add_line(const struct run_log *log, json_t *line)
{
    autojson json_t *owned = line;
    autofree char *path = settings_state_path(LOG_NAME);
    (void)json_object_update_new(line, json_pack("{si ss sI}", "version", LOG_VERSION, "run",
                                                 log->policy->run.text, "time",
                                                 (json_int_t)wall_clock_ns()));
    autofree char *text = json_dumps(owned, JSON_COMPACT | JSON_ENSURE_ASCII);
    autofree char *whole = xasprintf("%s\n", text);
    autoclose int fd =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, whole, strlen(whole)) < 0 ||
        lseek(fd, 0, SEEK_CUR) < ROTATE_AT_BYTES)
        return;
    autofree char *earlier = xasprintf("%s.1", path);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size >= ROTATE_AT_BYTES)
        (void)rename(path, earlier);
}

void run_log_start(struct run_log *log, const struct policy *policy, const char *command)
{
    autofree char *directory = settings_state_path(RUNS_NAME);
    if (policy->as_srt || !settings_may_keep(directory) ||
        make_directories(directory, 0700, &(struct error){0}) < 0)
        return;
    log->policy = policy;
    add_line(log, json_pack("{ss so so ss}", "kind", "start", "command", json_from_text(command),
                            "workspace", json_from_text(policy_place(policy)), "boundary",
                            policy_get(policy, KEY_BOUNDARY)->text));
}

void run_log_event(struct run_log *log, const json_t *event)
{
    static const char *const fields[] = {"kind", "outcome", "reason", "hint", "fix", "allow"};
    if (!log->policy || log->count == RUN_LOG_MOST_EVENTS)
        return;
    autojson json_t *shown = json_copy((json_t *)event);
    event_advise(shown, log->policy);
    const char *target = event_text(shown, "target");
    bool is_request = streq(event_text(shown, "kind"), "request");
    autofree char *plain = xstrndup(target, strcspn(target, is_request ? "?" : ""));
    uint64_t hash = text_digest(text_digest(0, plain), event_text(shown, "reason"));
    bool is_known = !summary_shows(shown);
    for (size_t i = 0; i < log->count; i++)
        is_known |= log->seen[i] == hash;
    if (is_known)
        return;
    log->seen[log->count++] = hash;
    autobuf struct buf safe = {0};
    add_without_secrets(&safe, plain, plain[0] == '/' || is_request ? "/ " : ".:");
    json_t *line = json_pack("{so}", "target", json_from_text(buf_text(&safe)));
    /* The advice repeats the target. */
    for (size_t i = 0; i < (strstr(buf_text(&safe), WITHHELD) ? 3 : ARRAY_LEN(fields)); i++) {
        autofree char *text = xstrndup(event_text(shown, fields[i]), LONGEST_TEXT);
        event_set_text(line, fields[i], *text ? text : NULL);
    }
    add_line(log, line);
}

void run_log_end(const struct run_log *log, int exit_status)
{
    if (log->policy)
        add_line(log, json_pack("{ss si}", "kind", "end", "status", exit_status));
}

json_t *run_log_read(void)
{
    static const char *const names[] = {LOG_NAME ".1", LOG_NAME};
    json_t *lines = json_array();
    for_each_in (name, names) {
        autofree char *path = settings_state_path(*name);
        autobuf struct buf text = {0};
        (void)read_regular(path, MOST_READ_BYTES, &text);
        for (struct cursor rest = cursor_over(text.data, text.len), line;
             cursor_until(&rest, '\n', &line);)
            (void)json_array_append_new(lines,
                                        json_loadb((const char *)line.at, line.left, 0, NULL));
    }
    return lines;
}
