/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What the memory domains and keys of all devices have in common. Each kind of
 * device is a back end that registers itself here.
 */

#ifndef UCT_XRCINLINE_MD_H_
#define UCT_XRCINLINE_MD_H_

#include "address.h"
#include "compat.h"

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

/* A key that is a number has this bit, and any other is a pointer. */
#define UCT_XRCINLINE_KEY_IS_NUMBER UCS_BIT(63)

typedef struct {
    uint64_t          flags; /* beyond registering */
    size_t            max_reg;
    ucs_linear_func_t reg_cost;
    int               pins_pages;    /* when it registers them */
    int               may_be_cached; /* by UCP; preset to 1 */
    ucs_cpu_set_t     local_cpus;    /* preset to all */
} uct_xrcinline_md_attr_t;

typedef struct {
    int is_verbs;

    /* Name its memory domains, up to max, and return how many. */
    unsigned (*list_mds)(uct_md_resource_desc_t *resources, unsigned max);
    /* UCS_ERR_NO_ELEM means that the name is not one of them. */
    ucs_status_t (*md_open)(const char *name, const uct_md_config_t *config,
                            uct_md_h *md_p);
    void (*md_close)(uct_md_h md);
    void (*md_query)(uct_md_h md, uct_xrcinline_md_attr_t *attr);

    /* Both are NULL if it does not allocate. */
    ucs_status_t (*mem_alloc)(uct_md_h md, size_t *length_p, void **address_p,
                              unsigned flags, const char *name,
                              uct_mem_h *memh_p);
    ucs_status_t (*mem_free)(uct_md_h md, uct_mem_h memh);
    ucs_status_t (*mem_reg)(uct_md_h md, void *address, size_t length,
                            unsigned flags, uct_mem_h *memh_p);
    /* With a completion, it also revokes the keys. */
    void (*mem_dereg)(uct_md_h md, uct_mem_h memh, uct_completion_t *comp);

    uct_xrcinline_addr_kind_t key_kind;
    void (*mkey_pack)(uct_md_h md, uct_mem_h memh, int is_revocable,
                      void *buffer);
    /* Sets *handle_p only if the key needs releasing, or can give a pointer */
    ucs_status_t (*rkey_unpack)(const void *buffer, uct_rkey_t *rkey_p,
                                uct_xrcinline_key_t **handle_p);
    /* Like memcmp(); NULL if its keys are numbers */
    int (*rkey_compare)(uct_rkey_t first, uct_rkey_t second);

    ucs_status_t (*query_devices)(uct_md_h                   md,
                                  uct_tl_device_resource_t **devices_p,
                                  unsigned                  *num_devices_p);
    ucs_status_t (*iface_open)(uct_md_h md, uct_worker_h worker,
                               const uct_iface_params_t *params,
                               const uct_iface_config_t *config,
                               uct_iface_h              *iface_p);

    /* Registering it fills in the rest. */
    uct_md_ops_t    md_ops;
    ucs_list_link_t list;
} uct_xrcinline_backend_t;

#define UCT_XRCINLINE_BACKEND_OP(_entry) \
    UCT_XRCINLINE_FUNC(uct_xrcinline_backend_t, _entry)

/* What every back end's memory domain starts with */
typedef struct {
    uct_md_t                       super;
    const uct_xrcinline_backend_t *backend;
    uct_xrcinline_md_attr_t        attr; /* asked for once, as it is opened */
} uct_xrcinline_md_t;

/* Call from a static initializer. */
void uct_xrcinline_backend_register(uct_xrcinline_backend_t *backend);

extern ucs_list_link_t uct_xrcinline_backends;

/* These pass a call on to its back end. */
UCT_XRCINLINE_FUNC(uct_component_t, md_open)      uct_xrcinline_md_open;
UCT_XRCINLINE_FUNC(uct_component_t, rkey_ptr)     uct_xrcinline_rkey_ptr;
UCT_XRCINLINE_FUNC(uct_component_t, rkey_release) uct_xrcinline_rkey_release;
UCT_XRCINLINE_FUNC(uct_md_ops_t, mem_dereg)       uct_xrcinline_md_mem_dereg;
UCT_XRCINLINE_BACKEND_OP(rkey_unpack)             uct_xrcinline_key_unpack;
UCT_XRCINLINE_BACKEND_OP(rkey_compare)            uct_xrcinline_key_compare;
UCT_XRCINLINE_BACKEND_OP(query_devices)           uct_xrcinline_query_devices;
UCT_XRCINLINE_BACKEND_OP(iface_open)              uct_xrcinline_iface_open;

ucs_status_t uct_xrcinline_md_mkey_pack(uct_md_h md, uct_mem_h memh,
                                        unsigned flags, void *buffer);

/* In compat.c */
extern uct_iface_internal_ops_t uct_xrcinline_compat_iface_ops;
void uct_xrcinline_compat_init_md_ops(uct_xrcinline_backend_t *backend);
void uct_xrcinline_compat_init_component(uct_component_t *component);

#endif
