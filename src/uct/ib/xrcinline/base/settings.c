/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "settings.h"

#include "md.h"

#include <launch/conf.h>
#include <ucs/sys/string.h>
#include <ucs/time/time.h>

#include <ctype.h>
#include <errno.h>
#include <math.h>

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
        .read  = uct_xrcinline_sscanf_number, \
        .write = ucs_config_sprintf_memunits, .clone = ucs_config_clone_ulong, \
        .release = ucs_config_release_nop, .help = ucs_config_help_generic, \
        UCT_XRCINLINE_CONFIG_PARSER_DOC.arg = (_syntax) \
    }

#define UCT_XRCINLINE_CONFIG_TYPE_SIZE \
    UCT_XRCINLINE_CONFIG_TYPE_NUMBER( \
            "a size: <number>[b|kb|mb|gb], \"inf\", or \"auto\"")

#define UCT_XRCINLINE_CONFIG_TYPE_COUNT \
    UCT_XRCINLINE_CONFIG_TYPE_NUMBER("a count: <number>, \"inf\", or " \
                                     "\"auto\"")

#define UCT_XRCINLINE_CONFIG_FIELD(_field) \
    ucs_offsetof(uct_xrcinline_iface_config_t, _field)

#define UCT_XRCINLINE_MD_CONFIG_FIELD(_field) \
    ucs_offsetof(uct_xrcinline_md_config_t, _field)

static const char *uct_xrcinline_mode_names[] = {
    [UCT_XRCINLINE_MODE_AUTO] = "auto",
    [UCT_XRCINLINE_MODE_XRC]  = "xrc",
    [UCT_XRCINLINE_MODE_RC]   = "rc",
    [UCT_XRCINLINE_MODE_LAST] = NULL
};

static const char *uct_xrcinline_copy_names[] = {
    [UCT_XRCINLINE_COPY_AUTO]   = "auto",
    [UCT_XRCINLINE_COPY_ALONE]  = "alone",
    [UCT_XRCINLINE_COPY_SHARED] = "shared",
    [UCT_XRCINLINE_COPY_SERVED] = "ring",
    [UCT_XRCINLINE_COPY_LAST]   = NULL
};

/* clang-format off */
ucs_config_field_t uct_xrcinline_iface_config_table[] = {
    {"", "ALLOC=md,mmap,heap", NULL,
     UCT_XRCINLINE_CONFIG_FIELD(super),
     UCS_CONFIG_TYPE_TABLE(uct_iface_config_table)},

    {"MAX_INLINE", "auto",
     "Upper bound on the bytes of a message sent inline, whatever the device\n"
     "would grant. 0 means never inline. Below 8, the size of an active\n"
     "message's header, every message goes through a bounce buffer.\n"
     "\"auto\" asks the memory device for 1024; it grants up to 2048.\n"
     "It asks a verbs device for 64, and uses whatever is granted.",
     UCT_XRCINLINE_CONFIG_FIELD(max_inline), UCT_XRCINLINE_CONFIG_TYPE_SIZE},

    {"SEG_SIZE", "auto",
     "Size of a bounce buffer, from 256 to 1m. UCP cuts longer messages into\n"
     "pieces of this size. Give every process of a job the same value.\n"
     "\"auto\" is 8256.",
     UCT_XRCINLINE_CONFIG_FIELD(seg_size), UCT_XRCINLINE_CONFIG_TYPE_SIZE},

    {"MAX_POLL", "auto",
     "Most messages taken from one FIFO in one progress call, from 1 to 4096.\n"
     "A verbs device takes no more than 64. \"auto\" is 16.",
     UCT_XRCINLINE_CONFIG_FIELD(max_poll), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"REPORT", "n",
     "Print one line of counters on stderr as each interface closes.",
     UCT_XRCINLINE_CONFIG_FIELD(report), UCS_CONFIG_TYPE_BOOL},

    {"SHM_LANES", "auto",
     "FIFOs in the memory device's receive queue, from 2 to 64. Any number of\n"
     "senders share them, and busy senders may lease three quarters of them.\n"
     "\"auto\" is 16.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.fifos), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"SHM_LANE_SIZE", "auto",
     "Room in each FIFO for inline messages: a power of 2 from 4k to 16m.\n"
     "\"auto\" is 16k.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.fifo_size), UCT_XRCINLINE_CONFIG_TYPE_SIZE},

    {"SHM_LANE_BUFS", "auto",
     "Bounce buffers in each FIFO: a power of 2 from 1 to 64. \"auto\" is 64.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.fifo_bufs), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"SHM_KEEP_BUFS", "auto",
     "Bounce buffers that the receiver may keep at once, from 0 to 32768. While\n"
     "all are kept, it has to copy the messages that it wants to hold on to.\n"
     "\"auto\" is 16.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.keep_bufs), UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"SHM_COPY", "auto",
     "How the memory device reaches memory that it did not allocate.\n"
     " alone  - the initiator copies across processes.\n"
     " shared - the target also does, if it is making progress.\n"
     " ring   - both copy through shared memory, and neither across processes.\n"
     " auto   - shared or ring, whichever measures faster.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.copy),
     UCS_CONFIG_TYPE_ENUM(uct_xrcinline_copy_names)},

    {"SHM_GROUP", "",
     "The memory device reaches only processes that have the same value here.",
     UCT_XRCINLINE_CONFIG_FIELD(shm.group), UCS_CONFIG_TYPE_STRING},

    {"MODE", "auto",
     "How a verbs device connects. \"auto\" is XRC where both sides have it, and\n"
     "RC elsewhere.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.mode),
     UCS_CONFIG_TYPE_ENUM(uct_xrcinline_mode_names)},

    {"ISOLATE_PEERS", "n",
     "Give each peer its own QP under XRC too. A peer's death then does not make\n"
     "us connect to its node again.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.isolate_peers), UCS_CONFIG_TYPE_BOOL},

    {"ATOMICS", "n",
     "Offer a verbs device's 64-bit add and compare-and-swap. UCP then stops\n"
     "using the processor's atomics on every transport.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.atomics), UCS_CONFIG_TYPE_BOOL},

    {"TX_QUEUE_LEN", "auto",
     "Entries in each send QP, from 4 to 16384. \"auto\" is 256.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.tx_queue_len),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"TX_BUFS", "auto",
     "Registered bounce buffers for sending, from 1 to 65536. \"auto\" is 256.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.tx_bufs),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"RX_QUEUE_LEN", "auto",
     "Most receive buffers posted for all senders together, from 4 to 65536.\n"
     "They are allocated as traffic needs them. \"auto\" is 4096.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.rx_queue_len),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"CREDITS", "auto",
     "Most messages that one sender may have waiting at a verbs interface, from\n"
     "1 to 4096. \"auto\" is 128.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.credits),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"TRAFFIC_CLASS", "auto",
     "Type of service of each connection, from 0 to 255. It selects the traffic\n"
     "class on RoCE, and the service level on InfiniBand. \"auto\" is\n"
     "UCX_IB_TRAFFIC_CLASS, or else the system's.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.traffic_class),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"SL", "auto",
     "Service level of each QP, from 0 to 15. \"auto\" is UCX_IB_SL, or else the\n"
     "route's.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.service_level),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"TIMEOUT", "auto",
     "How long the adapter waits for an acknowledgement, from 8us to 1000s,\n"
     "rounded up to a power of 2 times 4.096us. \"auto\" follows the route.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.timeout), UCS_CONFIG_TYPE_TIME_UNITS},

    {"RETRY_COUNT", "auto",
     "How often the adapter repeats an unacknowledged packet, from 0 to 7.\n"
     "\"auto\" is 7.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.retry_count),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"RNR_TIMEOUT", "auto",
     "How long a sender waits when it finds no receive buffer, from 10us to\n"
     "491ms. \"auto\" is 640us.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.rnr_timeout), UCS_CONFIG_TYPE_TIME_UNITS},

    {"CONNECT_TIMEOUT", "auto",
     "Time allowed for resolving a peer's address, and again for its route, from\n"
     "1ms to 1000s. \"auto\" is 5s.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.connect_timeout),
     UCS_CONFIG_TYPE_TIME_UNITS},

    {"CONNECT_RETRIES", "auto",
     "How often a connection is tried again, from 0 to 15. \"auto\" is 4.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.connect_retries),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"KEEPALIVE_TIME", "auto",
     "How long a receive QP is silent before its sender is asked whether it still\n"
     "uses it, from 10ms to 1000s. \"auto\" is 20s.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.keepalive_time),
     UCS_CONFIG_TYPE_TIME_UNITS},

    {"SUBNET_BITS", "auto",
     "A port reaches only IP addresses that have this many first bits in common\n"
     "with its own. Set it if there is no route between the rails. \"auto\" is 0.",
     UCT_XRCINLINE_CONFIG_FIELD(verbs.subnet_bits),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"LINGER", "auto",
     "Longest that closing a verbs interface waits for its sends, and that\n"
     "destroying an endpoint waits for its zero-copy operations, from 0 to 1000s.\n"
     "\"auto\" is 1s.",
     UCT_XRCINLINE_CONFIG_FIELD(linger), UCS_CONFIG_TYPE_TIME_UNITS},

    {.name = NULL}
};

ucs_config_field_t uct_xrcinline_md_config_table[] = {
    {"", "", NULL,
     UCT_XRCINLINE_MD_CONFIG_FIELD(super),
     UCS_CONFIG_TYPE_TABLE(uct_md_config_table)},

    {"ENABLE", "y",
     "Whether UCP contexts get xrcinline. With \"n\", UCX's own transports take its\n"
     "place. In a ucx.conf it counts in any section.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(is_enabled), UCS_CONFIG_TYPE_BOOL},

    {"SHM_DIR", "",
     "A folder for the memory device's sockets. Processes that share it reach each\n"
     "other from any network namespace. Empty means that the sockets have no file,\n"
     "and reach their own network namespace.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(shm_dir), UCS_CONFIG_TYPE_STRING},

    {"VERBS", "auto",
     "Whether UCP may use the verbs devices.\n"
     " y    - yes, in place of UCX's rc, ud and dc.\n"
     " n    - no.\n"
     " auto - like y if any other setting of the verbs devices is given.\n"
     "        Otherwise only if UCX_TLS names xrcinline, and none of those three.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(use_verbs), UCS_CONFIG_TYPE_TERNARY_AUTO},

    {"SOURCE_ADDRESS", "",
     "Addresses or subnets, such as 10.1.0.0/16, with commas between. A verbs\n"
     "port is used only if it has an IP address among them. Empty means any.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(verbs.source_address),
     UCS_CONFIG_TYPE_STRING_ARRAY},

    {"GID_INDEX", "auto",
     "The GID whose IP address a RoCE port uses. \"auto\" is UCX_IB_GID_INDEX, or\n"
     "else prefers IPv4.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(verbs.gid_index),
     UCT_XRCINLINE_CONFIG_TYPE_COUNT},

    {"PKEY", "auto",
     "The partition to use, such as 0x8001. An InfiniBand port needs an IPoIB\n"
     "address in it. \"auto\" is UCX_IB_PKEY, or else takes the first address.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(verbs.pkey), UCS_CONFIG_TYPE_HEX},

    {"XRC_DOMAIN", "",
     "A user's processes on a node share QPs if they have the same name here.\n"
     "Empty means PMIX_NAMESPACE, or else SLURM_JOB_ID, or else no sharing.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(verbs.xrc_domain), UCS_CONFIG_TYPE_STRING},

    {"RCACHE", "try",
     "Keep a verbs device's registrations until their memory is unmapped.",
     UCT_XRCINLINE_MD_CONFIG_FIELD(verbs.use_rcache), UCS_CONFIG_TYPE_TERNARY},

#if UCT_XRCINLINE_MD_CACHES
    {"", "", NULL,
     UCT_XRCINLINE_MD_CONFIG_FIELD(rcache),
     UCS_CONFIG_TYPE_TABLE(uct_md_config_rcache_table)},
#endif

    {.name = NULL}
};
/* clang-format on */

/* A value in a file is known by its difference from the default. */
static int uct_xrcinline_setting_is_given(const ucs_config_field_t *field,
                                          const void               *config)
{
    const ucs_config_parser_t *parser = &field->parser;
    char                       name[64], given[64] = "", usual[64] = "";
    max_align_t                value;

    ucs_snprintf_safe(name, sizeof(name), "%s%s%s", UCS_DEFAULT_ENV_PREFIX,
                      UCT_XRCINLINE_CONFIG_PREFIX, field->name);
    if (parser->read(field->dfl_value, &value, parser->arg)) {
        parser->write(usual, sizeof(usual) - 1, &value, parser->arg);
        parser->release(&value, parser->arg);
    }
    parser->write(given, sizeof(given) - 1,
                  UCS_PTR_BYTE_OFFSET(config, field->offset), parser->arg);
    return (getenv(name) != NULL) || (strcmp(given, usual) != 0);
}

/* Whether a setting that is kept in this part of the configuration is given */
static int uct_xrcinline_settings_has_any(const ucs_config_field_t *field,
                                          const void *config, const void *part,
                                          size_t size)
{
    size_t start = UCS_PTR_BYTE_DIFF(config, part);

    for (; field->name != NULL; ++field) {
        if ((field->offset >= start) && (field->offset < start + size) &&
            uct_xrcinline_setting_is_given(field, config)) {
            return 1;
        }
    }
    return 0;
}

static ucs_ternary_auto_value_t
uct_xrcinline_settings_on_verbs(const uct_xrcinline_md_config_t    *md_config,
                                const uct_xrcinline_iface_config_t *config)
{
    if ((md_config->use_verbs == UCS_AUTO) &&
        (uct_xrcinline_settings_has_any(uct_xrcinline_md_config_table,
                                        md_config, &md_config->verbs,
                                        sizeof(md_config->verbs)) ||
         uct_xrcinline_settings_has_any(uct_xrcinline_iface_config_table,
                                        config, &config->verbs,
                                        sizeof(config->verbs)))) {
        return UCS_TRY;
    }
    return md_config->use_verbs;
}

/* All are read even if it is off, or UCX would call them unused. */
ucs_status_t uct_xrcinline_settings_read_wishes(uct_component_h component,
                                                uct_xrcinline_wishes_t *wishes)
{
    uct_md_t                   md = { .component = component };
    uct_xrcinline_md_config_t *ours;
    uct_md_config_t           *md_config;
    uct_iface_config_t        *config;
    xi_conf_setting_t          off;
    ucs_status_t               status;

    status = uct_md_config_read(component, NULL, NULL, &md_config);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_md_iface_config_read(&md, UCT_XRCINLINE_NAME, NULL, NULL,
                                      &config);
    if (status == UCS_OK) {
        /* UCX skips a line that follows a section for another CPU. */
        ours = ucs_derived_of(md_config, uct_xrcinline_md_config_t);
        wishes->is_enabled = ours->is_enabled && !xi_conf_is_off(&off);
        wishes->verbs      = uct_xrcinline_settings_on_verbs(
                     ours, ucs_derived_of(config, uct_xrcinline_iface_config_t));
        uct_config_release(config);
    }
    uct_config_release(md_config);
    return status;
}

static int
uct_xrcinline_setting_resolve_number(const uct_xrcinline_setting_t *setting)
{
    int    is_power = (setting->kind == UCT_XRCINLINE_SETTING_POWER_OF_2);
    size_t value    = (setting->given == UCS_MEMUNITS_INF) ? setting->max :
                                                             setting->given;

    if (value == UCS_MEMUNITS_AUTO) {
        value = ucs_min(setting->automatic, setting->max);
    }
    if ((value < setting->min) || (value > setting->max) ||
        (is_power && !ucs_is_pow2(value))) {
        ucs_error("xrcinline: UCX_XRCINLINE_%s=%zu is not allowed: set it to "
                  "%s from %zu to %zu, or to auto",
                  setting->name, value, is_power ? "a power of 2" : "a value",
                  setting->min, setting->max);
        return 0;
    }

    *setting->value_p = value;
    return 1;
}

static int
uct_xrcinline_setting_resolve_time(const uct_xrcinline_setting_t *setting)
{
    double usec = (setting->given == UCS_TIME_INFINITY) ?
                          (double)setting->max :
                          round(ucs_time_to_usec(setting->given));

    if (setting->given == UCS_TIME_AUTO) {
        usec = (double)setting->automatic;
    }
    if ((usec < (double)setting->min) || (usec > (double)setting->max)) {
        ucs_error("xrcinline: UCX_XRCINLINE_%s is out of range: set it to a "
                  "time from %zuus to %gs, or to auto",
                  setting->name, setting->min,
                  (double)setting->max / UCS_USEC_PER_SEC);
        return 0;
    }

    *setting->value_p = (uint32_t)usec;
    return 1;
}

ucs_status_t uct_xrcinline_settings_resolve(const uct_xrcinline_setting_t *list)
{
    for (; list->name != NULL; ++list) {
        if (!((list->kind == UCT_XRCINLINE_SETTING_TIME) ?
                      uct_xrcinline_setting_resolve_time(list) :
                      uct_xrcinline_setting_resolve_number(list))) {
            return UCS_ERR_INVALID_PARAM;
        }
    }
    return UCS_OK;
}
