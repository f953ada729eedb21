/* One JSON document through all three readers. Codex's takes a tree, so JSON serves for its TOML.
 */
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/protocol/policy_codec.h"

static void read_with(int (*reader)(const struct source *source, struct error *err),
                      const struct document *document)
{
    const struct settings_request request = {0};
    autopolicy struct policy policy = {.home = xstrdup("/nonexistent"),
                                       .workspace = xstrdup("/nonexistent/work"),
                                       .start = xstrdup("/nonexistent/work")};
    struct loader loader = {&request, &policy, .etc = "/nonexistent", .alone = true};
    const struct source source = {&loader, LAYER_NAMED, "/nonexistent/s.json",
                                  .document = document};
    struct error err = {0};
    if (reader(&source, &err) < 0 && err.text[0] == '\0')
        abort();
    autobuf struct buf sent = {0};
    policy_write(&sent, &policy, FOR_GATEWAY);
    struct cursor bytes = cursor_over(sent.data, sent.len);
    autopolicy struct policy copy = {0};
    if (policy_read(&bytes, &copy, &err) < 0)
        abort();
    (void)loader_end(&loader, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autodocument struct document document = {0};
    struct error err;
    if (document_parse("s.json", size ? (const char *)data : "", size, &document, &err) < 0)
        return 0;
    read_with(bawn_format_read, &document);
    read_with(claude_read_file, &document);
    read_with(codex_read_file, &document);
    return 0;
}
