/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "md.h"

UCS_LIST_HEAD(uct_xrcinline_backends);

void uct_xrcinline_backend_register(uct_xrcinline_backend_t *backend)
{
    uct_xrcinline_compat_init_md_ops(backend);
    ucs_list_add_tail(&uct_xrcinline_backends, &backend->list);
}

static void uct_xrcinline_md_init(uct_xrcinline_md_t      *md,
                                  uct_xrcinline_backend_t *backend,
                                  uct_component_t         *component)
{
    *md = (uct_xrcinline_md_t){ { &backend->md_ops, component },
                                backend,
                                { .may_be_cached = 1 } };
    memset(&md->attr.local_cpus, 0xff, sizeof(md->attr.local_cpus));
    backend->md_query(&md->super, &md->attr);
    md->attr.flags |= UCT_MD_FLAG_REG | UCT_MD_FLAG_NEED_RKEY;
}

ucs_status_t
uct_xrcinline_md_open(uct_component_t *component, const char *md_name,
                      const uct_md_config_t *config, uct_md_h *md_p)
{
    uct_xrcinline_backend_t *backend;
    ucs_status_t             status;

    ucs_list_for_each(backend, &uct_xrcinline_backends, list) {
        status = backend->md_open(md_name, config, md_p);
        if (status == UCS_ERR_NO_ELEM) {
            continue;
        }
        if (status == UCS_OK) {
            uct_xrcinline_md_init(ucs_derived_of(*md_p, uct_xrcinline_md_t),
                                  backend, component);
        }
        return status;
    }

    ucs_error("xrcinline: there is no memory domain '%s'; 'ucx_info -d' lists "
              "them",
              md_name);
    return UCS_ERR_NO_DEVICE;
}

ucs_status_t uct_xrcinline_md_mem_dereg(uct_md_h                         tl_md,
                                        const uct_md_mem_dereg_params_t *params)
{
    const uct_xrcinline_md_t *md = ucs_derived_of(tl_md, uct_xrcinline_md_t);
    unsigned                  flags =
            UCT_MD_MEM_DEREG_FIELD_VALUE(params, flags, FIELD_FLAGS, 0);

    UCT_MD_MEM_DEREG_CHECK_PARAMS(
            params, (md->attr.flags & UCT_XRCINLINE_MD_FLAGS_REVOKE));
    md->backend->mem_dereg(
            tl_md, params->memh,
            (flags & UCT_MD_MEM_DEREG_FLAG_INVALIDATE) ? params->comp : NULL);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_md_mkey_pack(uct_md_h tl_md, uct_mem_h memh,
                                        unsigned flags, void *buffer)
{
    const uct_xrcinline_md_t *md = ucs_derived_of(tl_md, uct_xrcinline_md_t);

    if ((flags & ~UCT_XRCINLINE_PACK_FLAGS_REVOKE) ||
        ((flags != 0) && !(md->attr.flags & UCT_XRCINLINE_MD_FLAGS_REVOKE))) {
        return UCS_ERR_UNSUPPORTED;
    }

    md->backend->mkey_pack(tl_md, memh, flags != 0, buffer);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_key_unpack(const void *buffer, uct_rkey_t *rkey_p,
                                      uct_xrcinline_key_t **handle_p)
{
    const uct_xrcinline_addr_hdr_t *hdr = buffer;
    uct_xrcinline_backend_t        *backend;

    ucs_list_for_each(backend, &uct_xrcinline_backends, list) {
        if (hdr->kind == backend->key_kind) {
            *handle_p = NULL;
            return backend->rkey_unpack(buffer, rkey_p, handle_p);
        }
    }

    ucs_error("xrcinline: the peer's remote key is corrupt, or for a kind of "
              "device that this build lacks: pass all of it, unchanged, from "
              "the same xrcinline build");
    return UCS_ERR_INVALID_PARAM;
}

/* Only one back end has keys that are pointers. */
int uct_xrcinline_key_compare(uct_rkey_t first, uct_rkey_t second)
{
    uct_xrcinline_backend_t *backend;

    ucs_list_for_each(backend, &uct_xrcinline_backends, list) {
        if ((backend->rkey_compare != NULL) &&
            !((first | second) & UCT_XRCINLINE_KEY_IS_NUMBER)) {
            return backend->rkey_compare(first, second);
        }
    }
    return (first > second) - (first < second);
}

ucs_status_t uct_xrcinline_rkey_ptr(uct_component_t *component UCS_V_UNUSED,
                                    uct_rkey_t rkey UCS_V_UNUSED, void *handle,
                                    uint64_t address, void **pointer_p)
{
    uct_xrcinline_key_t *key = handle;

    return (key != NULL) ? key->get_pointer(key, address, pointer_p) :
                           UCS_ERR_UNREACHABLE;
}

ucs_status_t uct_xrcinline_rkey_release(uct_component_t *component UCS_V_UNUSED,
                                        uct_rkey_t       rkey UCS_V_UNUSED,
                                        void            *handle)
{
    uct_xrcinline_key_t *key = handle;

    if (key != NULL) {
        key->release(key);
    }
    return UCS_OK;
}

ucs_status_t uct_xrcinline_query_devices(uct_md_h                   md,
                                         uct_tl_device_resource_t **devices_p,
                                         unsigned *num_devices_p)
{
    return ucs_derived_of(md, uct_xrcinline_md_t)
            ->backend->query_devices(md, devices_p, num_devices_p);
}

ucs_status_t uct_xrcinline_iface_open(uct_md_h md, uct_worker_h worker,
                                      const uct_iface_params_t *params,
                                      const uct_iface_config_t *config,
                                      uct_iface_h              *iface_p)
{
    return ucs_derived_of(md, uct_xrcinline_md_t)
            ->backend->iface_open(md, worker, params, config, iface_p);
}
