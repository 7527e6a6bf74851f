/* SPDX-License-Identifier: BSD-3-Clause */

/* Attach requests and replies, and the header of the segment that comes with
 * one. */

#include "fuzz.h"

#include <fcntl.h>
#include <os/attach.h>
#include <os/fdpass.h>
#include <queue/rxq.h>
#include <queue/txq.h>
#include <unistd.h>

static const xi_geometry_t geometry = { 2, 4096, 1, 0, 256, 0, 64 };

static xi_socket_t sock;
static xi_rxq_t    rxq;

int LLVMFuzzerInitialize(int *argc UCS_V_UNUSED, char ***argv UCS_V_UNUSED)
{
    return xi_socket_open(&sock) ||
           xi_rxq_create(&rxq, &geometry, sock.addr.id);
}

static int owns(void *arg UCS_V_UNUSED, int fd, uint64_t id)
{
    return (fd == rxq.fd) && (id == sock.addr.id);
}

static int lowest_free_fd(void)
{
    int fd = fcntl(rxq.fd, F_DUPFD_CLOEXEC, 0);

    close(fd);
    return fd;
}

/* A sound message with bits flipped, and of any length */
static size_t spoil(input_t *input, uint8_t *bytes, size_t room)
{
    const xi_attach_msg_t sound = { .version = XI_ATTACH_VERSION,
                                    .id      = sock.addr.id,
                                    .fd      = rxq.fd,
                                    .key     = sock.addr.key };
    size_t length = (sizeof(sound) + INPUT_TAKE(input, uint8_t)) % room, i;

    input_take(input, bytes, room);
    for (i = 0; i < sizeof(sound); ++i) {
        /* NOLINTNEXTLINE(*.Assign): the struct has no padding */
        bytes[i] ^= ((const uint8_t *)&sound)[i];
    }
    return length;
}

/* Use the segment as a sender would, with a spoilt header. */
static void use(input_t *input, xi_segment_t segment)
{
    xi_layout_t layout;
    xi_txq_t    txq;
    char       *dest;
    size_t      i;

    memset(segment.base, 0, rxq.layout.rings - (char *)rxq.segment.base);
    xi_layout_format(&layout, &segment, &geometry);
    for (i = 0; i < offsetof(xi_layout_header_t, geometry) + sizeof(geometry);
         ++i) {
        ((uint8_t *)segment.base)[i] ^= INPUT_TAKE(input, uint8_t);
    }

    if (xi_layout_parse(&layout, &segment) == NULL) {
        xi_txq_init(&txq, &layout, sock.addr.id, 0);
        dest = xi_txq_reserve_bounce(&txq);
        if ((dest != NULL) && (dest + layout.geometry.buffer_size >
                               (char *)segment.base + segment.size)) {
            abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int on     = 1;
    input_t          input  = { data, size };
    unsigned         choice = INPUT_TAKE(&input, uint8_t);
    uint8_t          bytes[sizeof(xi_attach_msg_t) + 8];
    size_t           length = spoil(&input, bytes, sizeof(bytes));
    int              lowest = lowest_free_fd();
    xi_attach_t      attach;
    int              pair[2];

    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
    if (choice & 1) {
        xi_fdpass_send(pair[1], NULL, 0, bytes, length,
                       (choice & 2) ? -1 : rxq.fd);
    } else {
        xi_socket_send(sock.addr.id, bytes, length,
                       (choice & 2) ? -1 :
                       (choice & 4) ? rxq.fd :
                                      pair[1]);
        xi_attach_serve(&sock, owns, NULL);
    }

    close(pair[1]);
    xi_attach_init(&attach, &(xi_segment_addr_t){ .fd = -1 });
    attach.reply_fd = pair[0];
    if (xi_attach_step(&attach, XI_ATTACH_NEEDED) == 0) {
        /* A request gets the segment only with the key. */
        if (!(choice & 1) &&
            (memcmp(bytes + offsetof(xi_attach_msg_t, key), &sock.addr.key,
                    sizeof(sock.addr.key)) != 0)) {
            abort();
        }
        use(&input, attach.segment);
    }
    xi_attach_cleanup(&attach);

    if (lowest_free_fd() != lowest) {
        abort();
    }
    return 0;
}
