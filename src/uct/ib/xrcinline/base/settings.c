/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "settings.h"

#include <ucs/sys/string.h>

#include <ctype.h>
#include <errno.h>

/* UCX's own parsers read "-1" as infinity, "1kbx" as 1024, and overflow. */
static int
uct_xrcinline_sscanf_number(const char *text, void *dest, const void *arg)
{
    size_t value, unit;
    char  *suffix;
    char   one[8];

    if (!isdigit((unsigned char)text[0])) {
        return (!strcasecmp(text, "auto") || !strcasecmp(text, "inf")) &&
               ucs_config_sscanf_memunits(text, dest, arg);
    }

    errno = 0;
    value = strtoul(text, &suffix, 10);
    if ((errno != 0) || (strlen(suffix) > strlen("kb"))) {
        return 0;
    }

    ucs_snprintf_safe(one, sizeof(one), "1%s", suffix);
    return ucs_config_sscanf_memunits(one, &unit, arg) &&
           !__builtin_mul_overflow(value, unit, (size_t *)dest);
}

#define UCT_XRCINLINE_CONFIG_TYPE_NUMBER(_syntax) \
    { \
        uct_xrcinline_sscanf_number, ucs_config_sprintf_memunits, \
                ucs_config_clone_ulong, ucs_config_release_nop, \
                ucs_config_help_generic, _syntax \
    }

#define UCT_XRCINLINE_CONFIG_TYPE_SIZE \
    UCT_XRCINLINE_CONFIG_TYPE_NUMBER( \
            "a size: <number>[b|kb|mb|gb], \"inf\", or \"auto\"")

#define UCT_XRCINLINE_CONFIG_TYPE_COUNT \
    UCT_XRCINLINE_CONFIG_TYPE_NUMBER("a count: <number>, \"inf\", or " \
                                     "\"auto\"")

#define UCT_XRCINLINE_CONFIG_FIELD(_field) \
    ucs_offsetof(uct_xrcinline_iface_config_t, _field)

/* clang-format off */
ucs_config_field_t uct_xrcinline_iface_config_table[] = {
    {"", "ALLOC=mmap,heap", NULL,
     UCT_XRCINLINE_CONFIG_FIELD(super),
     UCS_CONFIG_TYPE_TABLE(uct_iface_config_table)},

    {"MAX_INLINE", "auto",
     "Upper bound on the bytes of a message sent inline, whatever the device\n"
     "would grant. 0 means never inline. Below 8, the size of an active\n"
     "message's header, every message goes through a bounce buffer.\n"
     "\"auto\" asks the memory device for 1024; it grants up to 2048.",
     UCT_XRCINLINE_CONFIG_FIELD(max_inline), UCT_XRCINLINE_CONFIG_TYPE_SIZE},

    {"SEG_SIZE", "auto",
     "Size of a bounce buffer, from 256 to 1m. UCP cuts longer messages into\n"
     "pieces of this size. Give every process of a job the same value.\n"
     "\"auto\" is 8256.",
     UCT_XRCINLINE_CONFIG_FIELD(seg_size), UCT_XRCINLINE_CONFIG_TYPE_SIZE},

    {"MAX_POLL", "auto",
     "Most messages taken from one lane in one progress call, from 1 to 4096.\n"
     "\"auto\" is 16.",
     UCT_XRCINLINE_CONFIG_FIELD(max_poll), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"REPORT", "n",
     "Print one line of counters on stderr as each interface closes.",
     UCT_XRCINLINE_CONFIG_FIELD(report), UCS_CONFIG_TYPE_BOOL},

    {"SHM_LANES", "auto",
     "Lanes in the memory device's receive queue, from 2 to 64. Any number of\n"
     "senders share them, and busy senders may lease three quarters of them.\n"
     "\"auto\" is 16.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.lanes), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"SHM_LANE_SIZE", "auto",
     "Room in each lane for inline messages: a power of 2 from 4k to 16m.\n"
     "\"auto\" is 32k.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.lane_size), UCT_XRCINLINE_CONFIG_TYPE_SIZE},

    {"SHM_LANE_BUFS", "auto",
     "Bounce buffers in each lane: a power of 2 from 1 to 64. \"auto\" is 16.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.lane_bufs), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"SHM_KEEP_BUFS", "auto",
     "Bounce buffers that the receiver may keep at once, from 0 to 32768. While\n"
     "all are kept, it has to copy the messages that it wants to hold on to.\n"
     "\"auto\" is 64.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.keep_bufs), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {.name = NULL}
};
/* clang-format on */

ucs_status_t uct_xrcinline_setting_get(const uct_xrcinline_range_t *range,
                                       size_t setting, uint32_t *value_p)
{
    if (setting == UCS_MEMUNITS_AUTO) {
        setting = range->automatic;
    } else if (setting == UCS_MEMUNITS_INF) {
        setting = range->max;
    }

    if ((setting < range->min) || (setting > range->max) ||
        (range->power_of_2 && !ucs_is_pow2(setting))) {
        ucs_error("xrcinline: UCX_XRCINLINE_%s=%zu is not allowed: set it to "
                  "%s from %zu to %zu, or to auto",
                  range->name, setting,
                  range->power_of_2 ? "a power of 2" : "a value", range->min,
                  range->max);
        return UCS_ERR_INVALID_PARAM;
    }

    *value_p = setting;
    return UCS_OK;
}
