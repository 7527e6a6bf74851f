/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "component.h"
#include "settings.h"

#include <ucs/datastruct/arbiter.h>
#include <ucs/debug/memtrack_int.h>

#include <dlfcn.h>
#include <launch/choice.h>
#include <launch/conf.h>

/* UCP can use 64 at most. */
#define UCT_XRCINLINE_MAX_MDS 256

static _Thread_local unsigned uct_xrcinline_offer =
        UCT_XRCINLINE_OFFER_BY_SETTINGS;

void uct_xrcinline_set_offer(unsigned offer)
{
    uct_xrcinline_offer = offer;
}

/* Whether the loader will see each UCP context, and make the offer for it. A
 * program that loads UCX late may take ucp_init() straight from the library. */
static int uct_xrcinline_ucp_is_wrapped(void)
{
    void   *program = dlopen(NULL, RTLD_LAZY);
    Dl_info init;
    int     is_wrapped;

    is_wrapped = (dlsym(program, "uct_query_components") != NULL) &&
                 (dladdr(dlsym(program, "ucp_init_version"), &init) != 0) &&
                 (strstr(init.dli_fname, "libuct_xrcinline.") != NULL);
    dlclose(program);
    return is_wrapped;
}

/* With no context to look at, only the environment and the files are known. */
static void uct_xrcinline_tell_if_left_out(unsigned offer)
{
    xi_conf_setting_t setting;

    if (xi_conf_find_ucx("UCX_TLS", &setting) &&
        !xi_choice_allows_name(setting.value)) {
        xi_choice_tell("UCX_TLS", setting.value);
    } else if (!(offer & UCT_XRCINLINE_OFFER_VERBS) &&
               xi_conf_find_ucx("UCX_SHM_DEVICES", &setting) &&
               !xi_choice_allows_device(setting.value,
                                        UCT_XRCINLINE_SHM_DEVICE)) {
        xi_choice_tell("UCX_SHM_DEVICES", setting.value);
    }
}

/* UCP takes all that is listed, so there the verbs devices must be asked for.
 * UCT's own users name the device that they want. */
static unsigned uct_xrcinline_find_offer(uct_component_t *component)
{
    uct_xrcinline_wishes_t wishes;
    unsigned               offer;

    if (uct_xrcinline_offer != UCT_XRCINLINE_OFFER_BY_SETTINGS) {
        return uct_xrcinline_offer;
    }
    if (uct_xrcinline_ucp_is_wrapped()) {
        return UCT_XRCINLINE_OFFER_ALL;
    }

    /* Opening the memory device will report a bad setting again, and fail. */
    if (uct_xrcinline_settings_read_wishes(component, &wishes) != UCS_OK) {
        return UCT_XRCINLINE_OFFER_MEMORY;
    }
    if (!wishes.is_enabled) {
        return 0;
    }

    offer = ((wishes.verbs == UCS_YES) || (wishes.verbs == UCS_TRY)) ?
                    UCT_XRCINLINE_OFFER_ALL :
                    UCT_XRCINLINE_OFFER_MEMORY;
    uct_xrcinline_tell_if_left_out(offer);
    return offer;
}

static ucs_status_t
uct_xrcinline_query_md_resources(uct_component_t         *component,
                                 uct_md_resource_desc_t **resources_p,
                                 unsigned                *num_resources_p)
{
    unsigned                 offer = uct_xrcinline_find_offer(component);
    unsigned                 count = 0;
    uct_xrcinline_backend_t *backend;
    uct_md_resource_desc_t  *resources;

    resources = ucs_calloc(UCT_XRCINLINE_MAX_MDS, sizeof(*resources),
                           "xrcinline md resources");
    if (resources == NULL) {
        ucs_error("xrcinline: no memory for the list of memory domains");
        return UCS_ERR_NO_MEMORY;
    }

    ucs_list_for_each(backend, &uct_xrcinline_backends, list) {
        if (offer & (backend->is_verbs ? UCT_XRCINLINE_OFFER_VERBS :
                                         UCT_XRCINLINE_OFFER_MEMORY)) {
            count += backend->list_mds(resources + count,
                                       UCT_XRCINLINE_MAX_MDS - count);
        }
    }

    *resources_p     = resources;
    *num_resources_p = count;
    return UCS_OK;
}

static uct_component_t uct_xrcinline_component = {
    .name               = UCT_XRCINLINE_NAME,
    .query_md_resources = uct_xrcinline_query_md_resources,
    .md_open            = uct_xrcinline_md_open,
    .cm_open            = UCT_XRCINLINE_UNSUPPORTED,

    .rkey_ptr     = uct_xrcinline_rkey_ptr,
    .rkey_release = uct_xrcinline_rkey_release,
    .md_config    = { .name   = UCT_XRCINLINE_NAME " memory domain",
                      .prefix = UCT_XRCINLINE_CONFIG_PREFIX,
                      .table  = uct_xrcinline_md_config_table,
                      .size   = sizeof(uct_xrcinline_md_config_t) },
    .cm_config    = UCS_CONFIG_EMPTY_GLOBAL_LIST_ENTRY,
    .tl_list      = UCT_COMPONENT_TL_LIST_INITIALIZER(&uct_xrcinline_component),
    .md_vfs_init  = UCT_XRCINLINE_NOTHING
};

static uct_tl_t uct_xrcinline_tl = {
    .name          = UCT_XRCINLINE_NAME,
    .query_devices = uct_xrcinline_query_devices,
    .iface_open    = uct_xrcinline_iface_open,
    .config        = { .name   = UCT_XRCINLINE_NAME " transport",
                       .prefix = UCT_XRCINLINE_CONFIG_PREFIX,
                       .table  = uct_xrcinline_iface_config_table,
                       .size   = sizeof(uct_xrcinline_iface_config_t) }
};

int uct_xrcinline_is_registered(void)
{
    return !ucs_list_is_empty(&uct_xrcinline_component.tl_list);
}

/* With assertions, an arbiter's group has a guard after its tail. */
static int uct_xrcinline_ucx_has_assertions(void)
{
    ucs_arbiter_group_t room[4];
    const uint8_t      *guard = (const uint8_t *)(&room[0].tail + 1);

    memset(room, 1, sizeof(room));
    ucs_arbiter_group_init(room);
    return *guard == 0;
}

/* The loader has checked UCX's release, but its options change layouts too. */
static int uct_xrcinline_fits_ucx(void)
{
    return (uct_base_iface_t_class.size == sizeof(uct_base_iface_t)) &&
           (uct_base_ep_t_class.size == sizeof(uct_base_ep_t)) &&
           (uct_xrcinline_ucx_has_assertions() == UCS_ENABLE_ASSERT);
}

/* The module is never unloaded: UCX cannot take a component off its list. */
UCS_STATIC_INIT
{
    if (!uct_xrcinline_fits_ucx()) {
        ucs_warn("xrcinline: stepping aside: it was built for a "
                 "UCX " XRCINLINE_UCX_VERSION
                 " with other configure options than this one: rebuild it with "
                 "--with-ucx");
        return;
    }

    uct_xrcinline_compat_init_component(&uct_xrcinline_component);
    uct_component_register(&uct_xrcinline_component);
    uct_tl_register(&uct_xrcinline_component, &uct_xrcinline_tl);
}
