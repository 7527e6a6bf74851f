/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "address.h"

#include <ucs/algorithm/crc.h>
#include <ucs/debug/log.h>

#include <arpa/inet.h>
#include <ctype.h>

static uint32_t
uct_xrcinline_addr_checksum(const uct_xrcinline_addr_hdr_t *hdr, size_t size)
{
    return htonl(ucs_crc32(0, hdr + 1, size - sizeof(*hdr)));
}

void uct_xrcinline_addr_seal(uct_xrcinline_addr_hdr_t *hdr,
                             uct_xrcinline_addr_kind_t kind, size_t size)
{
    hdr->kind     = kind;
    hdr->version  = UCT_XRCINLINE_ADDR_VERSION;
    hdr->checksum = uct_xrcinline_addr_checksum(hdr, size);
}

uct_xrcinline_addr_verdict_t
uct_xrcinline_addr_check(const uct_xrcinline_addr_hdr_t *hdr,
                         uct_xrcinline_addr_kind_t kind, size_t size)
{
    if ((hdr == NULL) || (hdr->kind != kind)) {
        return UCT_XRCINLINE_ADDR_OTHER_KIND;
    }
    if (hdr->version != UCT_XRCINLINE_ADDR_VERSION) {
        return UCT_XRCINLINE_ADDR_OTHER_VERSION;
    }
    if (hdr->checksum != uct_xrcinline_addr_checksum(hdr, size)) {
        return UCT_XRCINLINE_ADDR_CORRUPT;
    }
    return UCT_XRCINLINE_ADDR_OK;
}

void uct_xrcinline_addr_log_error(const uct_xrcinline_addr_hdr_t *hdr,
                                  uct_xrcinline_addr_kind_t       kind,
                                  uct_xrcinline_addr_verdict_t    verdict)
{
    const char *what = isupper(kind) ? "device" : "interface";

    if (verdict == UCT_XRCINLINE_ADDR_OTHER_VERSION) {
        ucs_error(
                "xrcinline: the peer's %s address has version %u, and ours has "
                "version %u: run the same xrcinline release in every process",
                what, hdr->version, UCT_XRCINLINE_ADDR_VERSION);
    } else {
        ucs_error("xrcinline: the peer's %s address is %s: pass the whole "
                  "address, unchanged, from the same kind of device",
                  what,
                  (verdict == UCT_XRCINLINE_ADDR_CORRUPT) ?
                          "corrupt (bad checksum)" :
                          "missing, corrupt or of another kind");
    }
}

const void *uct_xrcinline_addr_require(const void               *addr,
                                       uct_xrcinline_addr_kind_t kind,
                                       size_t                    size)
{
    uct_xrcinline_addr_verdict_t verdict;

    verdict = uct_xrcinline_addr_check(addr, kind, size);
    if (verdict != UCT_XRCINLINE_ADDR_OK) {
        uct_xrcinline_addr_log_error(addr, kind, verdict);
        return NULL;
    }
    return addr;
}
