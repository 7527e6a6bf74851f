/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * libuct_xrcinline.so itself, which loads the transport once UCX is there.
 *
 * It links no part of UCX. So it can be preloaded into any program without
 * bringing a UCX of its own, and can check the release before the transport's
 * symbols are bound to it.
 */

#include "xrcinline_config.h"

#include "next.h"
#include "ompi.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uct/ib/xrcinline/ucp/init.h>

#define UCT_XRCINLINE_TRANSPORT "libxrcinline.so"

/* As in ucs_status_t */
#define UCT_XRCINLINE_ERR_NO_DEVICE   (-14)
#define UCT_XRCINLINE_ERR_UNSUPPORTED (-22)

#define uct_xrcinline_step_aside(_format, ...) \
    fprintf(stderr, "xrcinline: stepping aside: " _format "\n", __VA_ARGS__)

UCT_XRCINLINE_EXPORT int  ucs_module_global_init(void);
UCT_XRCINLINE_EXPORT void ucs_load_modules(const char *framework,
                                           const char *modules, void *init_once,
                                           unsigned flags);
UCT_XRCINLINE_EXPORT uct_xrcinline_ucp_init_func_t ucp_init_version;

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): AddressSanitizer's name */
UCT_XRCINLINE_EXPORT const char *__asan_default_options(void);

static void *uct_xrcinline_loader_transport;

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
        return;
    }

    if (uct_xrcinline_loader_find_file(uct_xrcinline_loader_load, file)) {
        uct_xrcinline_loader_transport = uct_xrcinline_loader_open_beside(
                file, UCT_XRCINLINE_TRANSPORT, RTLD_NOW);
    }
    if (uct_xrcinline_loader_transport == NULL) {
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
    __typeof__(ucs_load_modules) *next = uct_xrcinline_loader_next(
            __func__, ucs_load_modules, __builtin_return_address(0));

    if (next != NULL) {
        next(framework, modules, init_once, flags);
    }
    if (strcmp(framework, "uct") == 0) {
        ucs_module_global_init();
    }
}

/* This is what ucp_init() calls. The transport adds itself to the context, if
 * it has loaded, and if the context is of the UCX that it has loaded into. */
signed char ucp_init_version(unsigned major, unsigned minor,
                             const struct ucp_params *params,
                             const struct ucp_config *config,
                             struct ucp_context     **context_p)
{
    const void                    *caller = __builtin_return_address(0);
    uct_xrcinline_ucp_init_func_t *next =
            uct_xrcinline_loader_next(__func__, ucp_init_version, caller);
    __typeof__(uct_xrcinline_ucp_init) *init;
    void                               *installed = NULL;
    signed char                         status;

    ucs_module_global_init();
    if (uct_xrcinline_loader_transport != NULL) {
        installed = dlsym(uct_xrcinline_loader_transport, __func__);
    }

    if ((installed != NULL) && ((next == installed) || (next == NULL))) {
        init = dlsym(uct_xrcinline_loader_transport, "uct_xrcinline_ucp_init");
        status = init(installed, major, minor, params, config, context_p);
    } else if (next != NULL) {
        status = next(major, minor, params, config, context_p);
    } else {
        return UCT_XRCINLINE_ERR_UNSUPPORTED;
    }

    if ((status == 0) && uct_xrcinline_ompi_decline(*context_p, caller)) {
        *context_p = NULL;
        return UCT_XRCINLINE_ERR_NO_DEVICE;
    }
    return status;
}

/* The sanitizer refuses to start behind a preloaded library, lest that have a
 * malloc(). xrcinline-run says the same in ASAN_OPTIONS, for a program that has
 * its own of this function. */
__attribute__((no_sanitize_address)) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
