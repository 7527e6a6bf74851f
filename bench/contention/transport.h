/* SPDX-License-Identifier: BSD-3-Clause */

/* What a workload needs of a queue. Each call acts for the core that runs. */

#ifndef CONTENTION_TRANSPORT_H_
#define CONTENTION_TRANSPORT_H_

#include <stddef.h>
#include <stdint.h>

#define TRANSPORT_MAX_FIFOS 64

/* Defaults that both transports have */
#define TRANSPORT_SEG_SIZE 8256
#define TRANSPORT_MAX_POLL 16

/* The start of every payload. A longer message goes in a bounce buffer. */
typedef struct {
    uint32_t sender;
    uint32_t number;
} stamp_t;

typedef void (*transport_handler_t)(unsigned fifo, const void *data,
                                    size_t length);

typedef struct {
    const char *name;

    /* These two come outside a run. Opening returns 0 if it fails. */
    int (*open)(void);
    void (*close)(void);

    /* A sender's. Sending returns 0 where UCT gives UCS_ERR_NO_RESOURCE. */
    void (*connect)(void);
    int (*send)(stamp_t stamp, size_t length);
    int (*is_ready)(void); /* the test before a pending request is run */
    void (*sender_progress)(void);

    void (*receiver_progress)(transport_handler_t handler);
} transport_t;

extern const transport_t transport_xrcinline;
extern const transport_t transport_posix;

#endif
