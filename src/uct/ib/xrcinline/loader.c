/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * libuct_xrcinline.so itself, which loads the transport once UCX is there.
 *
 * It links no part of UCX. So it can be preloaded into any program without
 * bringing a UCX of its own, and can check the release before the transport's
 * symbols are bound to it.
 */

#include "xrcinline_config.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UCT_XRCINLINE_EXPORT __attribute__((visibility("default")))

#define UCT_XRCINLINE_TRANSPORT "libxrcinline.so"

#define uct_xrcinline_step_aside(_format, ...) \
    fprintf(stderr, "xrcinline: stepping aside: " _format "\n", __VA_ARGS__)

UCT_XRCINLINE_EXPORT int  ucs_module_global_init(void);
UCT_XRCINLINE_EXPORT void ucs_load_modules(const char *framework,
                                           const char *modules, void *init_once,
                                           unsigned flags);

/* The real path of the file that holds this address. Returns 0 if unknown. */
static int uct_xrcinline_loader_find_file(const void *address, char *path)
{
    Dl_info info;

    return (dladdr(address, &info) != 0) &&
           (realpath(info.dli_fname, path) != NULL);
}

static void *
uct_xrcinline_loader_open_beside(const char *file, const char *name, int mode)
{
    char path[PATH_MAX + NAME_MAX];

    snprintf(path, sizeof(path), "%.*s/%s", (int)(strrchr(file, '/') - file),
             file, name);
    return dlopen(path, mode | RTLD_LOCAL);
}

/* Only libucp knows the release. */
static const char *uct_xrcinline_loader_ucx_version(const char *uct_file)
{
    void *ucp = uct_xrcinline_loader_open_beside(uct_file, "libucp.so.0",
                                                 RTLD_LAZY);
    const char *(*get_version)(void) =
            (ucp != NULL) ? dlsym(ucp, "ucp_get_version_string") : NULL;

    return (get_version != NULL) ? get_version() : "of an unknown release";
}

static void uct_xrcinline_loader_load(void)
{
    void       *uct = dlopen("libuct.so.0", RTLD_LAZY | RTLD_NOLOAD);
    char        file[PATH_MAX];
    const char *version;

    if ((uct == NULL) || !uct_xrcinline_loader_find_file(
                                 dlsym(uct, "uct_query_components"), file)) {
        uct_xrcinline_step_aside(
                "it was built for UCX %s, and this program has a private copy "
                "of UCX under another name: make it use the installed one",
                XRCINLINE_UCX_VERSION);
        return;
    }

    version = uct_xrcinline_loader_ucx_version(file);
    if (strcmp(version, XRCINLINE_UCX_VERSION) != 0) {
        uct_xrcinline_step_aside(
                "it was built for UCX %s, and this program has UCX %s (%s): "
                "rebuild it with --with-ucx, or see to LD_LIBRARY_PATH",
                XRCINLINE_UCX_VERSION, version, file);
    } else if (!uct_xrcinline_loader_find_file(uct_xrcinline_loader_load,
                                               file) ||
               (uct_xrcinline_loader_open_beside(file, UCT_XRCINLINE_TRANSPORT,
                                                 RTLD_NOW) == NULL)) {
        uct_xrcinline_step_aside("%s; reinstall xrcinline and what it needs",
                                 dlerror());
    }
}

/* UCX calls this in a module that it has found by itself. */
int ucs_module_global_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, uct_xrcinline_loader_load);
    return 0;
}

/*
 * Until UCX_PLUGIN_PATH came, UCX loaded only the modules that it was built
 * with. A preloaded loader stands in for that function, which libuct calls
 * whenever and however it was loaded itself.
 */
void ucs_load_modules(const char *framework, const char *modules,
                      void *init_once, unsigned flags)
{
    __typeof__(ucs_load_modules) *next = dlsym(RTLD_NEXT, __func__);
    Dl_info                       caller;
    void                         *handle;

    /* After a dlopen, only the caller's own dependencies have it. */
    if ((next == NULL) && (dladdr(__builtin_return_address(0), &caller) != 0)) {
        handle = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        next   = (handle != NULL) ? dlsym(handle, __func__) : NULL;
    }

    if ((next != NULL) && (next != ucs_load_modules)) {
        next(framework, modules, init_once, flags);
    }
    if (strcmp(framework, "uct") == 0) {
        ucs_module_global_init();
    }
}
