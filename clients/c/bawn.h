/* Runs commands in a bawn sandbox. See libbawn(3). */
#ifndef BAWN_H
#define BAWN_H

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One run. Use it from one thread at a time. */
struct bawn_run;

struct bawn_error {
    char message[1024];
    char fix[512]; /* may be empty */
};

/* Zero-initialise it. */
struct bawn_options {
    const char *settings;     /* JSON, as in bawn-settings(5) */
    const char *const *flags; /* options of `bawn run`, ending in NULL */
    const char *directory;    /* NULL for the caller's */
    char *const *environment; /* NULL for the caller's */
    const int *standard;      /* the command's three descriptors; NULL for the caller's */
    const char *program;      /* NULL for the bawn that was installed with this library */
};

enum bawn_kind {
    BAWN_EVENT,
    BAWN_QUESTION,
};

/* Its strings last until the next call for the run, and are never NULL. The command chose the
 * target, so escape it before you show it. */
struct bawn_message {
    enum bawn_kind kind;
    long long id;        /* of a question */
    const char *target;  /* a path, a request or a host */
    const char *outcome; /* of an event: "deny", "fail", "report" and so on */
    const char *reason;
    const char *json; /* all of the event or the question */
};

/* Each of these returns -1, or NULL, after filling *error. */
struct bawn_run *bawn_spawn(const char *const *argv, const struct bawn_options *options,
                            struct bawn_error *error);
/* Returns 1 for a message, and 0 when the run has ended. Unless it may `wait`, it returns 2 if
 * there is none yet: poll bawn_descriptor() then. */
int bawn_next(struct bawn_run *run, int wait, struct bawn_message *message);
/* The answer is "once", "run", "always" or "no". */
int bawn_answer(struct bawn_run *run, long long id, const char *answer, struct bawn_error *error);
/* As `bawn allow WHAT VALUE`. A path is absolute. */
int bawn_allow(struct bawn_run *run, const char *what, const char *value, struct bawn_error *error);
/* `network` is a JSON object of network rules. It replaces the update before it. */
int bawn_update(struct bawn_run *run, const char *network, struct bawn_error *error);
/* Answers no to each question that is left, frees the run, and returns the command's exit status.
 */
int bawn_wait(struct bawn_run *run, struct bawn_error *error);

int bawn_descriptor(const struct bawn_run *run);
/* A signal for this process goes to the command. */
pid_t bawn_process(const struct bawn_run *run);

#ifdef __cplusplus
}
#endif

#endif
