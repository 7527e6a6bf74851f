/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * IP addresses, which rdma_cm names ports by. They are kept as IPv6, with IPv4
 * mapped into it: that is also how a RoCE GID holds them.
 */

#ifndef UCT_XRCINLINE_IP_H_
#define UCT_XRCINLINE_IP_H_

#include <ucs/type/status.h>

#include <arpa/inet.h>

typedef union {
    struct sockaddr     any;
    struct sockaddr_in  v4;
    struct sockaddr_in6 v6;
} uct_xrcinline_sockaddr_t;

typedef struct {
    struct in6_addr base;
    unsigned        bits;
} uct_xrcinline_subnet_t;

typedef struct {
    char text[INET6_ADDRSTRLEN];
} uct_xrcinline_ip_text_t;

/* Returns 0 if the address is of another family. */
int uct_xrcinline_ip_from_sockaddr(const struct sockaddr *addr,
                                   struct in6_addr       *ip);

/* The service is in network order. A link-local address, even a peer's, needs
 * the index of our own network interface as its scope. */
uct_xrcinline_sockaddr_t uct_xrcinline_ip_to_sockaddr(const struct in6_addr *ip,
                                                      in_port_t service,
                                                      uint32_t  scope);

uct_xrcinline_ip_text_t uct_xrcinline_ip_text(const struct in6_addr *ip);

/* 32 or 128 */
unsigned uct_xrcinline_ip_width(const struct in6_addr *ip);

/* The addresses that start with the same bits, counted within its width */
uct_xrcinline_subnet_t
uct_xrcinline_subnet_around(const struct in6_addr *ip, unsigned bits);

/* Reads ADDRESS or ADDRESS/BITS; returns 0 if it is neither. */
int uct_xrcinline_subnet_parse(const char             *text,
                               uct_xrcinline_subnet_t *subnet);

int uct_xrcinline_subnet_contains(const uct_xrcinline_subnet_t *subnet,
                                  const struct in6_addr        *ip);

#endif
