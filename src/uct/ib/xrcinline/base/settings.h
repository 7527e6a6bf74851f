/* SPDX-License-Identifier: BSD-3-Clause */

/* The UCX_XRCINLINE_* settings, for every kind of device. */

#ifndef UCT_XRCINLINE_SETTINGS_H_
#define UCT_XRCINLINE_SETTINGS_H_

#include "compat.h"

#include <uct/base/uct_iface.h>
#include <uct/base/uct_md.h>

#define UCT_XRCINLINE_NAME          "xrcinline"
#define UCT_XRCINLINE_SHM_DEVICE    "memory"
#define UCT_XRCINLINE_CONFIG_PREFIX "XRCINLINE_"

typedef enum {
    UCT_XRCINLINE_MODE_AUTO,
    UCT_XRCINLINE_MODE_XRC,
    UCT_XRCINLINE_MODE_RC,
    UCT_XRCINLINE_MODE_LAST
} uct_xrcinline_mode_t;

typedef enum {
    UCT_XRCINLINE_COPY_AUTO,
    UCT_XRCINLINE_COPY_ALONE,
    UCT_XRCINLINE_COPY_SHARED,
    UCT_XRCINLINE_COPY_SERVED,
    UCT_XRCINLINE_COPY_LAST
} uct_xrcinline_copy_t;

typedef struct {
    uct_iface_config_t super;
    size_t             max_inline;
    size_t             seg_size;
    size_t             max_poll;
    int                report;
    ucs_time_t         linger;
    struct {
        size_t               fifos;
        size_t               fifo_size;
        size_t               fifo_bufs;
        size_t               keep_bufs;
        char                *group;
        uct_xrcinline_copy_t copy;
    } shm;
    struct {
        uct_xrcinline_mode_t mode;
        int                  isolate_peers;
        int                  atomics;
        size_t               tx_queue_len;
        size_t               tx_bufs;
        size_t               rx_queue_len;
        size_t               credits;
        size_t               traffic_class;
        size_t               service_level;
        size_t               retry_count;
        size_t               connect_retries;
        size_t               subnet_bits;
        ucs_time_t           timeout;
        ucs_time_t           rnr_timeout;
        ucs_time_t           connect_timeout;
        ucs_time_t           keepalive_time;
    } verbs;
} uct_xrcinline_iface_config_t;

typedef struct {
    uct_md_config_t          super;
    char                    *shm_dir;
    int                      is_enabled;
    ucs_ternary_auto_value_t use_verbs;
    struct {
        ucs_config_names_array_t source_address;
        size_t                   gid_index;
        unsigned long            pkey;
        char                    *xrc_domain;
        ucs_ternary_auto_value_t use_rcache;
    } verbs;

#if UCT_XRCINLINE_MD_CACHES
    uct_md_rcache_config_t rcache;
#endif
} uct_xrcinline_md_config_t;

extern ucs_config_field_t uct_xrcinline_iface_config_table[];
extern ucs_config_field_t uct_xrcinline_md_config_table[];

/* What the settings say of xrcinline as a whole */
typedef struct {
    int is_enabled;
    /* The VERBS setting, where "auto" becomes UCS_TRY if another verbs setting
     * is given */
    ucs_ternary_auto_value_t verbs;
} uct_xrcinline_wishes_t;

ucs_status_t uct_xrcinline_settings_read_wishes(uct_component_h component,
                                                uct_xrcinline_wishes_t *wishes);

/* The longest time that any setting allows */
#define UCT_XRCINLINE_MAX_USEC 1000000000

/* A numeric setting, and the values that it may take */
typedef struct {
    const char *name;
    uint64_t    given;
    uint32_t   *value_p;
    size_t      min;
    size_t      automatic; /* what "auto" stands for, if max allows */
    size_t      max;       /* also what "inf" stands for */
    enum {
        UCT_XRCINLINE_SETTING_NUMBER,
        UCT_XRCINLINE_SETTING_POWER_OF_2,
        UCT_XRCINLINE_SETTING_TIME /* all but "given" are in microseconds */
    } kind;
} uct_xrcinline_setting_t;

/* Set the values of a list that ends with a NULL name, or log which is not
 * allowed. */
ucs_status_t
uct_xrcinline_settings_resolve(const uct_xrcinline_setting_t *list);

#endif
