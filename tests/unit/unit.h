/* cmocka, after the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka has a macro of this name too. */
#undef fail

#include <cmocka.h>
