/* TOML, through toml++. It is a module that bawn loads only to read a TOML file, so that no other
 * start pays for the C++ library. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TOML_MODULE "libexec/bawn/bawn-toml.so"

/* Returns the document as JSON text, or NULL with "LINE:COLUMN: what is wrong" in *problem.
 * The caller frees both. */
char *bawn_toml_to_json(const char *text, size_t len, char **problem);

#ifdef __cplusplus
}
#endif
