#include "lib/policy/git_keys.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

enum value_kind {
    ANY_VALUE,
    URL_VALUE,
    WORK_TREE_VALUE,
    MODULE_VALUE,
    LISTED_VALUE,
};

struct harmless {
    const char *section; /* with ".*" if the key has a subsection */
    const char *names;   /* separated by "|"; NULL for every name */
    enum value_kind kind;
    const char *values; /* LISTED_VALUE */
};

static const struct harmless harmless_keys[] = {
    {"core",
     "repositoryformatversion|filemode|bare|logallrefupdates|symlinks|ignorecase|precomposeunicode|"
     "autocrlf|eol|safecrlf|quotepath|sparsecheckout|sparsecheckoutcone|sharedrepository|abbrev|"
     "compression|loosecompression|untrackedcache|preloadindex|commitgraph|multipackindex|"
     "longpaths|whitespace|trustctime|checkstat|splitindex|commentchar|excludesfile|fscache|"
     "bigfilethreshold|ignorestat|fsync|fsyncmethod|deltabasecachelimit|packedgitlimit|"
     "packedgitwindowsize|warnambiguousrefs",
     ANY_VALUE, NULL},
    {"core", "worktree", WORK_TREE_VALUE, NULL},
    {"core", "fsmonitor", LISTED_VALUE, "false|true"},
    /* How scripts turn these programs off. */
    {"core", "editor", LISTED_VALUE, "true|:"},
    {"core", "pager", LISTED_VALUE, "cat"},
    {"merge.ours", "driver", LISTED_VALUE, "true"},
    {"extensions",
     "objectformat|compatobjectformat|worktreeconfig|relativeworktrees|preciousobjects|"
     "submodulepathconfig",
     ANY_VALUE, NULL},
    {"extensions", "refstorage", LISTED_VALUE, "files|reftable"},
    {"extensions", "partialclone", URL_VALUE, NULL},
    {"user", "name|email|signingkey|useconfigonly", ANY_VALUE, NULL},
    {"author", "name|email", ANY_VALUE, NULL},
    {"committer", "name|email", ANY_VALUE, NULL},
    /* Where git wants the name of a remote it also takes a URL. */
    {"remote", "pushdefault", URL_VALUE, NULL},
    {"remote.*", "url|pushurl", URL_VALUE, NULL},
    {"remote.*",
     "fetch|push|mirror|prune|prunetags|promisor|partialclonefilter|skipdefaultupdate|"
     "skipfetchall|followremotehead|gh-resolved",
     ANY_VALUE, NULL},
    {"remote.*", "tagopt", LISTED_VALUE, "--tags|--no-tags"},
    {"branch", "autosetupmerge|autosetuprebase|sort", ANY_VALUE, NULL},
    {"branch.*", "remote|pushremote", URL_VALUE, NULL},
    {"branch.*", "merge|rebase|description|gh-merge-base|vscode-merge-base", ANY_VALUE, NULL},
    {"submodule",
     "active|recurse|fetchjobs|alternatelocation|alternateerrorstrategy|propagatebranches",
     ANY_VALUE, NULL},
    {"submodule.*", "url", URL_VALUE, NULL},
    {"submodule.*", "active|branch|ignore|shallow|fetchrecursesubmodules", ANY_VALUE, NULL},
    {"submodule.*", "gitdir", MODULE_VALUE, NULL},
    {"submodule.*", "update", LISTED_VALUE, "checkout|rebase|merge|none"},
    {"lfs",
     "repositoryformatversion|locksverify|fetchinclude|fetchexclude|concurrenttransfers|"
     "allowincompletepush",
     ANY_VALUE, NULL},
    {"lfs", "url|pushurl", URL_VALUE, NULL},
    {"lfs.*", "access|locksverify", ANY_VALUE, NULL},
    {"filter.lfs", "clean", LISTED_VALUE, "git-lfs clean -- %f"},
    {"filter.lfs", "smudge", LISTED_VALUE, "git-lfs smudge -- %f|git-lfs smudge --skip -- %f"},
    {"filter.lfs", "process", LISTED_VALUE, "git-lfs filter-process|git-lfs filter-process --skip"},
    {"filter.lfs", "required", ANY_VALUE, NULL},
    {"advice", NULL, ANY_VALUE, NULL},
    {"color", NULL, ANY_VALUE, NULL},
    {"color.*", NULL, ANY_VALUE, NULL},
    {"apply", "whitespace|ignorewhitespace", ANY_VALUE, NULL},
    {"blame", "ignorerevsfile|date", ANY_VALUE, NULL},
    {"checkout", "defaultremote|guess|workers", ANY_VALUE, NULL},
    {"commit", "gpgsign|verbose|cleanup|status", ANY_VALUE, NULL},
    {"diff",
     "algorithm|renames|renamelimit|context|colormoved|noprefix|mnemonicprefix|submodule|"
     "ignoresubmodules|colormovedws|indentheuristic|interhunkcontext|relative",
     ANY_VALUE, NULL},
    {"am", "keepcr|threeway", ANY_VALUE, NULL},
    {"commitgraph", "generationversion|changedpaths", ANY_VALUE, NULL},
    {"credential", "validate", ANY_VALUE, NULL},
    {"credential.*", "usehttppath", ANY_VALUE, NULL},
    {"gui", "gcwarning", ANY_VALUE, NULL},
    {"feature", "manyfiles|experimental", ANY_VALUE, NULL},
    {"fetch",
     "prune|prunetags|parallel|recursesubmodules|writecommitgraph|unpacklimit|showforcedupdates",
     ANY_VALUE, NULL},
    {"gc",
     "auto|autodetach|autopacklimit|pruneexpire|reflogexpire|reflogexpireunreachable|"
     "writecommitgraph|worktreepruneexpire",
     ANY_VALUE, NULL},
    {"grep", "linenumber|column|patterntype|extendedregexp|fullname|threads", ANY_VALUE, NULL},
    {"http", "postbuffer|version|lowspeedlimit|lowspeedtime", ANY_VALUE, NULL},
    {"i18n", "commitencoding|logoutputencoding", ANY_VALUE, NULL},
    {"index", "sparse|version|threads|skiphash", ANY_VALUE, NULL},
    {"init", "defaultbranch", ANY_VALUE, NULL},
    {"log", "date|decorate|follow|abbrevcommit|excludedecoration", ANY_VALUE, NULL},
    {"log", "showsignature", LISTED_VALUE, "false"},
    {"maintenance", "auto|strategy", ANY_VALUE, NULL},
    {"merge", "ff|conflictstyle|renames|renamelimit|log|autostash|stat", ANY_VALUE, NULL},
    {"pack",
     "threads|window|windowmemory|depth|compression|packsizelimit|usebitmaps|usesparse|usepathwalk",
     ANY_VALUE, NULL},
    {"protocol", "version", ANY_VALUE, NULL},
    {"pull", "rebase|ff", ANY_VALUE, NULL},
    {"push", "default|autosetupremote|followtags|recursesubmodules|gpgsign", ANY_VALUE, NULL},
    {"rebase", "autostash|autosquash|updaterefs|stat", ANY_VALUE, NULL},
    {"receive", "denynonfastforwards|denycurrentbranch|denydeletes|autogc", ANY_VALUE, NULL},
    {"rerere", "enabled|autoupdate", ANY_VALUE, NULL},
    /* git reads this only from the user's and the system's config. */
    {"safe", "directory", ANY_VALUE, NULL},
    {"stash", "showpatch|showstat|showincludeuntracked", ANY_VALUE, NULL},
    {"status", "showuntrackedfiles|short|branch|submodulesummary|aheadbehind", ANY_VALUE, NULL},
    {"tag", "gpgsign|sort", ANY_VALUE, NULL},
    {"transfer", "fsckobjects", LISTED_VALUE, "true"},
    {"worktree", "guessremote|userelativepaths", ANY_VALUE, NULL},
};

static bool among(const char *choices, const char *text, size_t len)
{
    for (const char *at = choices; *at; at += *at == '|') {
        size_t choice_len = strcspn(at, "|");
        if (choice_len == len && strncmp(at, text, len) == 0)
            return true;
        at += choice_len;
    }
    return false;
}

/* git runs git-remote-X for X::ADDRESS and for a scheme that it does not know, and hands a host
 * to ssh as an argument. */
static bool url_runs_nothing(const char *url)
{
    for (const char *at = url; *at; at++) {
        if ((unsigned char)*at < ' ')
            return false;
    }
    size_t scheme = strcspn(url, ":/[");
    if (url[0] == '-' || starts_with(url + scheme, "::"))
        return false;
    if (!starts_with(url + scheme, "://"))
        return true;
    return among("https|http|ssh|git|file|git+ssh|ssh+git", url, scheme) &&
           url[scheme + strlen("://")] != '-';
}

/* git takes a remote's name for its URL if it has none, and `git fetch --all` passes the name to
 * another git, which reads one that starts with a dash as an option. */
static bool remote_name_runs_nothing(const char *key, const char *last_dot)
{
    size_t start = strlen("remote.");
    if (!starts_with(key, "remote.") || last_dot < key + start)
        return true;
    autofree char *name = xstrndup(key + start, (size_t)(last_dot - key) - start);
    return url_runs_nothing(name);
}

/* git checks files out wherever this points. Only a submodule needs it. A ".." after a name would
 * depend on whether that name is a link. */
static bool work_tree_stays_inside(const struct policy *policy, const char *git_dir,
                                   const char *value)
{
    if (!strstr(git_dir, "/modules/") || !starts_with(value, "../"))
        return false;
    autofree char *tree = path_join(git_dir, value);
    path_clean(tree);
    while (starts_with(value, "../"))
        value += strlen("../");
    autofree char *names = xasprintf("/%s/", value);
    autofree char *folded = protected_fold(tree);
    if (strstr(names, "/../") || strstr(folded, "/.git/") || ends_with(folded, "/.git"))
        return false;
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (rule_covers(rule, tree))
            return true;
    }
    return false;
}

static bool section_matches(const char *pattern, const char *key, size_t len)
{
    size_t pattern_len = strlen(pattern);
    if (pattern[pattern_len - 1] == '*')
        return len >= pattern_len - 1 && strncmp(key, pattern, pattern_len - 1) == 0;
    return len == pattern_len && strncmp(key, pattern, len) == 0;
}

static bool is_harmless(const struct policy *policy, const char *git_dir,
                        const struct git_entry *entry)
{
    const char *dot = strrchr(entry->key, '.');
    const char *value = entry->value ? entry->value : "true";
    if (!dot || !remote_name_runs_nothing(entry->key, dot))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(harmless_keys); i++) {
        const struct harmless *row = &harmless_keys[i];
        if (!section_matches(row->section, entry->key, (size_t)(dot - entry->key)) ||
            (row->names && !among(row->names, dot + 1, strlen(dot + 1))))
            continue;
        switch (row->kind) {
        case ANY_VALUE:
            return true;
        case URL_VALUE:
            return url_runs_nothing(value);
        case WORK_TREE_VALUE:
            return work_tree_stays_inside(policy, git_dir, value);
        case MODULE_VALUE:
            return starts_with(value, ".git/modules/") && !strstr(value, "..");
        case LISTED_VALUE:
            return among(row->values, value, strlen(value));
        }
    }
    return false;
}

static const struct git_entry *next_risky(const struct policy *policy, const char *git_dir,
                                          const struct git_config *config, size_t *index)
{
    while (*index < config->count) {
        const struct git_entry *entry = &config->entries[(*index)++];
        if (!is_harmless(policy, git_dir, entry))
            return entry;
    }
    return NULL;
}

/* Order and removal count too: the last value wins, and an entry may be what turns a program off.
 */
const struct git_entry *git_config_fault(const struct policy *policy, const char *git_dir,
                                         const struct git_config *before,
                                         const struct git_config *after)
{
    for (size_t old_at = 0, new_at = 0;;) {
        const struct git_entry *old = next_risky(policy, git_dir, before, &old_at);
        const struct git_entry *new = next_risky(policy, git_dir, after, &new_at);
        if (!old || !new)
            return new ? new : old;
        if (!git_entry_same(old, new))
            return git_config_holds(before, new) ? old : new;
    }
}
