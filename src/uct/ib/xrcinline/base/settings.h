/* SPDX-License-Identifier: BSD-3-Clause */

/* The UCX_XRCINLINE_* settings of an interface, on every kind of device. */

#ifndef UCT_XRCINLINE_SETTINGS_H_
#define UCT_XRCINLINE_SETTINGS_H_

#include <uct/base/uct_iface.h>

#define UCT_XRCINLINE_NAME          "xrcinline"
#define UCT_XRCINLINE_CONFIG_PREFIX "XRCINLINE_"

typedef struct {
    uct_iface_config_t super;
    size_t             max_inline;
    size_t             seg_size;
    size_t             max_poll;
    int                report;
    struct {
        size_t lanes;
        size_t lane_size;
        size_t lane_bufs;
        size_t keep_bufs;
    } shm;
} uct_xrcinline_iface_config_t;

extern ucs_config_field_t uct_xrcinline_iface_config_table[];

/* The values that a numeric setting may take */
typedef struct {
    const char *name;
    size_t      min;
    size_t      max;       /* also what "inf" stands for */
    size_t      automatic; /* what "auto" stands for */
    int         power_of_2;
} uct_xrcinline_range_t;

/* Turn a setting into a number in its range, or log why that cannot be. */
ucs_status_t uct_xrcinline_setting_get(const uct_xrcinline_range_t *range,
                                       size_t setting, uint32_t *value_p);

#endif
