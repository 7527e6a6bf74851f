/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "arp.h"

#include <ucs/sys/math.h>
#include <ucs/sys/sys.h>

#include <ifaddrs.h>
#include <net/if.h>

/* An address may have a label, such as ib0:1. */
static int uct_xrcinline_verbs_arp_name_length(const char *label)
{
    return (int)strcspn(label, ":");
}

static long uct_xrcinline_verbs_arp_read_ignore(const char *label)
{
    long value;

    return (ucs_read_file_number(&value, 1,
                                 "/proc/sys/net/ipv4/conf/%.*s/arp_ignore",
                                 uct_xrcinline_verbs_arp_name_length(label),
                                 label) == UCS_OK) ?
                   value :
                   0;
}

/* The larger of the two settings counts. With 1 or 2, an interface answers only
 * for its own addresses, and with 8 for none. */
static int uct_xrcinline_verbs_arp_answers_for_others(const char *label)
{
    long all    = uct_xrcinline_verbs_arp_read_ignore("all");
    long own    = uct_xrcinline_verbs_arp_read_ignore(label);
    long ignore = ucs_max(all, own);

    return (ignore != 1) && (ignore != 2) && (ignore != 8);
}

/* 0 unless it is IPv4. IPv6 answers only on the interface with the address. */
static in_addr_t uct_xrcinline_verbs_arp_ipv4(const struct sockaddr *addr)
{
    return ((addr != NULL) && (addr->sa_family == AF_INET)) ?
                   ((const struct sockaddr_in *)addr)->sin_addr.s_addr :
                   0;
}

static int uct_xrcinline_verbs_arp_is_rival(const struct ifaddrs *other,
                                            const struct ifaddrs *ours)
{
    in_addr_t address = uct_xrcinline_verbs_arp_ipv4(other->ifa_addr);
    int       length  = uct_xrcinline_verbs_arp_name_length(ours->ifa_name);

    if ((address == 0) || !(other->ifa_flags & IFF_UP) ||
        (other->ifa_flags & (IFF_LOOPBACK | IFF_NOARP)) ||
        ((address ^ uct_xrcinline_verbs_arp_ipv4(ours->ifa_addr)) &
         uct_xrcinline_verbs_arp_ipv4(ours->ifa_netmask))) {
        return 0;
    }

    return ((uct_xrcinline_verbs_arp_name_length(other->ifa_name) != length) ||
            (strncmp(other->ifa_name, ours->ifa_name, length) != 0)) &&
           uct_xrcinline_verbs_arp_answers_for_others(other->ifa_name);
}

int uct_xrcinline_verbs_arp_is_ambiguous(const struct in6_addr *ip)
{
    struct ifaddrs *all, *ours, *other;
    int             found = 0;

    if (!IN6_IS_ADDR_V4MAPPED(ip) || (getifaddrs(&all) != 0)) {
        return 0;
    }

    for (ours = all; ours != NULL; ours = ours->ifa_next) {
        if (uct_xrcinline_verbs_arp_ipv4(ours->ifa_addr) == ip->s6_addr32[3]) {
            for (other = all; (other != NULL) && !found;
                 other = other->ifa_next) {
                found = uct_xrcinline_verbs_arp_is_rival(other, ours);
            }
        }
    }

    freeifaddrs(all);
    return found;
}
