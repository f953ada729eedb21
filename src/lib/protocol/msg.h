/* Typed, capped messages between bawn's processes, over SOCK_SEQPACKET. Each is sent whole, so
 * threads can share a socket. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <jansson.h>
#include <stdbool.h>

enum msg_type {
    /* Any process to the launcher. */
    MSG_FAIL = 1, /* a struct error; the sender gives up */
    MSG_EVENT,    /* JSON, see lib/protocol/event.h */
    MSG_PLAN,     /* lib/protocol/plan.h, from the child that has made it */
    /* Launcher to gateway, and to init for a live update. */
    MSG_POLICY, /* lib/protocol/policy_codec.h */
    /* `bawn proxy` to gateway. */
    MSG_LISTEN, /* JSON that says what to serve, and its descriptors */
    /* Gateway and its fetcher, about a secret that comes from a host command or file. */
    MSG_SECRET,
    /* Gateway to launcher: what the command needs before it starts. The launcher passes the second
     * and third on to init, and sends its own for secret files, also during the run. */
    MSG_PROVIDE_ENV,  /* "NAME=VALUE" sets a variable, "NAME" removes it */
    MSG_PROVIDE_FILE, /* path, NUL, content: read-only inside, over a file or in PROVIDED_DIR */
    MSG_PROVIDE_HIDE, /* path: hidden inside */
    MSG_PROVIDED,     /* nothing more is provided */
    /* Gateway to `bawn proxy`. */
    MSG_ACCEPTED, /* the last MSG_LISTEN or MSG_POLICY is in force */
    /* Launcher to init, which passes them to the guard. */
    MSG_START,  /* the command may start; its variables, as a list of lib/protocol/codec.h */
    MSG_SETTLE, /* a command of a named sandbox has ended: send the events that are due */
    /* The same, for `bawn allow`. Each comes with a socket, for an errno or 0 in answer. */
    MSG_MOUNT,   /* more steps of a plan, which init takes itself where there is one */
    MSG_WIDEN,   /* the guard's new policy */
    MSG_PUBLISH, /* a port inside, and a listener of the host's */
    /* Signer to launcher, with a socket for the objection. */
    MSG_OPEN, /* a URL for the user's browser */
    /* Guard to launcher. */
    MSG_SETTLED, /* they have been sent */
    /* Between init and the guard. */
    MSG_LISTENER, /* from the command's process, on the landlock boundary: its seccomp listener */
    MSG_PROC,     /* to init: a detached /proc of the sandbox's processes */
    MSG_MOUNTED,  /* the mounts are in place */
    MSG_COVERED,  /* path: it has a cover now */
    /* With a socket: stop every process, write a byte there, and go on when it is closed. */
    MSG_PAUSE,
    /* Guard to gateway. */
    MSG_STREAM, /* struct stream_request (lib/protocol/stream.h) and the client's socket */
    MSG_SPLICE, /* two connected sockets, to be joined without a look at the bytes */
    /* Gateway and launcher, about a host that no rule lists. */
    MSG_ASK,    /* JSON {id, host, port} */
    MSG_ANSWER, /* JSON {id, allow} */
    /* Launcher and guard, about the command. */
    MSG_TERMINAL, /* the master of the command's pseudo-terminal */
    MSG_SIGNAL,   /* struct job_signal (lib/protocol/job.h) */
    MSG_STATUS,   /* an int from waitpid(): the command stopped or ended */
    MSG_JOB,      /* a command for a named sandbox, see lib/protocol/job_request.h */
    /* Guard to launcher, about the files of host/secret_files/withholding.h. */
    MSG_CLAIM, /* path: the command is about to write it, or to move a directory there */
    /* path, NUL, content: an edit of the copy of a git config. It comes with a socket, on which the
     * launcher writes an errno or 0, and which is closed once the copy is up to date. */
    MSG_EDIT,
    MSG_REFRESH, /* path, and a socket that is closed once that config's copy is up to date */
    /* Two bytes that say whether the model's and the target's list is the default one, then the
     * list as it reads inside (inside/guard/acl.h). It comes with such a socket, the model and the
     * target.
     */
    MSG_ACL,
    MSG_UNTRACKED, /* a new line for the record of host/git/untracked.h */
    MSG_COPY_READ, /* from init; path: the command has read the copy that covers it */
    MSG_GIT, /* lib/protocol/git_question.h, with a socket on which the launcher writes an errno or
                0 */
    MSG_SERVICE, /* a byte of lib/protocol/service.h, and the stream to serve */
    /* A process that goes on in the background, and the one that started it. */
    MSG_SERVING, /* it takes requests now */
    MSG_DETACH,  /* the starter is done, and its end is no longer a reason to stop */
    /* A named sandbox to a command that joins; see host/run/named_server.h. */
    MSG_WELCOME,
    MSG_SUMMARY,
    MSG_TYPE_END,
};

/* Where files that have no place on the host appear inside. */
#define PROVIDED_DIR "/dev/.bawn"
#define NSS_DIRECTORY PROVIDED_DIR "/nssdb"

enum {
    MSG_MOST_FDS = 4,
    MSG_MOST_BYTES = 64 << 20,
};

/* Zero-initialise it. It owns its descriptors; take one with steal_fd(). */
struct msg {
    enum msg_type type;
    struct buf body;
    int fds[MSG_MOST_FDS];
    size_t fd_count;
    bool in_file; /* the body is still unread, in `file`; see msg_receive_unread() */
    int file;
};

/* These return -1 with errno set and never raise SIGPIPE. Descriptors stay the sender's. */
MUST_USE int msg_pair(int ends[2]);
/* fork(), after which each side has its end of a new pair in `socket`. -1 comes with errno set. */
MUST_USE pid_t msg_fork(int *socket);
MUST_USE int msg_send(int socket, enum msg_type type, const void *body, size_t len);
MUST_USE int msg_send_fds(int socket, enum msg_type type, const void *body, size_t len,
                          const int *fds, size_t fd_count);
MUST_USE int msg_send_json(int socket, enum msg_type type, const json_t *value);

/* Replaces *msg with the next message. Returns 1, 0 when the peer is gone, or -1 with errno set:
 * EAGAIN on a non-blocking socket, EMFILE if descriptors were lost, EPROTO for a malformed one. */
MUST_USE int msg_receive(int socket, struct msg *msg);
/* The same, but a long body stays in its memory file, for a process that only passes it on. */
MUST_USE int msg_receive_unread(int socket, struct msg *msg);
/* Reads such a body into msg->body. */
MUST_USE int msg_load(struct msg *msg);
/* Sends a received message's type and body on, whether or not that was read. */
MUST_USE int msg_forward(int socket, const struct msg *msg);

/* Copies a body of exactly `size` bytes; -1 for any other size. */
MUST_USE int msg_read(const struct msg *msg, void *value, size_t size);
/* Copies the body of MSG_FAIL, whatever the sender put there. */
void msg_read_error(const struct msg *msg, struct error *err);
/* The body as JSON, or NULL. */
MUST_USE json_t *msg_json(const struct msg *msg);
void msg_free(struct msg *msg);

#define automsg __attribute__((cleanup(msg_free)))
