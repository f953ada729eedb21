#include "lib/documents/document.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/documents/parsers/parsers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

static bool decode_utf16(const void *bytes, size_t len, const char *encoding, struct buf *out)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    char *from = (char *)bytes;
    size_t room = 2 * len;
    char *to = buf_reserve(out, room);
    bool decoded = iconv(converter, &from, &len, &to, &room) == 0;
    buf_commit(out, (size_t)(to - out->data) - out->len);
    (void)iconv_close(converter);
    return decoded;
}

int document_decode(const void *content, size_t len, struct buf *out, struct error *err)
{
    static const char mark[] = "\xef\xbb\xbf";
    const uint8_t *bytes = content;
    bool little = len >= 2 && ((bytes[0] == 0xff && bytes[1] == 0xfe) || bytes[1] == 0);
    bool big = len >= 2 && ((bytes[0] == 0xfe && bytes[1] == 0xff) || bytes[0] == 0);
    buf_add(out, bytes, little || big ? 0 : len);
    if (((little || big) && !decode_utf16(bytes, len, little ? "UTF-16LE" : "UTF-16BE", out)) ||
        strlen(buf_text(out)) != out->len) {
        error_set(err, 0, "not a text file in UTF-8 or UTF-16");
        return fail_with_fix(err, "save it as UTF-8");
    }
    if (starts_with(buf_text(out), mark))
        buf_consume(out, strlen(mark));
    return 0;
}

void *document_parser(const char *function, struct error *err)
{
    autofree char *path = self_path(PARSERS_MODULE);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *found = module ? dlsym(module, function) : NULL;
    if (!found) {
        error_set(err, 0, "cannot load the reader for this format: %s", dlerror());
        error_set_fix(err, "install bawn again");
    }
    return found;
}

static bool looks_like_toml(const char *name, const char *text)
{
    text += strspn(text, " \t\r\n");
    if (ends_with(name, ".toml"))
        return *text != '{';
    if (ends_with(name, ".json") || ends_with(name, ".jsonc"))
        return false;
    while (*text == '#') {
        text += strcspn(text, "\n");
        text += strspn(text, " \t\r\n");
    }
    return *text == '[' || (*text != '{' && *text != '/' && text[strcspn(text, "=\n")] == '=');
}

static int refuse_size(const char *name, struct error *err)
{
    return fail(err, "%s: a settings file has at most %d MiB", name, DOCUMENT_MOST_BYTES >> 20);
}

int document_parse(const char *name, const void *bytes, size_t len, struct document *document,
                   struct error *err)
{
    if (len > DOCUMENT_MOST_BYTES)
        return refuse_size(name, err);
    digest_hex(bytes, len, document->digest);
    if (document_decode(bytes, len, &document->text, err) < 0)
        return fail_within(err, "%s", name);
    if (starts_with(buf_text(&document->text), "```")) {
        error_set(err, 0, "%s:1: the file starts with a Markdown fence", name);
        return fail_with_fix(err, "remove the ``` lines around the settings");
    }
    document->is_toml = looks_like_toml(name, buf_text(&document->text));
    return document->is_toml ? toml_text_parse(name, document, err)
                             : json_text_parse(name, document, err);
}

static int check_root_only(const char *path, const struct stat *status, struct error *err)
{
    if (status->st_uid == 0 && (status->st_mode & (S_IWGRP | S_IWOTH)) == 0)
        return 0;
    error_set(err, 0, "%s holds managed settings, so root must own it and be its only writer",
              path);
    return fail_with_fix(err, "as root, run: chown root %s; chmod go-w %s", path, path);
}

static int check_managed(const char *path, const struct stat *status, struct error *err)
{
    autofree char *directory = path_parent(path);
    struct stat above;
    if (stat(directory, &above) < 0)
        return fail_errno(err, "cannot read %s", directory);
    return check_root_only(path, status, err) < 0 ? -1 : check_root_only(directory, &above, err);
}

/* A link to nothing is a file that cannot be read, not one that was never written. */
static bool is_missing(const char *path)
{
    int code = errno;
    char first;
    bool missing = code == ENOTDIR || (code == ENOENT && readlink(path, &first, 1) < 0);
    errno = code;
    return missing;
}

int document_read(const char *path, enum document_need need, struct document *document,
                  struct error *err)
{
    bool named = need == DOCUMENT_NAMED;
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (named ? 0 : O_NONBLOCK));
    if (fd < 0 && !named && is_missing(path))
        return 0;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(err, "cannot read the settings file %s", path);
    if (!named && !S_ISREG(status.st_mode))
        return fail(err, "the settings file %s is not a regular file", path);
    if (need == DOCUMENT_MANAGED && check_managed(path, &status, err) < 0)
        return -1;
    autobuf struct buf bytes = {0};
    if (status.st_size > DOCUMENT_MOST_BYTES)
        return refuse_size(path, err);
    if (read_all(fd, DOCUMENT_MOST_BYTES, &bytes) < 0)
        return errno == EFBIG ? refuse_size(path, err)
                              : fail_errno(err, "cannot read the settings file %s", path);
    return document_parse(path, buf_text(&bytes), bytes.len, document, err) < 0 ? -1 : 1;
}

void document_free(struct document *document)
{
    buf_free(&document->text);
    json_decref(steal(document->root));
    strv_free(&document->repeated);
}
