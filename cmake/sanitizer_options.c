/* Linked into each program of a sanitized build. Some start with no variables, and all leave their
 * memory to the kernel at the end. The unit tests look for leaks. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
