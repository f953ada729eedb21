/* What the guard, which can run no program, has the launcher ask git. The body of MSG_GIT is this
 * head, a path, a NUL and any content. */
#pragma once

#include <sys/stat.h>

enum git_question {
    GIT_ASK_BEGIN,   /* the first write to the workspace's repository is about to happen */
    GIT_ASK_CLONED,  /* git clone is about to check files out */
    GIT_ASK_KNOWN,   /* has the user's history anything there? */
    GIT_ASK_REMOVE,  /* may git remove this file, which holds the content? */
    GIT_ASK_INSTALL, /* may it get this content? */
    GIT_ASK_TRACKED, /* does the workspace's index list it? */
    GIT_ASK_GONE, /* is the linked work tree that has this git directory gone from the host too? */
};

struct git_question_head {
    enum git_question question;
    mode_t mode;
};
