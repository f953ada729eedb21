#include "lib/policy/git_keys.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

struct key_set {
    const char *section; /* with ".*" if the key has a subsection */
    const char *names;   /* separated by "|"; NULL for every name */
};

static const struct key_set with_any_value[] = {
    {"core",
     "repositoryformatversion|filemode|bare|logallrefupdates|symlinks|ignorecase|precomposeunicode|"
     "autocrlf|eol|safecrlf|quotepath|sparsecheckout|sparsecheckoutcone|sharedrepository|abbrev|"
     "compression|loosecompression|untrackedcache|preloadindex|commitgraph|multipackindex|"
     "longpaths|whitespace|trustctime|checkstat|splitindex|commentchar|excludesfile|fscache|"
     "bigfilethreshold|ignorestat|fsync|fsyncmethod|deltabasecachelimit|packedgitlimit|"
     "packedgitwindowsize|warnambiguousrefs"},
    {"extensions",
     "objectformat|compatobjectformat|worktreeconfig|relativeworktrees|preciousobjects|"
     "submodulepathconfig"},
    {"user", "name|email|signingkey|useconfigonly"},
    {"author", "name|email"},
    {"committer", "name|email"},
    {"remote.*", "fetch|push|mirror|prune|prunetags|promisor|partialclonefilter|skipdefaultupdate|"
                 "skipfetchall|followremotehead|gh-resolved"},
    {"branch", "autosetupmerge|autosetuprebase|sort"},
    {"branch.*", "merge|rebase|description|gh-merge-base|vscode-merge-base"},
    {"submodule",
     "active|recurse|fetchjobs|alternatelocation|alternateerrorstrategy|propagatebranches"},
    {"submodule.*", "active|branch|ignore|shallow|fetchrecursesubmodules"},
    {"lfs", "repositoryformatversion|locksverify|fetchinclude|fetchexclude|concurrenttransfers|"
            "allowincompletepush"},
    {"lfs.*", "access|locksverify"},
    {"filter.lfs", "required"},
    {"advice", NULL},
    {"color", NULL},
    {"color.*", NULL},
    {"apply", "whitespace|ignorewhitespace"},
    {"blame", "ignorerevsfile|date"},
    {"checkout", "defaultremote|guess|workers"},
    {"commit", "gpgsign|verbose|cleanup|status"},
    {"diff", "algorithm|renames|renamelimit|context|colormoved|noprefix|mnemonicprefix|submodule|"
             "ignoresubmodules|colormovedws|indentheuristic|interhunkcontext|relative"},
    {"am", "keepcr|threeway"},
    {"commitgraph", "generationversion|changedpaths"},
    {"credential", "validate"},
    {"credential.*", "usehttppath"},
    {"gui", "gcwarning"},
    {"feature", "manyfiles|experimental"},
    {"fetch",
     "prune|prunetags|parallel|recursesubmodules|writecommitgraph|unpacklimit|showforcedupdates"},
    {"gc", "auto|autodetach|autopacklimit|pruneexpire|reflogexpire|reflogexpireunreachable|"
           "writecommitgraph|worktreepruneexpire"},
    {"grep", "linenumber|column|patterntype|extendedregexp|fullname|threads"},
    {"http", "postbuffer|version|lowspeedlimit|lowspeedtime"},
    {"i18n", "commitencoding|logoutputencoding"},
    {"index", "sparse|version|threads|skiphash"},
    {"init", "defaultbranch"},
    {"log", "date|decorate|follow|abbrevcommit|excludedecoration"},
    {"maintenance", "auto|strategy"},
    {"merge", "ff|conflictstyle|renames|renamelimit|log|autostash|stat"},
    {"pack", "threads|window|windowmemory|depth|compression|packsizelimit|usebitmaps|usesparse|"
             "usepathwalk"},
    {"protocol", "version"},
    {"pull", "rebase|ff"},
    {"push", "default|autosetupremote|followtags|recursesubmodules|gpgsign"},
    {"rebase", "autostash|autosquash|updaterefs|stat"},
    {"receive", "denynonfastforwards|denycurrentbranch|denydeletes|autogc"},
    {"rerere", "enabled|autoupdate"},
    /* git reads this only from the user's and the system's config. */
    {"safe", "directory"},
    {"stash", "showpatch|showstat|showincludeuntracked"},
    {"status", "showuntrackedfiles|short|branch|submodulesummary|aheadbehind"},
    {"tag", "gpgsign|sort"},
    {"worktree", "guessremote|userelativepaths"},
};

/* Where git wants the name of a remote it also takes a URL. */
static const struct key_set with_url[] = {
    {"extensions", "partialclone"},    {"remote", "pushdefault"}, {"remote.*", "url|pushurl"},
    {"branch.*", "remote|pushremote"}, {"submodule.*", "url"},    {"lfs", "url|pushurl"},
};

static const struct {
    const char *section;
    const char *name;
    const char *values;
} with_listed_value[] = {
    {"core", "fsmonitor", "false|true"},
    /* How scripts turn these two programs off. */
    {"core", "editor", "true|:"},
    {"core", "pager", "cat"},
    {"merge.ours", "driver", "true"},
    {"extensions", "refstorage", "files|reftable"},
    {"remote.*", "tagopt", "--tags|--no-tags"},
    {"submodule.*", "update", "checkout|rebase|merge|none"},
    {"filter.lfs", "clean", "git-lfs clean -- %f"},
    {"filter.lfs", "smudge", "git-lfs smudge -- %f|git-lfs smudge --skip -- %f"},
    {"filter.lfs", "process", "git-lfs filter-process|git-lfs filter-process --skip"},
    {"log", "showsignature", "false"},
    {"transfer", "fsckobjects", "true"},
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
static bool remote_name_runs_nothing(const char *key)
{
    const char *last_dot = strrchr(key, '.');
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
    return !strstr(names, "/../") && !strstr(folded, "/.git/") && !ends_with(folded, "/.git") &&
           policy_covers(policy, KEY_ALLOW_WRITE, tree);
}

/* The key has a dot. */
static bool key_is(const char *key, const char *section, const char *names)
{
    const char *dot = strrchr(key, '.');
    size_t len = (size_t)(dot - key);
    size_t fixed = strcspn(section, "*");
    return (section[fixed] ? len >= fixed : len == fixed) && strncmp(key, section, fixed) == 0 &&
           (!names || among(names, dot + 1, strlen(dot + 1)));
}

static bool is_harmless(const struct policy *policy, const char *git_dir,
                        const struct git_entry *entry)
{
    const char *key = entry->key;
    const char *value = entry->value ? entry->value : "true";
    if (!strchr(key, '.') || !remote_name_runs_nothing(key))
        return false;
    for_each_in (row, with_any_value) {
        if (key_is(key, row->section, row->names))
            return true;
    }
    for_each_in (row, with_url) {
        if (key_is(key, row->section, row->names))
            return url_runs_nothing(value);
    }
    for_each_in (row, with_listed_value) {
        if (key_is(key, row->section, row->name))
            return among(row->values, value, strlen(value));
    }
    if (key_is(key, "submodule.*", "gitdir"))
        return starts_with(value, ".git/modules/") && !strstr(value, "..");
    return streq(key, "core.worktree") && work_tree_stays_inside(policy, git_dir, value);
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

static bool holds(const struct git_config *config, const struct git_entry *entry)
{
    for (size_t i = 0; i < config->count; i++) {
        if (git_entry_same(&config->entries[i], entry))
            return true;
    }
    return false;
}

/* Order and removal count too: the last value wins, and an entry may turn a program off. */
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
            return holds(before, new) ? old : new;
    }
}
