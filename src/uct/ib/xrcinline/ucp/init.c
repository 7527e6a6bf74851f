/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Adding xrcinline to a UCP context as it is created.
 *
 * Only here is it known both that the plugin can serve this process, and what
 * UCX has made of the site's files. So the launcher sets nothing of UCX's, and
 * a process that the plugin does not reach has the configuration it always had.
 */

#include "config.h"

#include "init.h"

#include "ompi_tcp.h"
#include "survey.h"
#include "tls.h"

#include <launch/choice.h>
#include <launch/conf.h>
#include <ucp/api/ucp.h>
#include <uct/ib/xrcinline/base/component.h>

/* Room for UCP's 64 names in a list */
#define UCT_XRCINLINE_UCP_MAX_VALUE 4096

#define UCT_XRCINLINE_UCP_ALLOC_METHOD "md:" UCT_XRCINLINE_NAME

typedef struct {
    const char         *name;
    char                given[UCT_XRCINLINE_UCP_MAX_VALUE];
    ucs_string_buffer_t changed; /* empty if it stays */
} uct_xrcinline_ucp_setting_t;

typedef struct {
    uct_xrcinline_ucp_setting_t tls, alloc_prio, net_devices, shm_devices;
    int                         offers_memory, offers_verbs;
} uct_xrcinline_ucp_plan_t;

/* UCP has a call to change a setting, but none to read one. */
static void uct_xrcinline_ucp_read(ucp_config_t *config, const char *name,
                                   uct_xrcinline_ucp_setting_t *setting)
{
    ucs_config_global_list_entry_t *entry;

    *setting = (uct_xrcinline_ucp_setting_t){ .name = name };
    ucs_string_buffer_init(&setting->changed);
    ucs_list_for_each(entry, &ucs_config_global_list, list) {
        if (strcmp(entry->name, "UCP context") == 0) {
            ucs_config_parser_get_value(config, entry->table, name,
                                        setting->given,
                                        sizeof(setting->given) - 1);
        }
    }
}

/* Whether the value is the user's or the program's, and not the site's or
 * UCX's */
static int uct_xrcinline_ucp_tls_is_chosen(const char *tls)
{
    uct_xrcinline_ucp_setting_t standing;
    xi_conf_setting_t           own;
    ucp_config_t               *config;

    if (xi_conf_find_own_tls(tls, &own) ||
        (uct_xrcinline_tls_named(tls) & UCT_XRCINLINE_TLS_OURS) ||
        (ucp_config_read(NULL, NULL, &config) != UCS_OK)) {
        return 1;
    }

    uct_xrcinline_ucp_read(config, "TLS", &standing);
    ucp_config_release(config);
    return strcmp(tls, standing.given) != 0;
}

/* Our allocations go before those of posix and sysv. What follows them in UCX's
 * order is memory that peers cannot map. */
static void uct_xrcinline_ucp_plan_alloc(uct_xrcinline_ucp_setting_t *prio)
{
    const char *sysv  = strstr(prio->given, "md:sysv");
    const char *posix = strstr(prio->given, "md:posix");
    const char *first =
            ((sysv == NULL) || ((posix != NULL) && (posix < sysv))) ? posix :
                                                                      sysv;

    if ((first != NULL) && (getenv("UCX_ALLOC_PRIO") == NULL) &&
        (strstr(prio->given, UCT_XRCINLINE_UCP_ALLOC_METHOD) == NULL)) {
        ucs_string_buffer_appendf(
                &prio->changed, "%.*s" UCT_XRCINLINE_UCP_ALLOC_METHOD ",%s",
                (int)(first - prio->given), prio->given, first);
    }
}

/* One of our memory domains is the memory device's. */
static int uct_xrcinline_ucp_has_adapter(void)
{
    return uct_xrcinline_survey_count(UCT_XRCINLINE_NAME) > 1;
}

/* A setting may be meant for other nodes than this, if it has no adapter. */
static int uct_xrcinline_ucp_has_port(ucs_ternary_auto_value_t verbs)
{
    ucs_string_buffer_t ports;
    int                 has_port;

    ucs_string_buffer_init(&ports);
    uct_xrcinline_survey_networks(UCT_XRCINLINE_NAME, &ports);
    has_port = (ucs_string_buffer_length(&ports) > 0);
    ucs_string_buffer_cleanup(&ports);
    if (!has_port && ((verbs == UCS_YES) || uct_xrcinline_ucp_has_adapter())) {
        ucs_warn("xrcinline: its verbs devices were asked for, but no port is "
                 "usable, so UCX's own transports stay between nodes: "
                 "'xrcinline-run xrcinline-info' says why");
    }
    return has_port;
}

/* Returns the sets of UCX's transports that make way for the verbs devices. */
static unsigned uct_xrcinline_ucp_plan_verbs(uct_xrcinline_ucp_plan_t *plan,
                                             ucs_ternary_auto_value_t  verbs)
{
    unsigned named = uct_xrcinline_tls_named(plan->tls.given);

    if (verbs == UCS_AUTO) {
        plan->offers_verbs = (named & UCT_XRCINLINE_TLS_OURS) &&
                             !(named & UCT_XRCINLINE_TLS_IB);
        return 0;
    }

    plan->offers_verbs = (verbs != UCS_NO) && uct_xrcinline_ucp_has_port(verbs);
    return plan->offers_verbs ? UCT_XRCINLINE_TLS_IB : 0;
}

static void uct_xrcinline_ucp_plan_tcp(uct_xrcinline_ucp_plan_t *plan)
{
    int has_rdma = (uct_xrcinline_survey_count("ib") > 0) ||
                   (uct_xrcinline_survey_count("ugni") > 0) ||
                   (plan->offers_verbs && uct_xrcinline_ucp_has_adapter());

    if (!has_rdma && (getenv("UCX_NET_DEVICES") == NULL) &&
        (strcmp(plan->net_devices.given, UCT_XRCINLINE_ALL) == 0)) {
        uct_xrcinline_ompi_tcp_devices(&plan->net_devices.changed);
    }
}

static void uct_xrcinline_ucp_tell(const char                        *variable,
                                   const uct_xrcinline_ucp_setting_t *setting)
{
    xi_conf_setting_t off;

    if (!xi_conf_is_off(&off)) {
        xi_choice_tell(variable, setting->given);
    }
}

/* Returns the sets of transports to drop. */
static unsigned
uct_xrcinline_ucp_plan_memory(uct_xrcinline_ucp_plan_t *plan, int is_chosen)
{
    /* "^sm" takes away the memory device, and no other. */
    if (is_chosen && !xi_choice_allows_memory(plan->tls.given)) {
        if (plan->offers_verbs) {
            plan->offers_memory = 0;
            return 0;
        }
        uct_xrcinline_ucp_tell("UCX_TLS", &plan->tls);
        return UCT_XRCINLINE_TLS_OURS;
    }

    if (!plan->offers_verbs &&
        !xi_choice_allows_device(plan->shm_devices.given,
                                 UCT_XRCINLINE_SHM_DEVICE)) {
        uct_xrcinline_ucp_tell("UCX_SHM_DEVICES", &plan->shm_devices);
    }
    uct_xrcinline_ucp_plan_alloc(&plan->alloc_prio);

    /* Idle, posix and sysv would take more memory than we do at work. */
    return is_chosen ? 0 : UCT_XRCINLINE_TLS_SHM;
}

static ucs_status_t uct_xrcinline_ucp_plan(uct_xrcinline_ucp_plan_t *plan)
{
    const char              *tls       = plan->tls.given;
    int                      is_chosen = uct_xrcinline_ucp_tls_is_chosen(tls);
    ucs_ternary_auto_value_t verbs;
    ucs_status_t             status;
    unsigned                 dropped;

    if (is_chosen && !xi_choice_allows_memory(tls) &&
        !xi_choice_allows_name(tls)) {
        uct_xrcinline_ucp_tell("UCX_TLS", &plan->tls);
        return UCS_OK;
    }

    status = uct_xrcinline_survey_memory(&verbs);
    if (status == UCS_ERR_INVALID_PARAM) {
        return status;
    }

    if (status == UCS_ERR_CANCELED) {
        uct_xrcinline_tls_replace_ours(tls, &plan->tls.changed);
        return UCS_OK;
    }

    if (status != UCS_OK) {
        ucs_warn("xrcinline: stepping aside: its memory device does not open "
                 "here");
        dropped = UCT_XRCINLINE_TLS_OURS;
    } else {
        dropped = uct_xrcinline_ucp_plan_verbs(plan, verbs);
        dropped |= uct_xrcinline_ucp_plan_memory(plan, is_chosen);
    }

    uct_xrcinline_tls_rewrite(tls, dropped, &plan->tls.changed);
    return UCS_OK;
}

/* Change the configuration, or put it back, and free the new value. */
static void uct_xrcinline_ucp_set(ucp_config_t                *config,
                                  uct_xrcinline_ucp_setting_t *setting,
                                  int                          is_undone)
{
    const char *value = ucs_string_buffer_cstr(&setting->changed);

    if (value[0] != '\0') {
        ucp_config_modify(config, setting->name,
                          is_undone ? setting->given : value);
    }

    if (is_undone) {
        ucs_string_buffer_cleanup(&setting->changed);
    } else if (value[0] != '\0') {
        ucs_info("xrcinline: this context has UCX_%s=%s", setting->name, value);
    }
}

static void uct_xrcinline_ucp_apply(ucp_config_t             *config,
                                    uct_xrcinline_ucp_plan_t *plan,
                                    int                       is_undone)
{
    uct_xrcinline_ucp_set(config, &plan->tls, is_undone);
    uct_xrcinline_ucp_set(config, &plan->alloc_prio, is_undone);
    uct_xrcinline_ucp_set(config, &plan->net_devices, is_undone);
    uct_xrcinline_ucp_set(config, &plan->shm_devices, is_undone);
}

signed char
uct_xrcinline_ucp_init(uct_xrcinline_ucp_init_func_t *next, unsigned major,
                       unsigned minor, const ucp_params_t *params,
                       const ucp_config_t *config, ucp_context_h *context_p)
{
    /* A configuration cannot be copied, so the caller's is changed for the time
     * of the call. Its other threads may be using the same one. */
    static pthread_mutex_t   lock = PTHREAD_MUTEX_INITIALIZER;
    uct_xrcinline_ucp_plan_t plan = { .offers_memory = 1 };
    ucp_config_t            *used = (ucp_config_t *)config;
    ucs_status_t             status;

    if (!uct_xrcinline_is_registered()) {
        return next(major, minor, params, config, context_p);
    }

    status = (config == NULL) ? ucp_config_read(NULL, NULL, &used) : UCS_OK;
    if (status != UCS_OK) {
        return status;
    }

    pthread_mutex_lock(&lock);
    uct_xrcinline_ucp_read(used, "TLS", &plan.tls);
    uct_xrcinline_ucp_read(used, "ALLOC_PRIO", &plan.alloc_prio);
    uct_xrcinline_ucp_read(used, "NET_DEVICES", &plan.net_devices);
    uct_xrcinline_ucp_read(used, "SHM_DEVICES", &plan.shm_devices);
    uct_xrcinline_set_offer(UCT_XRCINLINE_OFFER_ALL);
    status = uct_xrcinline_ucp_plan(&plan);
    if (status == UCS_OK) {
        uct_xrcinline_ucp_plan_tcp(&plan);
        uct_xrcinline_ucp_apply(used, &plan, 0);
        uct_xrcinline_set_offer(
                (plan.offers_memory ? UCT_XRCINLINE_OFFER_MEMORY : 0) |
                (plan.offers_verbs ? UCT_XRCINLINE_OFFER_VERBS : 0));
        status = (ucs_status_t)next(major, minor, params, used, context_p);
        uct_xrcinline_ucp_apply(used, &plan, 1);
    }
    uct_xrcinline_set_offer(UCT_XRCINLINE_OFFER_BY_SETTINGS);
    pthread_mutex_unlock(&lock);

    if (config == NULL) {
        ucp_config_release(used);
    }
    return status;
}
