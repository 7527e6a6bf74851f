/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A process's identity on this machine: a random id that names a Unix socket.
 *
 * The name exists exactly as long as its owner has the socket open, running or
 * stopped. That makes it a test of life which needs no PID and no descriptor
 * for each peer. Functions return 0 or a negative errno.
 */

#ifndef XI_SOCKET_H_
#define XI_SOCKET_H_

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t id;  /* never 0; any user can list it */
    uint64_t key; /* known only to those who were given the address */
} xi_socket_addr_t;

typedef struct {
    xi_socket_addr_t addr;
    int              listen_fd;  /* bound to the name; takes attach requests */
    int              probe_fd;   /* for reaching other sockets */
    int              wakeup_fd;  /* or -1 */
    uint64_t         process_id; /* of its opener */
} xi_socket_t;

int xi_socket_open(xi_socket_t *self);

/* Add a second socket, which xi_socket_wake() makes readable. */
int xi_socket_open_wakeup(xi_socket_t *self);

void xi_socket_close(const xi_socket_t *self);

/* In a child of fork(), whose clean-up must leave alone all that is shared */
int xi_socket_is_inherited(const xi_socket_t *self);

/* True only if the socket with this id is certainly closed */
int xi_socket_is_gone(const xi_socket_t *self, uint64_t id);

/* Empty that socket, and return whether anything was in it. */
int xi_socket_clear_wakeup(const xi_socket_t *self);

void xi_socket_wake(const xi_socket_t *self, uint64_t id);

/* Send from a new socket, which has the whole of its buffer free. */
int xi_socket_send(uint64_t id, const void *data, size_t length, int fd);

#endif
