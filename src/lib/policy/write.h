/* The verdict on one change to one name. lib/checks gathers the facts, and splits a link or a
 * rename into the changes that it makes. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/git_dir.h"
#include "lib/policy/phrase.h"
#include "lib/policy/verdict.h"
#include "lib/policy/write_op.h"
#include "lib/policy/write_scope.h"

struct write_facts {
    /* WRITE_LINK: the file gets another name. Never WRITE_RENAME or WRITE_EXCHANGE. */
    enum write_op kind;
    bool moved;         /* it is made or removed by a rename, so a directory may be full */
    const char *path;   /* real */
    const char *folded; /* protected_fold(path) */
    bool scratch;       /* on the private /tmp or /dev/shm */
    bool locks_out;     /* WRITE_METADATA: the owner could no longer read or search it */
    /* Asked only when a rule matches in another case. */
    bool (*ignores_case)(const char *path);
    /* Asked only when the restriction of a nested repository matches. */
    bool (*is_gone)(const char *git_dir);

    enum git_role role;
    const char *git_dir;        /* where the role comes from; NULL for GIT_POINTER */
    const struct buf *content;  /* what the file will hold; NULL if that is not known */
    const struct buf *previous; /* what it holds now; NULL if that cannot be read */
    bool leads_to_git_dir;      /* GIT_POINTER and GIT_COMMONDIR: to a guarded one */
    const char *misplacing_key; /* GIT_CONFIG: NULL, or a listed key that is not safe here */
};

#define UNGRANTED_REASON SAY(PATH_NOT_GRANTED)
#define HIDDEN_REASON SAY(WRITE_TO_HIDDEN)

struct write_verdict {
    struct verdict verdict;
    /* The flags that together allow it, in place of verdict.remedy; KEY_NONE after the last. */
    enum key remedies[MOST_REMEDIES];
    bool ungranted;
    bool restricted; /* refused by a restriction inside a grant */
    bool by_content; /* other content could get another verdict */
    char *detail;    /* the caller frees it */
};

MUST_USE struct write_verdict verdict_write(const struct write_scope *scope,
                                            const struct write_facts *facts);

/* Whether moving a directory could give something beneath it another verdict than its own. */
bool write_move_needs_walk(const struct write_scope *scope, const char *from, const char *to);

/* The devices that every sandbox has; ends in NULL. */
extern const char *const harmless_devices[];
/* For a clean path beneath /dev or /proc, as the command would spell it. Mounts enforce this. */
struct verdict verdict_device(const struct policy *policy, const char *path);
