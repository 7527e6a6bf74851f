/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "address.h"

#include <ucs/debug/log.h>

#include <arpa/inet.h>
#include <endian.h>
#include <string.h>

/* 2^64 divided by the golden ratio */
#define UCT_XRCINLINE_ADDR_MIXER UINT64_C(0x9e3779b97f4a7c15)

typedef enum {
    UCT_XRCINLINE_ADDR_OK,
    UCT_XRCINLINE_ADDR_OTHER_KIND,
    UCT_XRCINLINE_ADDR_OTHER_VERSION,
    UCT_XRCINLINE_ADDR_CORRUPT
} uct_xrcinline_addr_verdict_t;

static int uct_xrcinline_addr_has_short_hdr(uct_xrcinline_addr_kind_t kind)
{
    return (kind == UCT_XRCINLINE_ADDR_VERBS_DEVICE) ||
           (kind == UCT_XRCINLINE_ADDR_VERBS_IFACE);
}

/* Any one bit that flips changes it. */
static uint8_t
uct_xrcinline_addr_short_checksum(const uint8_t *bytes, size_t size)
{
    unsigned sum = bytes[0];
    size_t   i;

    for (i = sizeof(uct_xrcinline_addr_short_hdr_t); i < size; ++i) {
        sum = ((2 * sum) + bytes[i]) % UINT8_MAX;
    }
    return 1 + sum;
}

/* A large message has a key packed and unpacked, and ucs_crc32() would take
 * longer over it than all the rest of its set-up. */
static uint32_t
uct_xrcinline_addr_checksum(const uct_xrcinline_addr_hdr_t *hdr, size_t size)
{
    const uint8_t *next = (const uint8_t *)(hdr + 1);
    size_t         left = size - sizeof(*hdr);
    uint64_t       sum  = hdr->kind * UCT_XRCINLINE_ADDR_MIXER, word;

    while (left > 0) {
        if (left >= sizeof(word)) {
            memcpy(&word, next, sizeof(word));
            word = le64toh(word);
            next += sizeof(word);
            left -= sizeof(word);
        } else {
            for (word = 0; left > 0; --left) {
                word = (word << 8) | *next++;
            }
        }
        sum = (sum ^ word) * UCT_XRCINLINE_ADDR_MIXER;
        sum ^= sum >> 32;
    }
    return htonl((sum * UCT_XRCINLINE_ADDR_MIXER) >> 40);
}

void uct_xrcinline_addr_seal(void *addr, uct_xrcinline_addr_kind_t kind,
                             size_t size)
{
    uct_xrcinline_addr_short_hdr_t *start = addr;

    start->kind    = kind;
    start->version = UCT_XRCINLINE_ADDR_VERSION;
    if (uct_xrcinline_addr_has_short_hdr(kind)) {
        start->checksum = uct_xrcinline_addr_short_checksum(addr, size);
    } else {
        ((uct_xrcinline_addr_hdr_t *)addr)->checksum =
                uct_xrcinline_addr_checksum(addr, size);
    }
}

static uct_xrcinline_addr_verdict_t
uct_xrcinline_addr_check(const uct_xrcinline_addr_hdr_t *hdr,
                         uct_xrcinline_addr_kind_t kind, size_t size)
{
    const uct_xrcinline_addr_short_hdr_t *start = (const void *)hdr;
    int                                   is_whole;

    if ((hdr == NULL) || (hdr->kind != kind)) {
        return UCT_XRCINLINE_ADDR_OTHER_KIND;
    }
    if (hdr->version != UCT_XRCINLINE_ADDR_VERSION) {
        return UCT_XRCINLINE_ADDR_OTHER_VERSION;
    }

    is_whole =
            uct_xrcinline_addr_has_short_hdr(kind) ?
                    (start->checksum == uct_xrcinline_addr_short_checksum(
                                                (const void *)hdr, size)) :
                    ((start->checksum == 0) &&
                     (hdr->checksum == uct_xrcinline_addr_checksum(hdr, size)));
    return is_whole ? UCT_XRCINLINE_ADDR_OK : UCT_XRCINLINE_ADDR_CORRUPT;
}

static const char *uct_xrcinline_addr_name(uct_xrcinline_addr_kind_t kind)
{
    switch (kind) {
    case UCT_XRCINLINE_ADDR_SHM_DEVICE:
    case UCT_XRCINLINE_ADDR_VERBS_DEVICE:
        return "device address";
    case UCT_XRCINLINE_ADDR_SHM_IFACE:
    case UCT_XRCINLINE_ADDR_VERBS_IFACE:
        return "interface address";
    case UCT_XRCINLINE_ADDR_SHM_KEY:
    case UCT_XRCINLINE_ADDR_VERBS_KEY:
        return "remote key";
    default:
        return "connection message";
    }
}

static void uct_xrcinline_addr_log(const uct_xrcinline_addr_hdr_t *hdr,
                                   uct_xrcinline_addr_kind_t       kind,
                                   uct_xrcinline_addr_verdict_t    verdict,
                                   ucs_log_level_t other_version_level)
{
    if (verdict == UCT_XRCINLINE_ADDR_OTHER_VERSION) {
        ucs_log(other_version_level,
                "xrcinline: the peer's %s has version %u, and ours has "
                "version %u: run the same xrcinline release in every process",
                uct_xrcinline_addr_name(kind), hdr->version,
                UCT_XRCINLINE_ADDR_VERSION);
    } else {
        ucs_error("xrcinline: the peer's %s is %s: pass all of it, unchanged, "
                  "from the same kind of device",
                  uct_xrcinline_addr_name(kind),
                  (verdict == UCT_XRCINLINE_ADDR_CORRUPT) ?
                          "corrupt (bad checksum)" :
                          "missing, corrupt or of another kind");
    }
}

int uct_xrcinline_addr_is_sound(const void               *addr,
                                uct_xrcinline_addr_kind_t kind, size_t size,
                                int *logged_p)
{
    int is_message = (kind == UCT_XRCINLINE_ADDR_VERBS_REQUEST) ||
                     (kind == UCT_XRCINLINE_ADDR_VERBS_REPLY);
    uct_xrcinline_addr_verdict_t verdict;

    verdict = uct_xrcinline_addr_check(addr, kind, size);
    if ((verdict != UCT_XRCINLINE_ADDR_OK) &&
        (verdict != UCT_XRCINLINE_ADDR_OTHER_KIND) && !*logged_p) {
        uct_xrcinline_addr_log(addr, kind, verdict,
                               is_message ? UCS_LOG_LEVEL_ERROR :
                                            UCS_LOG_LEVEL_DIAG);
        *logged_p = 1;
    }
    return verdict == UCT_XRCINLINE_ADDR_OK;
}

const void *uct_xrcinline_addr_require(const void               *addr,
                                       uct_xrcinline_addr_kind_t kind,
                                       size_t                    size)
{
    uct_xrcinline_addr_verdict_t verdict;

    verdict = uct_xrcinline_addr_check(addr, kind, size);
    if (verdict != UCT_XRCINLINE_ADDR_OK) {
        uct_xrcinline_addr_log(addr, kind, verdict, UCS_LOG_LEVEL_ERROR);
        return NULL;
    }
    return addr;
}
