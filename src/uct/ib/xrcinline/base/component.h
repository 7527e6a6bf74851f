/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The UCT component and its one transport. Each kind of device is a back end
 * that registers itself here, and has memory domains of its own.
 */

#ifndef UCT_XRCINLINE_COMPONENT_H_
#define UCT_XRCINLINE_COMPONENT_H_

#include "address.h"

#include <uct/base/uct_iface.h>
#include <uct/base/uct_md.h>

/* Entries for the operation tables, whatever their signature */
#define UCT_XRCINLINE_UNSUPPORTED \
    ((void *)ucs_empty_function_return_unsupported)
#define UCT_XRCINLINE_SUCCESS ((void *)ucs_empty_function_return_success)
#define UCT_XRCINLINE_NOTHING ((void *)ucs_empty_function)

typedef struct uct_xrcinline_key uct_xrcinline_key_t;

/* What an unpacked key's handle points to */
struct uct_xrcinline_key {
    ucs_status_t (*get_pointer)(uct_xrcinline_key_t *key, uint64_t address,
                                void **pointer_p);
    void (*release)(uct_xrcinline_key_t *key);
};

typedef struct {
    /* Name its memory domains, up to max, and return how many. */
    unsigned (*list_mds)(uct_md_resource_desc_t *resources, unsigned max);
    /* UCS_ERR_NO_ELEM means that the name is not one of them. */
    uct_component_md_open_func_t md_open;
    uct_xrcinline_addr_kind_t    key_kind;
    /* Sets *handle_p only if the key needs releasing, or can give a pointer */
    ucs_status_t (*rkey_unpack)(const void *buffer, uct_rkey_t *rkey_p,
                                uct_xrcinline_key_t **handle_p);
    ucs_status_t (*query_devices)(uct_md_h                   md,
                                  uct_tl_device_resource_t **devices_p,
                                  unsigned                  *num_devices_p);
    ucs_status_t (*iface_open)(uct_md_h md, uct_worker_h worker,
                               const uct_iface_params_t *params,
                               const uct_iface_config_t *config,
                               uct_iface_h              *iface_p);
    ucs_list_link_t list;
} uct_xrcinline_backend_t;

/* What every back end's memory domain starts with */
typedef struct {
    uct_md_t                       super;
    const uct_xrcinline_backend_t *backend;
} uct_xrcinline_md_t;

/* Call from a static initializer. */
void uct_xrcinline_backend_register(uct_xrcinline_backend_t *backend);

#endif
