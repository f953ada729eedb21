#include "host/stage/hunks.h"

#include "lib/base/hash.h"
#include "lib/base/mem.h"

enum {
    CONTEXT = 3,
    MOST_EDITS = 4096,
    MOST_COMPARISONS = 1 << 28,
};

struct line {
    struct cursor bytes; /* with the newline, if there is one */
    uint64_t digest;
    bool changed;
};

/* A run of lines. */
struct span {
    struct line *lines;
    long count;
};

static struct span split_lines(struct cursor text)
{
    struct span span = {xmalloc(sizeof *span.lines), 0};
    while (text.left > 0) {
        struct cursor bytes = text;
        struct cursor rest;
        if (!cursor_until(&text, '\n', &rest))
            text.left = 0;
        bytes.left -= text.left;
        span.lines = array_grow(span.lines, (size_t)span.count, sizeof *span.lines);
        span.lines[span.count++] =
            (struct line){bytes, hash_bytes(HASH_START, bytes.at, bytes.left), false};
    }
    return span;
}

static bool same_line(const struct line *left, const struct line *right)
{
    return left->digest == right->digest && left->bytes.left == right->bytes.left &&
           memcmp(left->bytes.at, right->bytes.at, left->bytes.left) == 0;
}

/* Myers's search from one corner: furthest[k] is how far into `before` the paths with the edits so
 * far reach on diagonal k, or -1. */
struct frontier {
    long *furthest;
    bool backward;
};

static const struct line *line_at(struct span span, long index, bool backward)
{
    return &span.lines[backward ? span.count - 1 - index : index];
}

static long advance(struct span before, struct span after, const struct frontier *frontier,
                    long diagonal, long *budget)
{
    long down = frontier->furthest[diagonal + 1];
    long right = frontier->furthest[diagonal - 1];
    if (down - diagonal > after.count)
        down = -1;
    long x = right >= 0 && right < before.count && right >= down ? right + 1 : down;
    if (x < frontier->furthest[diagonal])
        x = frontier->furthest[diagonal];
    for (--*budget; x >= 0 && x < before.count && x - diagonal < after.count; x++, --*budget)
        if (!same_line(line_at(before, x, frontier->backward),
                       line_at(after, x - diagonal, frontier->backward)))
            break;
    return frontier->furthest[diagonal] = x;
}

/* Finds a point halfway along a shortest edit path, where the searches from both corners meet. */
static bool find_middle(struct span before, struct span after, long *budget, long *x, long *y)
{
    long most = (before.count + after.count + 1) / 2;
    most = most < MOST_EDITS ? most : MOST_EDITS;
    size_t width = (size_t)(2 * most + 3);
    autofree long *cells = xreallocarray(NULL, 2 * width, sizeof *cells);
    memset(cells, 0xff, 2 * width * sizeof *cells);
    const struct frontier sides[2] = {{cells + most + 1, false}, {cells + width + most + 1, true}};
    sides[0].furthest[0] = sides[1].furthest[0] = 0;
    long delta = before.count - after.count;
    for (long edits = 0; edits <= most && *budget > 0; edits++) {
        for (int side = 0; side < 2; side++) {
            for (long diagonal = -edits; diagonal <= edits; diagonal += 2) {
                long reach = advance(before, after, &sides[side], diagonal, budget);
                long mirror = delta - diagonal;
                long other = labs(mirror) <= edits ? sides[!side].furthest[mirror] : -1;
                if (reach < 0 || other < 0 || reach + other < before.count)
                    continue;
                *x = side ? other : reach;
                *y = *x - (side ? mirror : diagonal);
                return *x + *y > 0 && *x + *y < before.count + after.count;
            }
        }
    }
    return false;
}

static void mark_changes(struct span before, struct span after, long *budget)
{
    for (; before.count && after.count && same_line(before.lines, after.lines);
         before.count--, after.count--) {
        before.lines++;
        after.lines++;
    }
    while (before.count && after.count &&
           same_line(line_at(before, 0, true), line_at(after, 0, true))) {
        before.count--;
        after.count--;
    }
    long x = 0;
    long y = 0;
    if (before.count && after.count && find_middle(before, after, budget, &x, &y)) {
        mark_changes((struct span){before.lines, x}, (struct span){after.lines, y}, budget);
        mark_changes((struct span){before.lines + x, before.count - x},
                     (struct span){after.lines + y, after.count - y}, budget);
        return;
    }
    for (long i = 0; i < before.count; i++)
        before.lines[i].changed = true;
    for (long i = 0; i < after.count; i++)
        after.lines[i].changed = true;
}

static bool changed_at(struct span span, long index)
{
    return index < span.count && span.lines[index].changed;
}

/* How many unchanged lines follow these positions. */
static long common_run(struct span before, struct span after, long x, long y)
{
    long run = 0;
    while (x + run < before.count && !changed_at(before, x + run) && !changed_at(after, y + run))
        run++;
    return run;
}

static void add_line(struct buf *out, char sign, const struct line *line)
{
    buf_add_char(out, sign);
    buf_add(out, line->bytes.at, line->bytes.left);
    if (line->bytes.at[line->bytes.left - 1] != '\n')
        buf_add_text(out, "\n\\ No newline at end of file\n");
}

static void add_range(struct buf *out, char sign, long start, long count)
{
    buf_printf(out, " %c%ld", sign, count ? start + 1 : start);
    if (count != 1)
        buf_printf(out, ",%ld", count);
}

/* Writes the hunk whose first change is at *x and *y, and moves them to its end. */
static void add_hunk(struct span before, struct span after, long lead, long *x, long *y,
                     struct hunks *hunks)
{
    autobuf struct buf body = {0};
    long first_x = *x - lead;
    long first_y = *y - lead;
    for (long i = first_x; i < *x; i++)
        add_line(&body, ' ', &before.lines[i]);
    for (bool last = false; !last;) {
        for (; changed_at(before, *x); hunks->removed++)
            add_line(&body, '-', &before.lines[(*x)++]);
        for (; changed_at(after, *y); hunks->added++)
            add_line(&body, '+', &after.lines[(*y)++]);
        long run = common_run(before, after, *x, *y);
        last = run > 2L * CONTEXT || (*x + run == before.count && *y + run == after.count);
        for (run = last && run > CONTEXT ? CONTEXT : run; run > 0; run--, ++*y)
            add_line(&body, ' ', &before.lines[(*x)++]);
    }
    buf_add_text(&hunks->text, "@@");
    add_range(&hunks->text, '-', first_x, *x - first_x);
    add_range(&hunks->text, '+', first_y, *y - first_y);
    buf_add_text(&hunks->text, " @@\n");
    buf_add(&hunks->text, body.data, body.len);
}

void hunks_between(struct cursor before, struct cursor after, struct hunks *hunks)
{
    struct span old_lines = split_lines(before);
    struct span new_lines = split_lines(after);
    long budget = MOST_COMPARISONS;
    mark_changes(old_lines, new_lines, &budget);
    for (long x = 0, y = 0;;) {
        long run = common_run(old_lines, new_lines, x, y);
        x += run;
        y += run;
        if (x == old_lines.count && y == new_lines.count)
            break;
        add_hunk(old_lines, new_lines, run < CONTEXT ? run : CONTEXT, &x, &y, hunks);
    }
    free(old_lines.lines);
    free(new_lines.lines);
}
