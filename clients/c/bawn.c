/* A client of `bawn run --control-fd`. */
#include "bawn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CONTROL_FD = 3,
    SETTINGS_FD,
    PASSED_FDS,
    MOST_OWN_WORDS = 8,
    NONE_YET = 2,
    SIGNAL_BASE = 128,
};

struct bawn_run {
    pid_t process;
    int control;   /* each packet is one message */
    json_t *queue; /* what came while a reply was awaited */
    json_t *last;  /* owns the strings of the last struct bawn_message */
    char *last_text;
    json_t *ending; /* the "exit" message */
};

static int fail(struct bawn_error *error, const char *message, const char *cause)
{
    (void)snprintf(error->message, sizeof error->message, "%s%s%s", message, cause ? ": " : "",
                   cause ? cause : "");
    error->fix[0] = '\0';
    return -1;
}

static const char *text_of(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text ? text : "";
}

static bool is_type(const json_t *message, const char *type)
{
    return strcmp(text_of(message, "type"), type) == 0;
}

static int fail_as(struct bawn_error *error, const json_t *told)
{
    (void)fail(error, text_of(told, "message"), NULL);
    (void)snprintf(error->fix, sizeof error->fix, "%s", text_of(told, "fix"));
    return -1;
}

/* NULL at the end, or with errno EAGAIN. */
static json_t *receive(struct bawn_run *run, int flags)
{
    errno = 0;
    ssize_t len = TEMP_FAILURE_RETRY(recv(run->control, NULL, 0, flags | MSG_PEEK | MSG_TRUNC));
    char *packet = len > 0 ? malloc((size_t)len) : NULL;
    json_t *message = packet && recv(run->control, packet, (size_t)len, 0) == len
                          ? json_loadb(packet, (size_t)len, 0, NULL)
                          : NULL;
    free(packet);
    if (is_type(message, "exit"))
        run->ending = json_incref(message);
    return message;
}

/* Takes the message. */
static int send_message(const struct bawn_run *run, json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    struct iovec parts[] = {{text, text ? strlen(text) : 0}, {(char[]){'\n'}, 1}};
    struct msghdr line = {.msg_iov = parts, .msg_iovlen = 2};
    errno = EINVAL;
    ssize_t sent = text ? TEMP_FAILURE_RETRY(sendmsg(run->control, &line, MSG_NOSIGNAL)) : -1;
    free(text);
    json_decref(message);
    return sent < 0 ? -1 : 0;
}

static int request(struct bawn_run *run, json_t *message, struct bawn_error *error)
{
    if (send_message(run, message) < 0)
        return fail(error, "cannot send that to the sandbox", strerror(errno));
    json_t *reply = NULL;
    while ((reply = receive(run, 0)) && !is_type(reply, "ok") && !is_type(reply, "error"))
        (void)json_array_append_new(run->queue, reply);
    int result = !reply                 ? fail(error, "the run has ended", NULL)
                 : is_type(reply, "ok") ? 0
                                        : fail_as(error, reply);
    json_decref(reply);
    return result;
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

static const char **make_arguments(const char *const *argv, const struct bawn_options *options)
{
    size_t flags = count_words(options->flags);
    const char **words = calloc(MOST_OWN_WORDS + flags + count_words(argv), sizeof *words);
    size_t count = 0;
    if (!words)
        return NULL;
    words[count++] = "bawn";
    words[count++] = "run";
    words[count++] = "--quiet";
    words[count++] = "--control-fd=3";
    if (options->settings)
        words[count++] = "--settings-fd=4";
    for (size_t i = 0; i < flags; i++)
        words[count++] = options->flags[i];
    words[count++] = "--";
    while (*argv)
        words[count++] = *argv++;
    return words;
}

static int settings_file(const char *settings)
{
    int fd = memfd_create("settings", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, settings, strlen(settings), 0) == (ssize_t)strlen(settings))
        return fd;
    (void)close(fd);
    return -1;
}

/* Returns an errno or 0. Each descriptor is copied out of the way first, since any may be among the
 * five. */
static int start(pid_t *process, const char *const *argv, const struct bawn_options *options,
                 int control)
{
    char program[PATH_MAX] = "";
    Dl_info library = {0};
    if (dladdr((void *)bawn_spawn, &library) && realpath(library.dli_fname, program))
        (void)snprintf(strrchr(program, '/'), sizeof program - strlen(program), "/../bin/bawn");
    int settings = settings_file(options->settings ? options->settings : "");
    const int *standard = options->standard ? options->standard : (const int[]){-1, -1, -1};
    const int given[PASSED_FDS] = {standard[0], standard[1], standard[2], control, settings};
    int copies[PASSED_FDS];
    const char **words = make_arguments(argv, options);
    posix_spawn_file_actions_t actions;
    int code = settings < 0 || !words ? errno : 0;
    (void)posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < PASSED_FDS; fd++) {
        copies[fd] = given[fd] < 0 ? -1 : fcntl(given[fd], F_DUPFD_CLOEXEC, PASSED_FDS);
        if (code == 0 && given[fd] >= 0)
            code =
                copies[fd] < 0 ? errno : posix_spawn_file_actions_adddup2(&actions, copies[fd], fd);
    }
    if (code == 0 && options->directory)
        code = posix_spawn_file_actions_addchdir_np(&actions, options->directory);
    if (code == 0)
        code = posix_spawn(process, options->program ? options->program : program, &actions, NULL,
                           (char *const *)words,
                           options->environment ? options->environment : environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    for (int fd = 0; fd < PASSED_FDS; fd++)
        (void)close(copies[fd]);
    (void)close(settings);
    free((void *)words);
    return code;
}

struct bawn_run *bawn_spawn(const char *const *argv, const struct bawn_options *options,
                            struct bawn_error *error)
{
    struct bawn_run *run = calloc(1, sizeof *run);
    int ends[2] = {-1, -1};
    int code =
        !run || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0
            ? errno
            : start(&run->process, argv, options ? options : &(struct bawn_options){0}, ends[1]);
    (void)close(ends[1]);
    if (!run || code != 0) {
        bool is_lost = options && options->directory && access(options->directory, X_OK) < 0;
        (void)fail(error, is_lost ? options->directory : "cannot start bawn", strerror(code));
        (void)close(ends[0]);
        free(run);
        return NULL;
    }
    run->control = ends[0];
    run->queue = json_array();
    json_t *first = receive(run, 0);
    bool began = is_type(first, "hello");
    json_decref(first);
    if (began)
        return run;
    if (bawn_wait(run, error) >= 0)
        (void)fail(error, "bawn did not take these flags; its standard error says why", NULL);
    return NULL;
}

int bawn_next(struct bawn_run *run, int wait, struct bawn_message *message)
{
    do {
        json_decref(run->last);
        run->last = json_incref(json_array_get(run->queue, 0));
        if (json_array_remove(run->queue, 0) < 0 &&
            !(run->last = receive(run, wait ? 0 : MSG_DONTWAIT)))
            return errno == EAGAIN ? NONE_YET : 0;
    } while (!is_type(run->last, "event") && !is_type(run->last, "question"));
    bool asks = is_type(run->last, "question");
    const json_t *body = asks ? run->last : json_object_get(run->last, "event");
    free(run->last_text);
    run->last_text = json_dumps(body, JSON_COMPACT);
    *message = (struct bawn_message){asks ? BAWN_QUESTION : BAWN_EVENT,
                                     json_integer_value(json_object_get(body, "id")),
                                     text_of(body, !asks                       ? "target"
                                                   : *text_of(body, "request") ? "request"
                                                                               : "host"),
                                     text_of(body, "outcome"),
                                     text_of(body, "reason"),
                                     run->last_text ? run->last_text : ""};
    return 1;
}

int bawn_answer(struct bawn_run *run, long long id, const char *answer, struct bawn_error *error)
{
    return request(run, json_pack("{ss sI ss}", "type", "answer", "id", id, "answer", answer),
                   error);
}

int bawn_allow(struct bawn_run *run, const char *what, const char *value, struct bawn_error *error)
{
    return request(run, json_pack("{ss ss ss}", "type", "allow", "what", what, "value", value),
                   error);
}

int bawn_update(struct bawn_run *run, const char *network, struct bawn_error *error)
{
    json_error_t problem;
    json_t *rules = json_loads(network, JSON_REJECT_DUPLICATES, &problem);
    return rules ? request(run, json_pack("{ss so}", "type", "update", "network", rules), error)
                 : fail(error, "the rules are not JSON", problem.text);
}

int bawn_wait(struct bawn_run *run, struct bawn_error *error)
{
    for (struct bawn_message message; bawn_next(run, true, &message) == 1;) {
        if (message.kind == BAWN_QUESTION)
            (void)bawn_answer(run, message.id, "no", error);
    }
    int status = 0;
    bool reaped = TEMP_FAILURE_RETRY(waitpid(run->process, &status, 0)) >= 0;
    int result = WIFSIGNALED(status) ? SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    if (json_object_get(run->ending, "error"))
        result = fail_as(error, json_object_get(run->ending, "error"));
    else if (run->ending)
        result = (int)json_integer_value(json_object_get(run->ending, "status"));
    else if (!reaped)
        result = fail(error, "cannot wait for bawn", strerror(errno));
    (void)close(run->control);
    json_decref(run->queue);
    json_decref(run->last);
    json_decref(run->ending);
    free(run->last_text);
    free(run);
    return result;
}

int bawn_descriptor(const struct bawn_run *run)
{
    return run->control;
}

pid_t bawn_process(const struct bawn_run *run)
{
    return run->process;
}
