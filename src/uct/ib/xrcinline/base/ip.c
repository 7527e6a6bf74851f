/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ip.h"

#include <ucs/sys/sock.h>
#include <ucs/sys/string.h>

#include <ctype.h>
#include <stdlib.h>

#define UCT_XRCINLINE_IP_BITS    128
#define UCT_XRCINLINE_IP_V4_BITS 32

int uct_xrcinline_ip_from_sockaddr(const struct sockaddr *addr,
                                   struct in6_addr       *ip)
{
    const uct_xrcinline_sockaddr_t *either =
            (const uct_xrcinline_sockaddr_t *)addr;

    if (addr->sa_family == AF_INET) {
        *ip = (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff),
                                                either->v4.sin_addr.s_addr } };
    } else if (addr->sa_family == AF_INET6) {
        *ip = either->v6.sin6_addr;
    } else {
        return 0;
    }
    return 1;
}

uct_xrcinline_sockaddr_t uct_xrcinline_ip_to_sockaddr(const struct in6_addr *ip,
                                                      in_port_t service,
                                                      uint32_t  scope)
{
    uct_xrcinline_sockaddr_t addr = { .v6 = { 0 } };

    if (IN6_IS_ADDR_V4MAPPED(ip)) {
        addr.v4.sin_family      = AF_INET;
        addr.v4.sin_port        = service;
        addr.v4.sin_addr.s_addr = ip->s6_addr32[3];
    } else {
        addr.v6.sin6_family   = AF_INET6;
        addr.v6.sin6_port     = service;
        addr.v6.sin6_addr     = *ip;
        addr.v6.sin6_scope_id = IN6_IS_ADDR_LINKLOCAL(ip) ? scope : 0;
    }
    return addr;
}

uct_xrcinline_ip_text_t uct_xrcinline_ip_text(const struct in6_addr *ip)
{
    uct_xrcinline_sockaddr_t addr = uct_xrcinline_ip_to_sockaddr(ip, 0, 0);
    uct_xrcinline_ip_text_t  result;

    ucs_sockaddr_get_ipstr(&addr.any, result.text, sizeof(result.text));
    return result;
}

unsigned uct_xrcinline_ip_width(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip) ? UCT_XRCINLINE_IP_V4_BITS :
                                      UCT_XRCINLINE_IP_BITS;
}

uct_xrcinline_subnet_t
uct_xrcinline_subnet_around(const struct in6_addr *ip, unsigned bits)
{
    return (uct_xrcinline_subnet_t){
        *ip, UCT_XRCINLINE_IP_BITS - uct_xrcinline_ip_width(ip) + bits
    };
}

int uct_xrcinline_subnet_parse(const char *text, uct_xrcinline_subnet_t *subnet)
{
    uct_xrcinline_sockaddr_t addr  = { .v6 = { 0 } };
    const char              *slash = strchrnul(text, '/');
    char                     host[INET6_ADDRSTRLEN];
    unsigned long            bits, width;
    char                    *end;

    ucs_snprintf_safe(host, sizeof(host), "%.*s", (int)(slash - text), text);
    if (inet_pton(AF_INET, host, &addr.v4.sin_addr) == 1) {
        addr.any.sa_family = AF_INET;
        width              = UCT_XRCINLINE_IP_V4_BITS;
    } else if (inet_pton(AF_INET6, host, &addr.v6.sin6_addr) == 1) {
        addr.any.sa_family = AF_INET6;
        width              = UCT_XRCINLINE_IP_BITS;
    } else {
        return 0;
    }

    bits = width;
    if (*slash == '/') {
        bits = strtoul(slash + 1, &end, 10);
        if (!isdigit((unsigned char)slash[1]) || (*end != '\0') ||
            (bits > width)) {
            return 0;
        }
    }

    subnet->bits = UCT_XRCINLINE_IP_BITS - width + bits;
    return uct_xrcinline_ip_from_sockaddr(&addr.any, &subnet->base);
}

int uct_xrcinline_subnet_contains(const uct_xrcinline_subnet_t *subnet,
                                  const struct in6_addr        *ip)
{
    unsigned bytes = subnet->bits / 8;
    unsigned rest  = subnet->bits % 8;

    return (memcmp(&subnet->base, ip, bytes) == 0) &&
           ((rest == 0) ||
            (((subnet->base.s6_addr[bytes] ^ ip->s6_addr[bytes]) >>
              (8 - rest)) == 0));
}
