/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "mem.h"

#include <ucm/api/ucm.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/sys.h>

static int
uct_xrcinline_verbs_region_register(uct_xrcinline_verbs_region_t *region,
                                    uct_xrcinline_verbs_md_t *md, void *address,
                                    size_t length, unsigned access)
{
    struct ibv_mr *mr = uct_xrcinline_verbs_device_register(
            &md->device, address, length, access, region->offset);

    if (mr == NULL) {
        return 0;
    }

    region->old_mr       = region->mr;
    region->mr           = mr;
    region->lkey         = mr->lkey;
    region->is_read_only = !(access & IBV_ACCESS_LOCAL_WRITE);
    return 1;
}

static unsigned
uct_xrcinline_verbs_mem_full_access(const uct_xrcinline_verbs_md_t *md)
{
    return IBV_ACCESS_LOCAL_WRITE |
           uct_xrcinline_verbs_device_remote_access(&md->device);
}

#if UCT_XRCINLINE_MD_CACHES
static ucs_status_t
uct_xrcinline_verbs_rcache_reg(void *md, ucs_rcache_t *rcache UCS_V_UNUSED,
                               void                *arg UCS_V_UNUSED,
                               ucs_rcache_region_t *cached,
                               uint16_t             flags UCS_V_UNUSED)
{
    uct_xrcinline_verbs_region_t *region =
            ucs_derived_of(cached, uct_xrcinline_verbs_region_t);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the cache keeps integers */
    void *start = (void *)cached->super.start;

    region->is_cached = 1;
    region->mr        = NULL;
    region->offset    = uct_xrcinline_verbs_device_new_offset(
               &uct_xrcinline_verbs_md(md)->device);
    return uct_xrcinline_verbs_region_register(
                   region, md, start, cached->super.end - cached->super.start,
                   uct_xrcinline_verbs_mem_full_access(md)) ?
                   UCS_OK :
                   UCS_ERR_IO_ERROR;
}

static void uct_xrcinline_verbs_rcache_dereg(void         *md,
                                             ucs_rcache_t *rcache UCS_V_UNUSED,
                                             ucs_rcache_region_t *cached)
{
    uct_xrcinline_verbs_device_deregister(
            &uct_xrcinline_verbs_md(md)->device,
            ucs_derived_of(cached, uct_xrcinline_verbs_region_t)->mr);
}

static void uct_xrcinline_verbs_rcache_dump(void         *md UCS_V_UNUSED,
                                            ucs_rcache_t *rcache UCS_V_UNUSED,
                                            ucs_rcache_region_t *cached,
                                            char *text, size_t max)
{
    snprintf(text, max, "lkey 0x%x",
             ucs_derived_of(cached, uct_xrcinline_verbs_region_t)->lkey);
}

ucs_status_t
uct_xrcinline_verbs_mem_init(uct_xrcinline_verbs_md_t        *md,
                             const uct_xrcinline_md_config_t *config)
{
    static const ucs_rcache_ops_t ops    = { uct_xrcinline_verbs_rcache_reg,
                                             uct_xrcinline_verbs_rcache_dereg,
                                             uct_xrcinline_verbs_rcache_dump };
    ucs_rcache_params_t           params = { .region_struct_size =
                                                     sizeof(uct_xrcinline_verbs_region_t),
                                             .max_alignment = ucs_get_page_size(),
                                             .ucm_events = UCM_EVENT_VM_UNMAPPED,
                                             .ops        = &ops,
                                             .context    = md };
    ucs_status_t                  status;

    if (config->verbs.use_rcache == UCS_NO) {
        return UCS_OK;
    }

    uct_md_set_rcache_params(&params, &config->rcache);
    md->rcache_overhead = uct_md_rcache_overhead(&config->rcache);
    status = ucs_rcache_create(&params, UCT_XRCINLINE_NAME, NULL, &md->rcache);
    if (status == UCS_OK) {
        return UCS_OK;
    }

    md->rcache = NULL;
    ucs_log((config->verbs.use_rcache == UCS_YES) ? UCS_LOG_LEVEL_ERROR :
                                                    UCS_LOG_LEVEL_DIAG,
            "xrcinline: %s: no registration cache: %s; check UCX_MEM_EVENTS, "
            "or set UCX_XRCINLINE_RCACHE=n",
            md->device.name, ucs_status_string(status));
    return (config->verbs.use_rcache == UCS_YES) ? status : UCS_OK;
}

static uct_mem_h
uct_xrcinline_verbs_mem_reg_cached(const uct_xrcinline_verbs_md_t *md,
                                   void *address, size_t length)
{
    ucs_rcache_region_t *cached;

    return ((md->rcache != NULL) &&
            (ucs_rcache_get(md->rcache, address, length, PROT_READ | PROT_WRITE,
                            NULL, &cached) == UCS_OK)) ?
                   cached :
                   NULL;
}
#else
ucs_status_t uct_xrcinline_verbs_mem_init(
        uct_xrcinline_verbs_md_t        *md UCS_V_UNUSED,
        const uct_xrcinline_md_config_t *config UCS_V_UNUSED)
{
    return UCS_OK;
}

static uct_mem_h uct_xrcinline_verbs_mem_reg_cached(
        const uct_xrcinline_verbs_md_t *md UCS_V_UNUSED,
        void *address UCS_V_UNUSED, size_t length UCS_V_UNUSED)
{
    return NULL;
}
#endif

void uct_xrcinline_verbs_mem_cleanup(uct_xrcinline_verbs_md_t *md)
{
    if (md->rcache != NULL) {
        ucs_rcache_destroy(md->rcache);
    }
}

static ucs_status_t
uct_xrcinline_verbs_mem_reg_uncached(uct_xrcinline_verbs_md_t *md,
                                     void *address, size_t length,
                                     unsigned flags, uct_mem_h *memh_p)
{
    uct_xrcinline_verbs_region_t *region =
            ucs_calloc(1, sizeof(*region), "xrcinline region");
    int error;

    if (region == NULL) {
        return uct_xrcinline_verbs_device_failed(&md->device, "calloc", ENOMEM);
    }

    /* Read-only memory can still be sent. */
    region->offset = uct_xrcinline_verbs_device_new_offset(&md->device);
    if (uct_xrcinline_verbs_region_register(
                region, md, address, length,
                uct_xrcinline_verbs_mem_full_access(md)) ||
        ((errno == EFAULT) &&
         uct_xrcinline_verbs_region_register(region, md, address, length,
                                             IBV_ACCESS_REMOTE_READ))) {
        *memh_p = region;
        return UCS_OK;
    }

    error = errno;
    ucs_free(region);
    return uct_xrcinline_verbs_device_pin_failed(&md->device,
                                                 uct_md_reg_log_lvl(flags),
                                                 "ibv_reg_mr", error, length);
}

ucs_status_t uct_xrcinline_verbs_mem_reg(uct_md_h tl_md, void *address,
                                         size_t length, unsigned flags,
                                         uct_mem_h *memh_p)
{
    uct_xrcinline_verbs_md_t *md = uct_xrcinline_verbs_md(tl_md);

    *memh_p = uct_xrcinline_verbs_mem_reg_cached(md, address, length);
    if (*memh_p != NULL) {
        return UCS_OK;
    }

    /* The cache remembers failures too, whose cause may be gone. And it would
     * not notice read-only memory becoming writable. */
    return uct_xrcinline_verbs_mem_reg_uncached(md, address, length, flags,
                                                memh_p);
}

/* Requests under way, and peers, may still have the old keys. */
void uct_xrcinline_verbs_region_try_writable(
        uct_xrcinline_verbs_md_t *md, uct_xrcinline_verbs_region_t *region)
{
    pthread_mutex_lock(&md->lock);
    if (region->is_read_only) {
        uct_xrcinline_verbs_region_register(
                region, md, region->mr->addr, region->mr->length,
                uct_xrcinline_verbs_mem_full_access(md));
    }
    pthread_mutex_unlock(&md->lock);
}

static void uct_xrcinline_verbs_mem_invalidated(void *comp)
{
    uct_invoke_completion(comp, UCS_OK);
}

void uct_xrcinline_verbs_mem_dereg(uct_md_h tl_md, uct_mem_h memh,
                                   uct_completion_t *comp)
{
    uct_xrcinline_verbs_md_t     *md     = uct_xrcinline_verbs_md(tl_md);
    uct_xrcinline_verbs_region_t *region = memh;

    if (region->is_cached) {
        if (comp != NULL) {
            ucs_rcache_region_invalidate(md->rcache, &region->super,
                                         uct_xrcinline_verbs_mem_invalidated,
                                         comp);
        }
        ucs_rcache_region_put(md->rcache, &region->super);
    } else {
        uct_xrcinline_verbs_device_deregister(&md->device, region->mr);
        if (region->old_mr != NULL) {
            uct_xrcinline_verbs_device_deregister(&md->device, region->old_mr);
        }
        ucs_free(region);
        if (comp != NULL) {
            uct_xrcinline_verbs_mem_invalidated(comp);
        }
    }
}

void uct_xrcinline_verbs_mkey_pack(uct_md_h tl_md, uct_mem_h memh,
                                   int is_revocable UCS_V_UNUSED, void *buffer)
{
    uct_xrcinline_verbs_region_t *region = memh;
    uct_xrcinline_verbs_key_t    *key    = buffer;

    if (ucs_unlikely(region->is_read_only)) {
        uct_xrcinline_verbs_region_try_writable(uct_xrcinline_verbs_md(tl_md),
                                                region);
    }

    *key = (uct_xrcinline_verbs_key_t){ .rkey   = htonl(region->mr->rkey),
                                        .offset = htonl(region->offset >> 32) };
    uct_xrcinline_addr_seal(&key->hdr, UCT_XRCINLINE_ADDR_VERBS_KEY,
                            sizeof(*key));
}

ucs_status_t
uct_xrcinline_verbs_rkey_unpack(const void *buffer, uct_rkey_t *rkey_p,
                                uct_xrcinline_key_t **handle_p UCS_V_UNUSED)
{
    const uct_xrcinline_verbs_key_t *key = uct_xrcinline_addr_require(
            buffer, UCT_XRCINLINE_ADDR_VERBS_KEY, sizeof(*key));

    if (key == NULL) {
        return UCS_ERR_INVALID_PARAM;
    }

    *rkey_p = UCT_XRCINLINE_KEY_IS_NUMBER |
              ((uint64_t)ntohl(key->offset) << 32) | ntohl(key->rkey);
    return UCS_OK;
}
