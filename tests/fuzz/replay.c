/* Stands in for libFuzzer under any compiler: gives a fuzzer each file of a directory, whole and
 * cut short, since truncation is what parsers most often get wrong. */
#include "fuzzer.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_CUTS = 256
};

/* The block is exactly as long as the input, so that AddressSanitizer sees any read past it. */
static bool replay_prefix(int fd, size_t size)
{
    uint8_t *data = malloc(size ? size : 1);
    bool complete = data && pread(fd, data, size, 0) == (ssize_t)size;
    if (complete)
        LLVMFuzzerTestOneInput(data, size);
    free(data);
    return complete;
}

static bool replay_file(int directory, const char *name)
{
    (void)fprintf(stderr, "%s\n", name);
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    bool ok = fstat(fd, &status) == 0 && replay_prefix(fd, (size_t)status.st_size);
    for (off_t size = 0; ok && size < status.st_size; size += 1 + status.st_size / MAX_CUTS)
        ok = replay_prefix(fd, (size_t)size);
    close(fd);
    return ok;
}

int main(int argc, char **argv)
{
    DIR *seeds = argc == 2 ? opendir(argv[1]) : NULL;
    if (!seeds) {
        (void)fprintf(stderr, "usage: %s DIRECTORY-OF-SEEDS\n", argv[0]);
        return 2;
    }
    bool ok = true;
    size_t count = 0;
    for (const struct dirent *entry; ok && (entry = readdir(seeds));) {
        if (entry->d_name[0] == '.')
            continue;
        ok = replay_file(dirfd(seeds), entry->d_name);
        count++;
    }
    closedir(seeds);
    if (ok && count > 0)
        return 0;
    (void)fprintf(stderr, "%s: %s\n", argv[1], ok ? "no seeds" : "cannot read that seed");
    return 1;
}
