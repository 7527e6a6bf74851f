/* SPDX-License-Identifier: BSD-3-Clause */

/* Turning what UCX and the transport log into findings. */

#include "config.h"

#include "info.h"

#include <stdio.h>
#include <string.h>
#include <ucs/debug/log_def.h>

#define XI_INFO_LOG_PREFIX "xrcinline: "

/* For the log handler, which takes no argument */
static xi_info_t       *xi_info_listener;
static xi_info_status_t xi_info_worst;

/* The transport's messages give their own remedy, after the cause. */
static ucs_log_func_rc_t
xi_info_on_log(const char *file UCS_V_UNUSED, unsigned line UCS_V_UNUSED,
               const char *function UCS_V_UNUSED, ucs_log_level_t level,
               const ucs_log_component_config_t *component UCS_V_UNUSED,
               const char *format, va_list args)
{
    char        text[XI_INFO_MAX_TEXT];
    const char *message = text;

    if (xi_info_worst == XI_INFO_OK) {
        return UCS_LOG_FUNC_RC_STOP;
    }

    vsnprintf(text, sizeof(text), format, args);
    if (strncmp(text, XI_INFO_LOG_PREFIX, strlen(XI_INFO_LOG_PREFIX)) == 0) {
        message += strlen(XI_INFO_LOG_PREFIX);
    }

    if (level <= UCS_LOG_LEVEL_WARN) {
        xi_info_note(xi_info_listener, "open",
                     (level == UCS_LOG_LEVEL_WARN) ? XI_INFO_WARNING :
                                                     xi_info_worst,
                     NULL, "%s", message);
    } else if (strncmp(message, "skipping ", strlen("skipping ")) == 0) {
        xi_info_note(xi_info_listener, "port", XI_INFO_WARNING, NULL, "%s",
                     message);
    }
    return UCS_LOG_FUNC_RC_STOP;
}

void xi_info_listen(xi_info_t *info, xi_info_status_t worst)
{
    if (xi_info_listener == NULL) {
        ucs_log_push_handler(xi_info_on_log);
        ucs_global_opts_set_value("LOG_LEVEL", "diag");
    }
    xi_info_listener = info;
    xi_info_worst    = worst;
}
