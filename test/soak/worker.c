/* SPDX-License-Identifier: BSD-3-Clause */

#include "worker.h"

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NUM_LINKS 12

/* Long enough for the transport to let go of the dead */
#define CALM_SEC 2.0

node_t  node;
seat_t *own_seat;
size_t  own_slice;

static link_t links[NUM_LINKS];

static unsigned char byte_at(uint64_t seed, size_t offset)
{
    return ((seed + offset + 1) * 0x9e3779b97f4a7c15U) >> 56;
}

void fill(void *buffer, size_t length, uint64_t seed, size_t offset)
{
    size_t i;

    for (i = 0; i < length; ++i) {
        ((unsigned char *)buffer)[i] = byte_at(seed << 24, offset + i);
    }
}

void check(const char *what, const void *buffer, size_t length, uint64_t seed,
           size_t offset)
{
    size_t i;

    for (i = 0; i < length; ++i) {
        if (((const unsigned char *)buffer)[i] !=
            byte_at(seed << 24, offset + i)) {
            die("byte %zu of %zu is wrong in %s", i, length, what);
        }
    }
    own_seat->bytes += length;
}

size_t draw_length(size_t limit)
{
    return 1 + (draw(limit) >> draw(14));
}

void wait_a_little(const char *what, double start)
{
    struct pollfd event = { -1, POLLIN, 0 };

    if (uct_worker_progress(node.worker) > 0) {
        /* There may be more. */
    } else if (node_seconds() - start < 0.02) {
        sched_yield();
    } else if (uct_iface_event_arm(node.iface, UCT_EVENT_RECV) == UCS_OK) {
        MUST(uct_iface_event_fd_get(node.iface, &event.fd));
        poll(&event, 1, 10);
    }

    if (node_seconds() - start > PATIENCE_SEC) {
        die("%s hangs", what);
    }
}

void on_completion(uct_completion_t *comp UCS_V_UNUSED)
{
}

int link_is_alive(const link_t *link)
{
    return board->seats[link->seat].life == link->life;
}

int link_wait(const link_t *link, const uct_completion_t *comp,
              ucs_status_t status)
{
    double start = node_seconds();

    if (status == UCS_INPROGRESS) {
        while (comp->count > 0) {
            wait_a_little("a completion", start);
        }
        status = comp->status;
    }
    if ((status != UCS_OK) && (link != NULL) && link_is_alive(link)) {
        die("an operation on a live peer gave '%s'", ucs_status_string(status));
    }
    return status == UCS_OK;
}

static ucs_status_t
on_failure(void *arg UCS_V_UNUSED, uct_ep_h ep, ucs_status_t status)
{
    link_t *link;

    for (link = links; link < links + NUM_LINKS; ++link) {
        if (link->ep == ep) {
            if (link_is_alive(link) || link->has_failed) {
                die("a false or repeated '%s'", ucs_status_string(status));
            }
            link->has_failed = 1;
        }
    }
    return UCS_OK;
}

static void link_open(link_t *link)
{
    unsigned  seat = draw(NUM_WORKERS), life = board->seats[seat].life, i;
    card_t    card = board->seats[seat].card;
    stream_t *stream;

    atomic_thread_fence(memory_order_acquire);
    *link = (link_t){ .seat = seat, .life = life };
    if (((life % 2) == 0) || !link_is_alive(link)) {
        return;
    }

    /* Its place is reused only long after its last message. */
    link->stream     = board->next_stream++;
    stream           = &board->streams[link->stream % NUM_STREAMS];
    stream->received = 0;
    stream->name     = link->stream;

    MUST(node_connect(&node, &card.address, &link->ep));
    for (i = 0; i < NUM_REGIONS; ++i) {
        link->addresses[i] = card.regions[i].address;
        MUST(uct_rkey_unpack(node.component, card.regions[i].key,
                             &link->keys[i]));
    }
}

/* What was sent must arrive, though its endpoint has gone. */
static void link_close(link_t *link)
{
    const stream_t *stream = &board->streams[link->stream % NUM_STREAMS];
    double          start  = node_seconds();
    int             i;

    if (link->ep == NULL) {
        return;
    }

    uct_ep_destroy(link->ep);
    link->ep = NULL;
    for (i = 0; i < NUM_REGIONS; ++i) {
        uct_rkey_release(node.component, &link->keys[i]);
    }
    while (link_is_alive(link) && (stream->received != link->sent)) {
        wait_a_little("the delivery of a message", start);
    }
}

static void links_close(void)
{
    unsigned i;

    for (i = 0; i < NUM_LINKS; ++i) {
        link_close(&links[i]);
    }
}

int rdma_accept(void *id, void *param);
int rdma_accept(void *id, void *param)
{
    int (*next)(void *, void *) = dlsym(RTLD_NEXT, "rdma_accept");

    own_seat->has_accepted = 1;
    return next(id, param);
}

/* Half choose how to copy by themselves. */
static void worker_set_memory(int is_tiny)
{
    static const char *const copies[] = { "auto", "auto", "auto",
                                          "ring", "ring", "shared" };

    setenv("UCX_XRCINLINE_SHM_LANES", is_tiny ? "2" : "auto", 1);
    setenv("UCX_XRCINLINE_SHM_LANE_SIZE", is_tiny ? "4k" : "auto", 1);
    setenv("UCX_XRCINLINE_SHM_LANE_BUFS", is_tiny ? "1" : "auto", 1);
    setenv("UCX_XRCINLINE_SHM_COPY", copies[draw(6)], 1);
}

/* Peers may still write as it closes, so no registration may outlast its
 * memory. */
static void worker_set_verbs(int is_tiny)
{
    setenv("UCX_XRCINLINE_ATOMICS", "y", 1);
    setenv("UCX_XRCINLINE_RCACHE", "n", 1);
    setenv("UCX_XRCINLINE_LINGER", "30s", 1);
    setenv("UCX_XRCINLINE_KEEPALIVE_TIME", "500ms", 1);
    if (is_tiny) {
        setenv("UCX_XRCINLINE_TX_QUEUE_LEN", "4", 1);
        setenv("UCX_XRCINLINE_TX_BUFS", "1", 1);
        setenv("UCX_XRCINLINE_RX_QUEUE_LEN", "4", 1);
        setenv("UCX_XRCINLINE_CREDITS", "1", 1);
    }
}

/* Some have the smallest queues. */
static void worker_open(void)
{
    if (port != NULL) {
        worker_set_verbs(draw(4) == 0);
    } else {
        worker_set_memory(draw(2) == 0);
    }
    node_open(&node, (port != NULL) ? port : "memory", message_receive,
              on_failure);
    own_seat->card.address = node.address;
    memory_open(&own_seat->card, own_seat->life + 1);
    ++own_seat->life;
}

static void worker_close(void)
{
    links_close();
    ++own_seat->life;
    memory_close();
    message_release_kept();
    node_close(&node);
}

void chat(const link_t *but)
{
    link_t *link = &links[draw(NUM_LINKS)];

    if ((link != but) && (link->ep != NULL)) {
        message_send(link, NULL);
    }
}

static void worker_step(void)
{
    link_t  *link = &links[draw(NUM_LINKS)];
    uint64_t dice = draw(1000), count;

    if (link->ep == NULL) {
        link_open(link);
    } else if (link->has_failed || (dice < 20)) {
        link_close(link);
    } else if (dice < 600) {
        for (count = draw_length(200); count > 0; --count) {
            message_send(link, NULL);
        }
    } else if (dice < 720) {
        memory_write_and_read(link);
    } else if (dice < 820) {
        memory_write_and_read_batch(link);
    } else if (dice < 850) {
        memory_exchange(link);
    } else if ((dice < 980) || (port != NULL)) {
        /* On an adapter, a revoked key would end the link. */
        memory_read(link);
    } else {
        memory_lend(link);
    }

    for (link = links; link < links + NUM_LINKS; ++link) {
        if (link->ep != NULL) {
            memory_use_loan(link);
        }
        if ((link->ep != NULL) && link_is_alive(link) && (draw(4) == 0) &&
            (board->seats[link->seat].partner == own_seat - board->seats + 1)) {
            memory_exchange(link);
        }
    }

    uct_worker_progress(node.worker);
    ++own_seat->steps;
}

static usage_t worker_usage(void)
{
    usage_t usage = { 0, 0, (long)mallinfo2().uordblks };
    DIR    *fds   = opendir("/proc/self/fd");
    FILE   *maps  = fopen("/proc/self/maps", "re");
    char    line[512];

    if ((fds == NULL) || (maps == NULL)) {
        die("cannot read /proc: %m");
    }
    while (readdir(fds) != NULL) {
        ++usage.descriptors;
    }
    while (fgets(line, sizeof(line), maps) != NULL) {
        usage.mappings += (strstr(line, "memfd:xrcinline") != NULL);
    }
    closedir(fds);
    fclose(maps);
    return usage;
}

static void elders_meet(void)
{
    unsigned all   = ((board->meetings++ / NUM_ELDERS) + 1) * NUM_ELDERS;
    double   start = node_seconds();

    while (board->meetings < all) {
        wait_a_little("the other elder", start);
    }
}

/* An elder that was at work would count in the other's usage, as a client. */
static void worker_calm(void)
{
    double start;

    links_close();
    elders_meet();
    for (start = node_seconds(); node_seconds() - start < CALM_SEC;) {
        wait_a_little("the calm", start);
    }
    own_seat->usage = worker_usage();
    elders_meet();
    ++own_seat->calms;
}

void worker_run(unsigned seat, unsigned generation)
{
    own_seat  = &board->seats[seat];
    own_slice = (((size_t)seat * SLICE_TURNS) + (generation % SLICE_TURNS)) *
                SLICE_SIZE;

    worker_open();
    while (!board->is_over) {
        worker_step();
        if ((seat < NUM_ELDERS) && (own_seat->calms != board->calms)) {
            worker_calm();
        } else if ((seat >= NUM_ELDERS) && (draw(3000) == 0)) {
            worker_close();
            worker_open();
        }
    }
    worker_close();
}
