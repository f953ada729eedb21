#include "cli/stage_view.h"

#include "cli/cli.h"
#include "cli/pager.h"
#include "host/stage/git_copy.h"
#include "host/stage/history.h"
#include "host/stage/patch.h"
#include "host/stage/refusal.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    SHORT_ID = 12,
    MOST_COMMITS = 50,
    MOST_FILES = 20,
    NAME_COLUMN = 50,
    MOST_BAR = 20,
};

struct printer {
    const struct stage_view *view;
    const char *colours[COLOUR_ACCENT + 1];
    bool terminal;
    bool escaped; /* some content was altered */
    size_t added;
    size_t removed;
};

static void print_line(const struct printer *printer, enum colour colour, const struct buf *line)
{
    bool plain = colour == COLOUR_PLAIN;
    (void)fputs(plain ? "" : printer->colours[colour], stdout);
    (void)fwrite(buf_text(line), 1, line->len, stdout);
    (void)printf("%s\n", plain ? "" : printer->colours[COLOUR_PLAIN]);
}

/* A line of bawn's own. `git apply` skips it, and no line of a file can look like it. */
PRINTF_LIKE(3, 4)
static void note(const struct printer *printer, enum colour colour, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    autofree char *text = xvasprintf(format, arguments);
    va_end(arguments);
    autobuf struct buf line = {0};
    buf_add_text(&line, "# ");
    text_escape(&line, text, strlen(text));
    print_line(printer, colour, &line);
}

/* The CR of a CRLF stays, except on a terminal, where it would be invisible. */
static void add_content(struct printer *printer, struct cursor text, struct buf *line)
{
    size_t expected = line->len + text.left;
    bool keeps_cr = !printer->terminal && text.left > 0 && text.at[text.left - 1] == '\r';
    text.left -= keeps_cr;
    patch_escape_line(line, text);
    buf_add_text(line, keeps_cr ? "\r" : "");
    printer->escaped |= line->len != expected;
}

static void print_lines(struct printer *printer, const struct buf *block, const char *margin)
{
    bool header = false;
    autobuf struct buf line = {0};
    struct cursor rest = cursor_over(block->data, block->len);
    for (struct cursor text; cursor_until(&rest, '\n', &text);) {
        buf_truncate(&line, 0);
        buf_add_text(&line, margin);
        if (printer->view->raw)
            buf_add(&line, text.at, text.left);
        else
            add_content(printer, text, &line);
        header = text.at[0] == 'd' || (header && text.at[0] != '@');
        enum colour colour = header              ? COLOUR_BOLD
                             : text.at[0] == '+' ? COLOUR_GOOD
                             : text.at[0] == '-' ? COLOUR_BAD
                             : text.at[0] == '@' ? COLOUR_ACCENT
                                                 : COLOUR_PLAIN;
        print_line(printer, colour, &line);
    }
}

static void print_warnings(const struct printer *printer, const struct review_item *item)
{
    const char *name = change_name(item->change);
    if (item->risk)
        note(printer, COLOUR_CAUTION, "%s may run outside later: %s", name, item->risk);
    if (item->refusal)
        note(printer, COLOUR_BAD, "%s will not be applied: %s", name, item->refusal);
    else if (item->change->conflict)
        note(printer, COLOUR_BAD, "%s will not be applied: " REASON_CONFLICT, name);
}

static bool has_no_patch(uint64_t mode)
{
    return mode && !mode_has_content(mode);
}

static void print_patch(struct printer *printer, const struct review_item *item,
                        const struct patch *patch)
{
    const struct change *change = item->change;
    const char *name = change_name(change);
    print_warnings(printer, item);
    if (patch->error)
        note(printer, COLOUR_BAD, "%s cannot be read: %s", name, strerror(patch->error));
    else if (S_ISDIR(change->real.mode) && S_ISDIR(change->staged.mode))
        note(printer, COLOUR_BOLD, "directory %s: mode %o to %o", name,
             (unsigned)change->real.mode & ALLPERMS, (unsigned)change->staged.mode & ALLPERMS);
    else if (has_no_patch(change->real.mode))
        note(printer, COLOUR_BOLD, "deleted %s %s", stage_view_type(change->real.mode), name);
    else if (has_no_patch(change->staged.mode))
        note(printer, COLOUR_BOLD, "new directory %s", name);
    if (patch->binary)
        note(printer, COLOUR_BOLD, "%s is binary or very large: %ju to %ju bytes", name,
             (uintmax_t)change->real.size, (uintmax_t)change->staged.size);
    /* `git apply` refuses a whole patch for one path in a git directory. */
    const char *margin = change->git_len || ends_with(change->path, "/.git") ? "# " : "";
    print_lines(printer, &patch->hunks.text, margin);
}

static void add_bar(const struct printer *printer, struct buf *line, enum colour colour,
                    size_t count, size_t total)
{
    size_t len = total > MOST_BAR ? (count * MOST_BAR + total - 1) / total : count;
    buf_add_text(line, printer->colours[colour]);
    while (len-- > 0)
        buf_add_char(line, colour == COLOUR_GOOD ? '+' : '-');
    buf_add_text(line, printer->colours[COLOUR_PLAIN]);
}

static void add_remarks(const struct printer *printer, const struct review_item *item,
                        struct buf *line)
{
    const struct change *change = item->change;
    uint64_t mode = change->staged.mode ? change->staged.mode : change->real.mode;
    if (change->kind != CHANGE_MODIFY || !S_ISREG(mode))
        buf_printf(line, " (%s %s)", stage_view_status(change), stage_view_type(mode));
    if (change->kind == CHANGE_MODIFY && plain_mode(change->real.mode) != plain_mode(mode))
        buf_printf(line, " (mode %o to %o)", plain_mode(change->real.mode), plain_mode(mode));
    if (item->risk)
        buf_printf(line, " %s[may run outside later: %s]%s", printer->colours[COLOUR_CAUTION],
                   item->risk, printer->colours[COLOUR_PLAIN]);
    if (item->refusal || change->conflict)
        buf_printf(line, " %s[%s]%s", printer->colours[COLOUR_BAD],
                   item->refusal ? "refused" : "conflict", printer->colours[COLOUR_PLAIN]);
}

static void print_stat(struct printer *printer, const struct review_item *item,
                       const struct patch *patch, int width)
{
    const char *name = change_name(item->change);
    size_t added = patch->hunks.added;
    size_t removed = patch->hunks.removed;
    autobuf struct buf shown = {0};
    autobuf struct buf line = {0};
    text_escape(&shown, name, strlen(name));
    buf_printf(&line, " %-*s | ", width, buf_text(&shown));
    if (patch->error) {
        buf_add_text(&line, "unreadable");
    } else if (patch->binary) {
        buf_printf(&line, " Bin %ju -> %ju bytes", (uintmax_t)item->change->real.size,
                   (uintmax_t)item->change->staged.size);
    } else {
        buf_printf(&line, "%4zu%s", added + removed, added + removed ? " " : "");
        add_bar(printer, &line, COLOUR_GOOD, added, added + removed);
        add_bar(printer, &line, COLOUR_BAD, removed, added + removed);
    }
    add_remarks(printer, item, &line);
    print_line(printer, COLOUR_PLAIN, &line);
    printer->added += added;
    printer->removed += removed;
}

static const char *field(const json_t *object, const char *key)
{
    const char *text = json_text(object, key);
    return text ? text : "nothing";
}

static void print_commits(const struct printer *printer, const json_t *commits, const char *what,
                          bool with_files)
{
    size_t count = json_array_size(commits);
    for (size_t i = 0; i < count && i < MOST_COMMITS; i++) {
        const json_t *commit = json_array_get(commits, i);
        const json_t *files = with_files ? json_object_get(commit, "files") : NULL;
        note(printer, COLOUR_CAUTION, "  %s commit %.*s %s (%s)", what, SHORT_ID,
             field(commit, "id"), field(commit, "subject"), field(commit, "author"));
        for (size_t at = 0; at < json_array_size(files) && at < MOST_FILES; at++)
            note(printer, COLOUR_PLAIN, "      %s", json_string_value(json_array_get(files, at)));
        if (json_array_size(files) > MOST_FILES)
            note(printer, COLOUR_PLAIN, "      and %zu more", json_array_size(files) - MOST_FILES);
    }
    if (count > MOST_COMMITS)
        note(printer, COLOUR_CAUTION, "  and %s%zu more %s commits",
             count == HISTORY_MOST_COMMITS ? "at least " : "", count - MOST_COMMITS, what);
}

static int shown_length(const char *value)
{
    return is_object_id(value) ? SHORT_ID : (int)strlen(value);
}

static void print_history(const struct printer *printer, const json_t *repository)
{
    note(printer, COLOUR_BOLD, "repository %s", field(repository, "path"));
    for_each_json (ref, json_object_get(repository, "refs")) {
        const char *before = field(ref, "old");
        const char *after = field(ref, "new");
        note(printer, COLOUR_PLAIN, "  %s: %.*s -> %.*s", field(ref, "name"), shown_length(before),
             before, shown_length(after), after);
    }
    print_commits(printer, json_object_get(repository, "commits"), "new", !printer->view->stat);
    print_commits(printer, json_object_get(repository, "dropped"), "dropped", false);
    if (json_object_get(repository, "error"))
        note(printer, COLOUR_BAD, "  commits are not listed: %s", field(repository, "error"));
}

static void print_files(struct printer *printer)
{
    const struct review *review = printer->view->review;
    size_t width = 0;
    size_t listed = 0;
    for (; listed < review->count && review->items[listed].rank < RANK_FOLDED; listed++) {
        size_t len = strlen(change_name(review->items[listed].change));
        width = len > width && len <= NAME_COLUMN ? len : width;
    }
    for (size_t i = 0; i < listed && !ferror(stdout); i++) {
        const struct review_item *item = &review->items[i];
        autopatch struct patch patch = {0};
        patch_make(item->change, &patch);
        if (printer->view->stat)
            print_stat(printer, item, &patch, (int)width);
        else
            print_patch(printer, item, &patch);
    }
    if (printer->view->stat && listed > 0)
        (void)printf(" %zu file%s changed, %zu insertion%s(+), %zu deletion%s(-)\n", listed,
                     listed == 1 ? "" : "s", printer->added, printer->added == 1 ? "" : "s",
                     printer->removed, printer->removed == 1 ? "" : "s");
}

static void print_folders(const struct printer *printer)
{
    const struct review *review = printer->view->review;
    for (size_t i = 0; i < review->folder_count; i++) {
        const struct review_folder *folder = &review->folders[i];
        if (folder->written + folder->deleted > 0)
            note(printer, folder->risky ? COLOUR_CAUTION : COLOUR_PLAIN,
                 "%s/: %zu written, %zu deleted, %zu that may run outside (name it to see them)",
                 folder->name, folder->written, folder->deleted, folder->risky);
    }
}

static void print_bookkeeping(const struct printer *printer)
{
    const struct review *review = printer->view->review;
    size_t count = 0;
    size_t deleted = 0;
    for (size_t i = 0; i < review->count; i++) {
        const struct review_item *item = &review->items[i];
        if (item->rank != RANK_BOOKKEEPING)
            continue;
        print_warnings(printer, item);
        count++;
        deleted += item->change->kind == CHANGE_DELETE;
    }
    if (count > 0)
        note(printer, COLOUR_PLAIN, "git's own files: %zu written, %zu deleted (--json lists them)",
             count - deleted, deleted);
}

int stage_view_text(const struct stage_view *view)
{
    struct printer printer = {.view = view, .terminal = isatty(STDOUT_FILENO)};
    for (size_t colour = 0; colour < ARRAY_LEN(printer.colours); colour++)
        printer.colours[colour] = cli_colour(stdout, (enum colour)colour);
    pid_t pager = view->paged ? pager_start() : 0;
    print_files(&printer);
    print_folders(&printer);
    for_each_json (repository, view->history)
        print_history(&printer, repository);
    print_bookkeeping(&printer);
    int status = pager_finish(pager);
    if (printer.escaped && !printer.terminal)
        say_notice("control characters are shown as \\xNN; use --raw for a patch to apply");
    return status;
}
