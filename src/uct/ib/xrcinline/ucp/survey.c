/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "survey.h"

#include <uct/ib/xrcinline/base/component.h>

static uct_component_h uct_xrcinline_survey_find(const char *name)
{
    uct_component_h *components, found = NULL;
    unsigned         count, i;

    if (uct_query_components(&components, &count) != UCS_OK) {
        return NULL;
    }

    for (i = 0; i < count; ++i) {
        if (strcmp(components[i]->name, name) == 0) {
            found = components[i];
        }
    }
    uct_release_component_list(components);
    return found;
}

/* Returns how many there are. The caller frees the list, even if empty. */
static unsigned uct_xrcinline_survey_list_mds(uct_component_h component,
                                              uct_md_resource_desc_t **mds_p)
{
    unsigned count;

    *mds_p = NULL;
    return ((component != NULL) &&
            (component->query_md_resources(component, mds_p, &count) ==
             UCS_OK)) ?
                   count :
                   0;
}

unsigned uct_xrcinline_survey_count(const char *component)
{
    uct_md_resource_desc_t *mds;
    unsigned                count = uct_xrcinline_survey_list_mds(
                           uct_xrcinline_survey_find(component), &mds);

    ucs_free(mds);
    return count;
}

static void uct_xrcinline_survey_md(uct_md_h md, ucs_string_buffer_t *names)
{
    uct_tl_resource_desc_t *resources;
    unsigned                count, i;

    if (uct_md_query_tl_resources(md, &resources, &count) != UCS_OK) {
        return;
    }

    for (i = 0; i < count; ++i) {
        if (resources[i].dev_type == UCT_DEVICE_TYPE_NET) {
            ucs_string_buffer_appendf(names, "%s,", resources[i].dev_name);
        }
    }
    uct_release_tl_resource_list(resources);
}

void uct_xrcinline_survey_networks(const char          *component,
                                   ucs_string_buffer_t *names)
{
    uct_component_h         found = uct_xrcinline_survey_find(component);
    uct_md_resource_desc_t *mds;
    uct_md_config_t        *config;
    unsigned                count, i;
    uct_md_h                md;

    if ((found == NULL) ||
        (uct_md_config_read(found, NULL, NULL, &config) != UCS_OK)) {
        return;
    }

    count = uct_xrcinline_survey_list_mds(found, &mds);
    for (i = 0; i < count; ++i) {
        if (uct_md_open(found, mds[i].md_name, config, &md) == UCS_OK) {
            uct_xrcinline_survey_md(md, names);
            uct_md_close(md);
        }
    }
    ucs_free(mds);
    uct_config_release(config);
}

static ucs_status_t
uct_xrcinline_survey_try_iface(uct_md_h md, const uct_iface_config_t *config)
{
    const uct_iface_params_t params = {
        .field_mask =
                UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
        .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = { UCT_XRCINLINE_NAME, UCT_XRCINLINE_SHM_DEVICE }
    };
    ucs_async_context_t *async;
    ucs_status_t         status;
    uct_worker_h         worker;
    uct_iface_h          iface;

    status = ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker);
    if (status == UCS_OK) {
        status = uct_iface_open(md, worker, &params, config, &iface);
        if (status == UCS_OK) {
            uct_iface_close(iface);
        }
        uct_worker_destroy(worker);
    }
    ucs_async_context_destroy(async);
    return status;
}

static ucs_status_t uct_xrcinline_survey_try_md(uct_md_h md)
{
    uct_iface_config_t *config;
    ucs_status_t        status;

    status = uct_md_iface_config_read(md, UCT_XRCINLINE_NAME, NULL, NULL,
                                      &config);
    if (status != UCS_OK) {
        return status;
    }

    ucs_derived_of(config, uct_xrcinline_iface_config_t)->report = 0;
    status = uct_xrcinline_survey_try_iface(md, config);
    uct_config_release(config);
    return status;
}

ucs_status_t uct_xrcinline_survey_memory(ucs_ternary_auto_value_t *verbs_p)
{
    uct_component_h component = uct_xrcinline_survey_find(UCT_XRCINLINE_NAME);
    uct_xrcinline_wishes_t wishes;
    uct_md_config_t       *config;
    ucs_status_t           status;
    uct_md_h               md;

    status = uct_xrcinline_settings_read_wishes(component, &wishes);
    if (status != UCS_OK) {
        return status;
    }
    if (!wishes.is_enabled) {
        return UCS_ERR_CANCELED;
    }

    *verbs_p = wishes.verbs;
    status   = uct_md_config_read(component, NULL, NULL, &config);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_md_open(component, UCT_XRCINLINE_NAME, config, &md);
    if (status == UCS_OK) {
        status = uct_xrcinline_survey_try_md(md);
        uct_md_close(md);
    }
    uct_config_release(config);
    return status;
}
