/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * libuct_xrcinline.so itself, which loads the transport once UCX is there.
 *
 * It links no part of UCX. So it can be preloaded into any program without
 * bringing a UCX of its own, and can check the release before the transport's
 * symbols are bound to it.
 */

#include "next.h"
#include "ompi.h"
#include "ucx.h"

#include <string.h>
#include <uct/ib/xrcinline/ucp/init.h>

/* As in ucs_status_t */
#define UCT_XRCINLINE_ERR_NO_DEVICE   (-14)
#define UCT_XRCINLINE_ERR_UNSUPPORTED (-22)

UCT_XRCINLINE_EXPORT int  ucs_module_global_init(void);
UCT_XRCINLINE_EXPORT void ucs_load_modules(const char *framework,
                                           const char *modules, void *init_once,
                                           unsigned flags);
UCT_XRCINLINE_EXPORT uct_xrcinline_ucp_init_func_t ucp_init_version;

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): AddressSanitizer's name */
UCT_XRCINLINE_EXPORT const char *__asan_default_options(void);

/* libucs calls this in a module that it has found by itself. */
int ucs_module_global_init(void)
{
    uct_xrcinline_loader_load(__builtin_return_address(0));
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

    if (next == NULL) {
        return;
    }

    next(framework, modules, init_once, flags);
    if (strcmp(framework, "uct") == 0) {
        uct_xrcinline_loader_load(next);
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
    void                               *transport;
    signed char                         status;

    /* After a tail call, the return address is not the caller's. */
    if ((next == NULL) &&
        ((next = uct_xrcinline_loader_find_in_ucp(__func__)) == NULL)) {
        return UCT_XRCINLINE_ERR_UNSUPPORTED;
    }

    uct_xrcinline_loader_load(next);
    transport = uct_xrcinline_loader_transport_for(next);
    if (transport != NULL) {
        init   = dlsym(transport, "uct_xrcinline_ucp_init");
        status = init(next, major, minor, params, config, context_p);
    } else {
        status = next(major, minor, params, config, context_p);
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
