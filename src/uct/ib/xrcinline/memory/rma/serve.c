/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "serve.h"

#include "target.h"

#include <os/restartable.h>
#include <queue/atomic.h>
#include <ucs/time/time.h>

#include <errno.h>

/* One command, while it is served */
typedef struct {
    xi_command_t command; /* a copy, which the initiator cannot change after the
                             check */
    xi_mailbox_t *mailbox;
    char         *buffer; /* the mailbox's, or NULL */
    char         *memory;
    uint64_t      served;
} uct_xrcinline_shm_service_t;

static uct_xrcinline_shm_client_t *
uct_xrcinline_shm_serve_find_client(uct_xrcinline_shm_server_t *server,
                                    const xi_command_t         *command)
{
    uct_xrcinline_shm_client_t *client =
            &server->clients[(command->shared.process_id >> 1) %
                             UCT_XRCINLINE_SHM_NUM_CLIENTS];

    if ((client->process.id != command->shared.process_id) ||
        (client->process.pid != command->shared.pid)) {
        *client =
                (uct_xrcinline_shm_client_t){ { command->shared.pid,
                                                command->shared.process_id,
                                                command->shared.id_address, 0 },
                                              !server->may_copy };
    }
    return client;
}

/* The initiator's bytes as we have them mapped, or NULL. The caller puts
 * *mapping_p either way. */
static char *uct_xrcinline_shm_serve_map_initiator(
        const uct_xrcinline_shm_service_t *service,
        uct_xrcinline_shm_mapping_t      **mapping_p)
{
    xi_segment_place_t place =
            *(const volatile xi_segment_place_t *)&service->mailbox->place;
    xi_segment_t segment;

    *mapping_p = ((place.segment.id != 0) && xi_restartable_copy_works()) ?
                         uct_xrcinline_shm_mapping_get(&place.segment) :
                         NULL;
    return ((*mapping_p != NULL) &&
            (uct_xrcinline_shm_mapping_attach(*mapping_p, XI_ATTACH_OPTIONAL,
                                              &segment) == 0) &&
            uct_xrcinline_shm_is_within(place.offset, service->command.length,
                                        0, segment.size)) ?
                   ((char *)segment.base + place.offset) :
                   NULL;
}

/* Copy the chunk that we have claimed, through our mapping of it if there is
 * one. Returns whether that was done. */
static int
uct_xrcinline_shm_serve_chunk(uct_xrcinline_shm_server_t        *server,
                              const uct_xrcinline_shm_service_t *service,
                              const struct iovec *local, char *mapped)
{
    struct iovec *chunk  = &service->mailbox->chunk;
    int           is_get = (service->command.kind == XI_COMMAND_SHARED_GET);
    uct_xrcinline_shm_client_t *client;
    int                         ret;

    if (mapped != NULL) {
        ret = xi_restartable_copy(is_get ? mapped : local->iov_base,
                                  is_get ? local->iov_base : mapped,
                                  local->iov_len, &chunk->iov_len);
        server->counters->mapped_bytes += ret ? local->iov_len : 0;
        return ret;
    }

    client = uct_xrcinline_shm_serve_find_client(server, &service->command);
    ret    = xi_process_copy(&client->process, is_get, local, 1, chunk,
                             local->iov_len);
    server->counters->kernel_bytes += (ret == 0) ? local->iov_len : 0;
    client->is_denied = (ret != 0) && (ret != -EFAULT);
    return ret == 0;
}

/* Copy chunks from the back. One that fails is left to the initiator. */
static void uct_xrcinline_shm_serve_shared(uct_xrcinline_shm_server_t  *server,
                                           uct_xrcinline_shm_service_t *service,
                                           size_t                      *quota)
{
    const xi_command_t          *command = &service->command;
    uint64_t                     chunk   = command->shared.chunk_size;
    uint64_t                     end     = command->length, start;
    uct_xrcinline_shm_mapping_t *mapping;
    char *mapped = uct_xrcinline_shm_serve_map_initiator(service, &mapping);
    int   can_copy =
            (mapped != NULL) ||
            !uct_xrcinline_shm_serve_find_client(server, command)->is_denied;
    struct iovec local;

    for (; can_copy && (chunk > 0) && (chunk <= *quota) && (end > 0);
         end = start) {
        start = (end - 1) / chunk * chunk;
        local = (struct iovec){ service->memory + start, end - start };
        if (!xi_mailbox_claim_last(
                    service->mailbox,
                    xi_process_range(command->shared.address + start,
                                     local.iov_len),
                    xi_process_thread_id())) {
            break;
        }

        *quota -= local.iov_len;
        if (!uct_xrcinline_shm_serve_chunk(server, service, &local,
                                           (mapped != NULL) ? (mapped + start) :
                                                              NULL)) {
            break;
        }
    }

    service->served = command->length - end;
    uct_xrcinline_shm_mapping_put(mapping);
}

/* The duplex that a get's initiator has pinned, or NULL */
static xi_duplex_t *
uct_xrcinline_shm_serve_find_duplex(uct_xrcinline_shm_server_t        *server,
                                    const uct_xrcinline_shm_service_t *service)
{
    xi_duplex_t *duplex =
            (service->command.kind == XI_COMMAND_GET) ?
                    xi_duplexes_named(server->duplexes,
                                      service->command.duplex - 1) :
                    NULL;

    return ((duplex != NULL) &&
            (duplex->partner == xi_mailbox_owner(service->mailbox))) ?
                   duplex :
                   NULL;
}

/* Where the piece of a get at this position goes */
static char *
uct_xrcinline_shm_serve_place_piece(const uct_xrcinline_shm_service_t *service,
                                    xi_duplex_t *duplex, uint64_t position)
{
    char *buffer = (duplex != NULL) ? xi_duplex_next(duplex) : NULL;

    *xi_mailbox_piece_at(service->mailbox, position) =
            (buffer != NULL) ? (1 + xi_duplex_give(duplex)) :
                               XI_MAILBOX_NO_DUPLEX;
    return (buffer != NULL) ?
                   buffer :
                   (service->buffer + (position % XI_MAILBOX_BUFFER_SIZE));
}

/* One buffer's worth at most, so that other work gets its turn. An idle
 * initiator is told of each two pieces, so that its copy overlaps ours. In an
 * exchange it has its own to serve meanwhile, and telling it would only cost
 * cache misses. */
static xi_mailbox_state_t
uct_xrcinline_shm_serve_bounce(uct_xrcinline_shm_service_t *service,
                               xi_duplex_t                 *duplex)
{
    const xi_command_t *command = &service->command;
    uint64_t            served  = service->served;
    uint64_t   most = ucs_min(command->length, served + XI_MAILBOX_BUFFER_SIZE);
    int        is_put = (command->kind == XI_COMMAND_PUT);
    ucs_time_t start  = ucs_get_time();
    uint64_t   end, size;
    char      *local;

    if (command->may_be_unmapped && (served < most) &&
        !xi_process_has_mapped(service->memory + served, most - served)) {
        return XI_MAILBOX_UNMAPPED;
    }

    for (end = served; served < most;) {
        end = (served < end) ?
                      end :
                      ucs_min(xi_mailbox_limit(service->mailbox), most);
        if (served >= end) {
            break;
        }

        size  = xi_mailbox_piece(served, end);
        local = service->memory + served;
        if (is_put) {
            xi_copy(local, service->buffer + (served % XI_MAILBOX_BUFFER_SIZE),
                    size);
        } else {
            xi_copy(uct_xrcinline_shm_serve_place_piece(service, duplex,
                                                        served),
                    local, size);
        }

        served += size;
        if ((duplex == NULL) && (served < most) &&
            (served / XI_MAILBOX_PIECE_SIZE % 2 == 0)) {
            xi_mailbox_set_status(service->mailbox, XI_MAILBOX_BUSY, served);
        }
    }

    service->mailbox->copy_time += ucs_get_time() - start;
    service->served = served;
    return (served >= command->length) ? XI_MAILBOX_DONE : XI_MAILBOX_POSTED;
}

static xi_mailbox_state_t
uct_xrcinline_shm_serve_burst(uct_xrcinline_shm_service_t *service)
{
    const xi_command_t *command = &service->command;
    size_t              size    = command->block_size;
    int                 is_put  = (command->kind == XI_COMMAND_BURST_PUT);
    uint64_t          end = xi_mailbox_limit(service->mailbox), offset, copied;
    xi_burst_entry_t *entry;
    char             *local;

    if ((size > XI_BURST_MAX_BLOCK) ||
        (end - service->served > xi_burst_window(size))) {
        return XI_MAILBOX_BAD_KEY;
    }

    for (copied = 0; service->served < end; ++service->served, copied += size) {
        if (copied >= XI_MAILBOX_PIECE_SIZE) {
            copied = 0;
            xi_mailbox_set_status(service->mailbox, XI_MAILBOX_BUSY,
                                  service->served);
        }

        entry = xi_burst_entry(service->buffer, size, service->served);
        if (!xi_burst_offset(entry, size, command->length, &offset)) {
            return XI_MAILBOX_BAD_KEY;
        }

        local = service->memory + offset;
        if (command->may_be_unmapped && !xi_process_has_mapped(local, size)) {
            return XI_MAILBOX_UNMAPPED;
        }
        xi_copy(is_put ? local : entry->block, is_put ? entry->block : local,
                size);
    }
    return XI_MAILBOX_POSTED;
}

static int
uct_xrcinline_shm_service_is_sound(const uct_xrcinline_shm_service_t *service)
{
    const xi_command_t *command = &service->command;

    if (command->kind == XI_COMMAND_ATOMIC) {
        return ((command->length == sizeof(uint32_t)) ||
                (command->length == sizeof(uint64_t))) &&
               ((command->address % command->length) == 0) &&
               (command->atomic.op < XI_ATOMIC_NUM_OPS);
    }
    return (command->kind < XI_COMMAND_ATOMIC) &&
           (!xi_command_needs_buffer(command->kind) ||
            (service->buffer != NULL));
}

static void
uct_xrcinline_shm_serve_command(uct_xrcinline_shm_server_t  *server,
                                uct_xrcinline_shm_service_t *service,
                                size_t                      *quota)
{
    const xi_command_t         *command = &service->command;
    xi_mailbox_state_t          state   = XI_MAILBOX_DONE;
    uint64_t                    before  = service->served;
    uct_xrcinline_shm_region_t *region =
            uct_xrcinline_shm_service_is_sound(service) ?
                    uct_xrcinline_shm_regions_hold(
                            server->regions, command->region_index,
                            command->region_token, command->address,
                            command->length) :
                    NULL;

    if (region == NULL) {
        xi_mailbox_set_status(service->mailbox, XI_MAILBOX_BAD_KEY, 0);
        return;
    }

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    service->memory = (char *)command->address;
    if (command->kind == XI_COMMAND_ATOMIC) {
        xi_atomic_apply(service->memory, command->length, command->atomic.op,
                        command->atomic.operand, command->atomic.compare,
                        &service->mailbox->old_value);
        service->served = command->length;
    } else if (xi_command_is_burst(command->kind)) {
        state = uct_xrcinline_shm_serve_burst(service);
        server->counters->served_bytes +=
                (service->served - before) * command->block_size;
    } else if (xi_command_needs_buffer(command->kind)) {
        state = uct_xrcinline_shm_serve_bounce(
                service, uct_xrcinline_shm_serve_find_duplex(server, service));
        server->counters->served_bytes += service->served - before;
    } else {
        uct_xrcinline_shm_serve_shared(server, service, quota);
    }

    xi_mailbox_set_status(service->mailbox, state, service->served);
    uct_xrcinline_shm_regions_release(server->regions, region);
}

unsigned
uct_xrcinline_shm_serve(uct_xrcinline_shm_server_t *server, xi_rxq_t *rxq)
{
    size_t quota = UCT_XRCINLINE_SHM_MAX_ROUND; /* for the copies that we only
                                                   take a share of */
    unsigned                    count = 0;
    uint32_t                    left;
    uint64_t                    status;
    xi_mailbox_t               *mailbox;
    uct_xrcinline_shm_service_t service;

    for (left = (uint32_t)xi_rxq_service(rxq); left != 0; left &= left - 1) {
        mailbox = &rxq->layout.mailboxes[__builtin_ctz(left)];
        status  = xi_mailbox_status(mailbox);
        if (xi_mailbox_has_work(mailbox, status) &&
            xi_mailbox_take_command(mailbox, status, XI_MAILBOX_BUSY)) {
            service = (uct_xrcinline_shm_service_t){
                *(const volatile xi_command_t *)&mailbox->command, mailbox,
                xi_layout_mailbox_buffer(&rxq->layout, mailbox), NULL,
                xi_mailbox_status_served(status)
            };
            uct_xrcinline_shm_serve_command(server, &service, &quota);
            rxq->served_mailboxes |= left & -left;
            ++count;
        }
    }
    return count;
}
