#include "lib/policy/rebuildable.h"

#include "lib/base/text.h"

const char *rebuildable_marker(const char *name)
{
    static const char *const markers[][2] = {
        {"node_modules", ""},   {"__pycache__", ""},
        {".pytest_cache", ""},  {".mypy_cache", ""},
        {".ruff_cache", ""},    {".tox", ""},
        {".nox", ""},           {".gradle", ""},
        {".next", ""},          {".nuxt", ""},
        {".turbo", ""},         {".parcel-cache", ""},
        {".pnpm-store", ""},    {".venv", "pyvenv.cfg"},
        {"venv", "pyvenv.cfg"}, {"target", "CACHEDIR.TAG"},
    };
    for (size_t i = 0; i < ARRAY_LEN(markers); i++) {
        if (streq(name, markers[i][0]))
            return markers[i][1];
    }
    return NULL;
}
