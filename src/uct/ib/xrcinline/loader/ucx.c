/* SPDX-License-Identifier: BSD-3-Clause */

#include "xrcinline_config.h"

#include "ucx.h"

#include "bind.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The second is the same code, and names no library of UCX's. */
#define UCT_XRCINLINE_TRANSPORT         "libxrcinline.so"
#define UCT_XRCINLINE_UNBOUND_TRANSPORT "libxrcinline-unbound.so"

/* As installed, or as in a wheel: libucp-1a2b3c4d.so.0.0.0 */
#define UCT_XRCINLINE_UCP         "libucp.so.0"
#define UCT_XRCINLINE_RENAMED_UCP "libucp-*.so*"

#define uct_xrcinline_loader_step_aside(_format, ...) \
    do { \
        if (!uct_xrcinline_loader.has_told) { \
            fprintf(stderr, "xrcinline: stepping aside: " _format "\n", \
                    __VA_ARGS__); \
        } \
        uct_xrcinline_loader.has_told = 1; \
    } while (0)

typedef struct {
    char path[PATH_MAX];
    int  is_renamed;
} uct_xrcinline_loader_folder_t;

static struct {
    pthread_mutex_t lock;
    void *_Atomic   transport;
    void           *ucp; /* of the UCX that it is in */
    int             has_told;
} uct_xrcinline_loader = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Where the library that holds an address really is. Returns 0 unless it is one
 * of UCX's, or this one. */
static int uct_xrcinline_loader_locate(const void                    *address,
                                       uct_xrcinline_loader_folder_t *folder)
{
    Dl_info info;
    char   *name;

    if ((dladdr(address, &info) == 0) ||
        (realpath(info.dli_fname, folder->path) == NULL)) {
        return 0;
    }

    name               = strrchr(folder->path, '/');
    *name++            = '\0';
    folder->is_renamed = (strchr(name, '-') != NULL);
    return strncmp(name, "libuc", strlen("libuc")) == 0;
}

/* The path of the libucp in a folder, to be freed, or NULL */
static char *
uct_xrcinline_loader_find_ucp(const uct_xrcinline_loader_folder_t *folder)
{
    const char    *name  = folder->is_renamed ? NULL : UCT_XRCINLINE_UCP;
    DIR           *files = folder->is_renamed ? opendir(folder->path) : NULL;
    struct dirent *file;
    char          *path;

    while ((files != NULL) && ((file = readdir(files)) != NULL)) {
        if (fnmatch(UCT_XRCINLINE_RENAMED_UCP, file->d_name, 0) == 0) {
            name = file->d_name;
            break;
        }
    }
    if ((name == NULL) || (asprintf(&path, "%s/%s", folder->path, name) < 0)) {
        path = NULL;
    }
    if (files != NULL) {
        closedir(files);
    }
    return path;
}

/* Only libucp knows the release. */
static const char *uct_xrcinline_loader_ucx_version(void *ucp)
{
    const char *(*get_version)(void) =
            (ucp != NULL) ? dlsym(ucp, "ucp_get_version_string") : NULL;

    return (get_version != NULL) ? get_version() : "of an unknown release";
}

static void *uct_xrcinline_loader_open(const uct_xrcinline_loader_folder_t *ucx,
                                       const char *ucp_path)
{
    const char *version =
            uct_xrcinline_loader_ucx_version(uct_xrcinline_loader.ucp);
    const char                   *plugins = getenv("UCX_PLUGIN_PATH"), *error;
    char                          path[PATH_MAX + NAME_MAX];
    uct_xrcinline_loader_folder_t ours;
    void                         *transport;

    if (!uct_xrcinline_loader_locate(uct_xrcinline_loader_open, &ours)) {
        uct_xrcinline_loader_step_aside("%s",
                                        "its files are gone: reinstall it");
        return NULL;
    }

    if (strcmp(version, XRCINLINE_UCX_VERSION) != 0) {
        uct_xrcinline_loader_step_aside(
                "it was built for UCX %s, and this program has UCX %s (in %s): "
                "rebuild it with --with-ucx, or see to LD_LIBRARY_PATH",
                XRCINLINE_UCX_VERSION, version, ucx->path);

        /* An earlier release would warn of what xrcinline-run has set. */
        if ((plugins != NULL) && (strcmp(plugins, ours.path) == 0)) {
            unsetenv("UCX_PLUGIN_PATH");
        }
        return NULL;
    }

    snprintf(path, sizeof(path), "%s/%s", ours.path,
             ucx->is_renamed ? UCT_XRCINLINE_UNBOUND_TRANSPORT :
                               UCT_XRCINLINE_TRANSPORT);
    transport = ucx->is_renamed ? uct_xrcinline_loader_bind(path, ucp_path) :
                                  dlopen(path, RTLD_NOW);
    if (transport == NULL) {
        error = dlerror();
        uct_xrcinline_loader_step_aside(
                "%s; reinstall xrcinline and what it needs",
                (error != NULL) ? error : strerror(errno));
    }
    return transport;
}

/* Under the usual names, the transport gets the libraries that were the first
 * to be loaded, whichever have called. */
static void uct_xrcinline_loader_try(uct_xrcinline_loader_folder_t ucx)
{
    void *uct = dlopen("libuct.so.0", RTLD_LAZY | RTLD_NOLOAD);
    char *ucp_path;

    if (!ucx.is_renamed && (uct != NULL)) {
        uct_xrcinline_loader_locate(dlsym(uct, "uct_query_components"), &ucx);
    }

    ucp_path = uct_xrcinline_loader_find_ucp(&ucx);
    uct_xrcinline_loader.ucp =
            (ucp_path != NULL) ? dlopen(ucp_path, RTLD_LAZY) : NULL;
    uct_xrcinline_loader.transport = uct_xrcinline_loader_open(&ucx, ucp_path);
    free(ucp_path);
}

/* A program may have several copies of UCX. The first that fits gets it. */
void uct_xrcinline_loader_load(const void *address)
{
    uct_xrcinline_loader_folder_t ucx;

    if ((uct_xrcinline_loader.transport != NULL) ||
        (!uct_xrcinline_loader_locate(address, &ucx) &&
         !uct_xrcinline_loader_locate(
                 uct_xrcinline_loader_find_in_ucp("ucp_cleanup"), &ucx))) {
        return;
    }

    pthread_mutex_lock(&uct_xrcinline_loader.lock);
    if (uct_xrcinline_loader.transport == NULL) {
        uct_xrcinline_loader_try(ucx);
    }
    pthread_mutex_unlock(&uct_xrcinline_loader.lock);
}

void *uct_xrcinline_loader_transport_for(const void *ucp_init)
{
    void *transport = uct_xrcinline_loader.transport;

    return ((transport != NULL) &&
            (dlsym(uct_xrcinline_loader.ucp, "ucp_init_version") == ucp_init)) ?
                   transport :
                   NULL;
}

static int uct_xrcinline_loader_note_ucp(struct dl_phdr_info *library,
                                         size_t size __attribute__((unused)),
                                         void  *path)
{
    *(const char **)path = library->dlpi_name;
    return fnmatch("*/libucp[-.]*", library->dlpi_name, 0) == 0;
}

void *uct_xrcinline_loader_find_in_ucp(const char *name)
{
    const char *path;
    void       *ucp;

    ucp = dl_iterate_phdr(uct_xrcinline_loader_note_ucp, &path) ?
                  dlopen(path, RTLD_LAZY | RTLD_NOLOAD) :
                  NULL;
    return (ucp != NULL) ? dlsym(ucp, name) : NULL;
}
