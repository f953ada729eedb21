#include "stage/gitlog.h"

#include "base/child.h"
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>

enum {
    MOST_OUTPUT_BYTES = 64 << 20,
    MOST_SECONDS = 20,
    SHA1_DIGITS = 40,
    FIRST_INHERITED = 3, /* its number in git */
};

struct invocation {
    struct strv argv;
    struct strv environment;
    int input;
    int inherited[3]; /* the real objects, the staged ones and the list of shallow commits */
};

static void invocation_free(struct invocation *call)
{
    strv_free(&call->argv);
    strv_free(&call->environment);
    close_fd(&call->input);
    for (size_t i = 0; i < ARRAY_LEN(call->inherited); i++)
        close_fd(&call->inherited[i]);
}

/* Never one from a directory that a sandbox may have written. */
static char *find_git(const struct store *store)
{
    autostrv struct strv directories = {0};
    strv_split(&directories, "/usr/bin:/usr/local/bin", ":");
    const char *search = getenv("PATH");
    strv_split(&directories, search ? search : "", ":");
    for_each_string (directory, &directories) {
        autofree char *path = path_join(*directory, "git");
        autofree char *real = *path == '/' ? real_path(path) : NULL;
        const char *relative = NULL;
        if (real && store_find_tree(store, real, &relative) < 0 && access(real, X_OK) == 0)
            return steal(real);
    }
    return NULL;
}

static char *make_empty_repository(const struct store *store, bool sha1, struct error *err)
{
    static const char head[] = "ref: refs/heads/none\n";
    static const char sha256[] = "[core]\nrepositoryformatversion=1\n[extensions]\n"
                                 "objectformat=sha256\n";
    autofree char *path = path_join(store->path, sha1 ? "git-sha1" : "git-sha256");
    autofree char *objects = path_join(path, "objects");
    autofree char *refs = path_join(path, "refs");
    autofree char *config = path_join(path, "config");
    autofree char *head_path = path_join(path, "HEAD");
    if (access(head_path, F_OK) < 0 &&
        (make_directories(objects, 0700, err) < 0 || make_directories(refs, 0700, err) < 0 ||
         (!sha1 && replace_file(config, sha256, strlen(sha256), 0600, err) < 0) ||
         replace_file(head_path, head, strlen(head), 0600, err) < 0))
        return NULL;
    return steal(path);
}

/* git would follow these out of the stage. */
static int check_objects(const struct repository *repository, struct error *err)
{
    autofree char *objects = path_join(repository->path, "objects");
    for (size_t i = repository->first; i < repository->end; i++) {
        const struct change *change = &repository->changes->items[i];
        if (path_within(change->path, objects) &&
            (S_ISLNK(change->staged.mode) ||
             (change->staged.mode && ends_with(change->path, "/alternates"))))
            return fail(err, "%s points to other objects", change->path);
    }
    return 0;
}

static void add_object_stores(const struct repository *repository, struct invocation *call)
{
    const struct tree_ends *ends = &repository->changes->trees[repository->tree];
    autofree char *objects = xasprintf("%sobjects", repository->prefix);
    call->inherited[0] = open_below(ends->real, objects, O_RDONLY | O_DIRECTORY);
    call->inherited[1] = open_below(ends->upper, objects, O_RDONLY | O_DIRECTORY);
    call->inherited[2] = repository_open(repository, "shallow", true);
    struct buf stores = {0};
    buf_add_text(&stores, "GIT_ALTERNATE_OBJECT_DIRECTORIES=");
    for (int i = 0; i < 2; i++)
        if (call->inherited[i] >= 0)
            buf_printf(&stores, "%s:", fd_path(FIRST_INHERITED + i).text);
    strv_add_owned(&call->environment, buf_take(&stores));
    if (call->inherited[2] >= 0)
        strv_add_owned(&call->environment,
                       xasprintf("GIT_SHALLOW_FILE=%s", fd_path(FIRST_INHERITED + 2).text));
}

/* Returns the length of the IDs that it added, or 0 for none. */
static size_t add_revisions(struct buf *input, json_t *refs, const char *sign)
{
    size_t digits = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (refs, name, value) {
        if (!is_object_id(json_string_value(value)))
            continue;
        buf_printf(input, "%s%s\n", sign, json_string_value(value));
        digits = json_string_length(value);
    }
    return digits;
}

static int limit_time(struct error *err)
{
    (void)err;
    (void)alarm(MOST_SECONDS);
    return 0;
}

static int run(const struct invocation *call, struct buf *output, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    autoclose int reader = ends[0];
    autoclose int writer = ends[1];
    const int *more = call->inherited;
    struct child git = {.argv = call->argv.items,
                        .envp = call->environment.items,
                        .fds = {call->input, writer, -1, more[0], more[1], more[2]},
                        .fd_count = FIRST_INHERITED + ARRAY_LEN(call->inherited),
                        .prepare = limit_time};
    pid_t child = child_start(&git, err);
    if (child < 0)
        return -1;
    close_fd(&writer);
    int result = read_all(reader, MOST_OUTPUT_BYTES, output);
    close_fd(&reader);
    if (child_wait(child, -1) != 0 || result < 0)
        return fail(err, "git cannot read the staged objects");
    return 0;
}

static json_t *text_of(struct cursor field)
{
    autofree char *text = xstrndup((const char *)field.at, field.left);
    return json_from_text(text);
}

/* Each commit is NUL, then its ID, author and subject with a NUL each, then a line for each file.
 */
static json_t *parse_log(struct buf *output)
{
    json_t *commits = json_array();
    buf_add_char(output, '\0');
    struct cursor rest = cursor_over(output->data + 1, output->len - 1);
    struct cursor id;
    struct cursor author;
    struct cursor subject;
    struct cursor lines;
    while (cursor_until(&rest, '\0', &id) && cursor_until(&rest, '\0', &author) &&
           cursor_until(&rest, '\0', &subject) && cursor_until(&rest, '\0', &lines)) {
        json_t *files = json_array();
        for (struct cursor line; cursor_until(&lines, '\n', &line);)
            if (line.left > 0)
                (void)json_array_append_new(files, text_of(line));
        (void)json_array_append_new(commits, json_pack("{so so so so}", "id", text_of(id), "author",
                                                       text_of(author), "subject", text_of(subject),
                                                       "files", files));
    }
    return commits;
}

static int prepare(const struct store *store, bool sha1, const struct buf *input,
                   struct invocation *call, struct error *err)
{
    char *git = find_git(store);
    if (!git)
        return fail(err, "git is not installed");
    strv_add_owned(&call->argv, git);
    strv_split(&call->argv,
               "--no-pager --bare -c core.commitGraph=false -c core.multiPackIndex=false log "
               "--ignore-missing --stdin --no-renames --name-only --root -c "
               "--format=%x00%H%x00%an%x00%s%x00",
               " ");
    strv_add_owned(&call->argv, xasprintf("--max-count=%d", GITLOG_MOST_COMMITS));
    autofree char *directory = make_empty_repository(store, sha1, err);
    if (!directory)
        return -1;
    strv_add_owned(&call->environment, xasprintf("GIT_DIR=%s", directory));
    strv_split(&call->environment, "GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 LC_ALL=C", " ");
    call->input = memory_file("revisions", input->data, input->len);
    if (call->input < 0)
        return fail_errno(err, "cannot prepare git's input");
    return 0;
}

json_t *gitlog_between(const struct store *store, const struct repository *repository, json_t *from,
                       json_t *not_from, struct error *err)
{
    autobuf struct buf input = {0};
    autobuf struct buf output = {0};
    size_t digits = add_revisions(&input, from, "");
    if (digits == 0)
        return json_array();
    (void)add_revisions(&input, not_from, "^");
    __attribute__((cleanup(invocation_free))) struct invocation call = {.input = -1};
    add_object_stores(repository, &call);
    if (check_objects(repository, err) < 0 ||
        prepare(store, digits == SHA1_DIGITS, &input, &call, err) < 0 ||
        run(&call, &output, err) < 0)
        return NULL;
    return parse_log(&output);
}
