/* A static program cannot load the host's modules: they belong to another C library, if there is
 * one. The linker sends the calls that would load some to the functions of this folder. */
#pragma once

/* Declares real_NAME, which is the C library's, and wrap_NAME, which stands for it. */
#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name);                                         \
    __typeof__(name) wrap_##name __asm__("__wrap_" #name)
