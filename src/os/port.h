/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A process's identity on this machine: a random id that names a Unix socket.
 *
 * The socket exists exactly as long as its owner has the port open, running or
 * stopped. That makes it a test of life which needs no PID and no descriptor
 * for each peer. Functions return 0 or a negative errno.
 */

#ifndef XI_PORT_H_
#define XI_PORT_H_

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t id;  /* never 0; any user can list it */
    uint64_t key; /* known only to those who were given the address */
} xi_port_addr_t;

typedef struct {
    xi_port_addr_t addr;
    int            listen_fd;  /* bound to the name; takes attach requests */
    int            probe_fd;   /* for reaching other ports */
    int            alarm_fd;   /* or -1 */
    uint64_t       process_id; /* of its opener */
} xi_port_t;

int xi_port_open(xi_port_t *port);

/* Add the socket that xi_port_wake() makes readable. */
int xi_port_open_alarm(xi_port_t *port);

void xi_port_close(const xi_port_t *port);

/* In a child of fork(), whose clean-up must leave alone all that is shared */
int xi_port_is_inherited(const xi_port_t *port);

/* True only if the port with this id is certainly closed */
int xi_port_is_gone(const xi_port_t *port, uint64_t id);

/* Empty the alarm, and return whether anything was in it. */
int xi_port_clear_alarm(const xi_port_t *port);

void xi_port_wake(const xi_port_t *port, uint64_t id);

/* Send from a new socket, which has the whole of its buffer free. */
int xi_port_send(uint64_t id, const void *data, size_t length, int fd);

#endif
