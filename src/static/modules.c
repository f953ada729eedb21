/* What is otherwise loaded at need. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/documents/parsers/parsers.h"
#include "static/wrap.h"

#include <dlfcn.h>
#include <iconv.h>
#include <nss.h>

WRAP(dlopen);
WRAP(dlsym);
WRAP(iconv_open);

#define PARSER(name)                                                                               \
    {                                                                                              \
#name, (void *)(name)                                                                      \
    }

static const struct {
    const char *name;
    void *function;
} parsers[] = {PARSER(bawn_toml_to_json), PARSER(bawn_normalize), PARSER(bawn_filter_toml),
               PARSER(bawn_filter_yaml), PARSER(bawn_filter_xml)};

void *wrap_dlopen(const char *path, int flags)
{
    (void)flags;
    return path && ends_with(path, PARSERS_MODULE) ? (void *)parsers : NULL;
}

void *wrap_dlsym(void *module, const char *name)
{
    for (size_t i = 0; module == parsers && i < ARRAY_LEN(parsers); i++) {
        if (streq(parsers[i].name, name))
            return parsers[i].function;
    }
    return NULL;
}

/* UCS-2 is built in. A file with a character beyond it is refused as no text. */
iconv_t wrap_iconv_open(const char *to, const char *from)
{
    return real_iconv_open(to, streq(from, "UTF-16LE") ? "UCS-2LE" : "UCS-2BE");
}

__attribute__((constructor)) static void use_built_in_services(void)
{
    static const char *const databases[] = {"passwd", "group", "initgroups", "services"};
    for (size_t i = 0; i < ARRAY_LEN(databases); i++)
        (void)__nss_configure_lookup(databases[i], "files");
    (void)__nss_configure_lookup("hosts", "files dns");
}
