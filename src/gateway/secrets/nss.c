/* NSS is loaded only here, and in a child, since it starts threads and keeps state. Its interface
 * has been frozen for decades, so the few declarations below spare every build its headers. */
#include "gateway/secrets/nss.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#define BEGIN_MARK "-----BEGIN CERTIFICATE-----"

enum {
    TRUSTED_SERVER_CA = 0x18, /* CERTDB_VALID_CA | CERTDB_TRUSTED_CA */
    MOST_ROOTS = 16,
    MOST_DATABASE_BYTES = 4 << 20,
};

struct nss {
    int (*open)(const char *directory);
    void *(*key_slot)(void);
    int (*init_pin)(void *slot, const char *old, const char *pin);
    void *(*decode)(char *text, int len);
    int (*import)(void *slot, void *certificate, unsigned long key, const char *name, int unused);
    int (*set_trust)(void *database, void *certificate, unsigned trust[3]);
};

static bool load(struct nss *nss)
{
    void *library = dlopen("libsmime3.so", RTLD_NOW);
    return library && (*(void **)&nss->open = dlsym(library, "NSS_InitReadWrite")) &&
           (*(void **)&nss->key_slot = dlsym(library, "PK11_GetInternalKeySlot")) &&
           (*(void **)&nss->init_pin = dlsym(library, "PK11_InitPin")) &&
           (*(void **)&nss->decode = dlsym(library, "CERT_DecodeCertFromPackage")) &&
           (*(void **)&nss->import = dlsym(library, "PK11_ImportCert")) &&
           (*(void **)&nss->set_trust = dlsym(library, "CERT_ChangeCertTrust"));
}

/* Each step is committed as it is made. Only the first certificate, the authority, must succeed. */
static bool fill(const char *directory, char *pem)
{
    struct nss nss;
    autofree char *named = xasprintf("sql:%s", directory);
    void *slot = load(&nss) && nss.open(named) == 0 ? nss.key_slot() : NULL;
    if (!slot || nss.init_pin(slot, NULL, "") != 0)
        return false;
    int count = 0;
    for (char *at = strstr(pem, BEGIN_MARK); at && count < MOST_ROOTS;
         at = strstr(at + 1, BEGIN_MARK), count++) {
        autofree char *name = xasprintf("bawn %d", count);
        void *certificate = nss.decode(at, (int)strlen(at));
        bool added = certificate && nss.import(slot, certificate, 0, name, 0) == 0 &&
                     nss.set_trust(NULL, certificate, (unsigned[]){TRUSTED_SERVER_CA, 0, 0}) == 0;
        if (!added && count == 0)
            return false;
    }
    return true;
}

/* NSS needs a directory. The child both makes and removes it, so a run that is killed leaves none.
 */
static bool make_into(int copy, struct cursor pem)
{
    char directory[] = "/dev/shm/bawn-nss-XXXXXX";
    if (!mkdtemp(directory))
        return false;
    autofree char *text = xstrndup((const char *)pem.at, pem.left);
    autofree char *file = path_join(directory, "cert9.db");
    autobuf struct buf database = {0};
    bool made = fill(directory, text) && read_regular(file, MOST_DATABASE_BYTES, &database);
    (void)!remove_tree(AT_FDCWD, directory);
    return made && pwrite(copy, database.data, database.len, 0) == (ssize_t)database.len;
}

bool nss_make_database(struct cursor pem, struct buf *out)
{
    autoclose int copy = memory_file("cert9.db", "", 0);
    int status = -1;
    pid_t child = copy < 0 ? -1 : fork();
    if (child == 0)
        _exit(!make_into(copy, pem));
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0 &&
           read_all(copy, MOST_DATABASE_BYTES, out) == 0;
}
