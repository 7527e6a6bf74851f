/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "serve.h"

#include "recv.h"

#include <queue/atomic.h>
#include <uct/ib/xrcinline/memory/proto/served.h>
#include <uct/ib/xrcinline/memory/proto/shared.h>

/* From one FIFO in one call, and a window of those that have a buffer. In an
 * exchange, reading on would make each side wait for the other in turn. */
#define UCT_XRCINLINE_SHM_MAX_COMMANDS  64
#define UCT_XRCINLINE_SHM_CREDIT_PERIOD 8

/* One command, while it is served */
typedef struct {
    uct_xrcinline_shm_iface_t *iface;
    xi_rxq_fifo_t             *fifo;
    uct_xrcinline_shm_region_t
                             *held; /* these two from one command to the next */
    uct_xrcinline_shm_peer_t *answerer;
    xi_command_t command; /* a copy, which cannot change after the check */
    unsigned     id;
    const char  *payload;
    size_t       length;
} uct_xrcinline_shm_service_t;

static void
uct_xrcinline_shm_serve_owe(const uct_xrcinline_shm_service_t *service,
                            const uct_xrcinline_shm_debt_t    *debt)
{
    uct_xrcinline_shm_client_t *client = uct_xrcinline_shm_clients_get(
            &service->iface->clients, &service->command);

    if (client != NULL) {
        uct_xrcinline_shm_clients_owe(&service->iface->clients, client, debt);
    }
}

/* Returns whether the write may be made. If not, its initiator is told. */
static int
uct_xrcinline_shm_serve_check_write(uct_xrcinline_shm_service_t *service,
                                    int                          is_sound)
{
    uint64_t *errors = &service->iface->rxq.layout.doorbell->access_errors;
    xi_answer_status_t status =
            is_sound ? uct_xrcinline_shm_clients_check(&service->iface->clients,
                                                       &service->command.range,
                                                       &service->held) :
                       XI_ANSWER_BAD_KEY;

    if (status != XI_ANSWER_OK) {
        ucs_debug("xrcinline: denying a write of %lu bytes at 0x%lx",
                  service->command.range.length,
                  service->command.range.address);
        xi_bits_write(errors, xi_bits_read(errors) + 1);
        uct_xrcinline_shm_serve_owe(
                service, &(uct_xrcinline_shm_debt_t){
                                 .position = service->command.position,
                                 .status   = status });
    }
    return status == XI_ANSWER_OK;
}

static void uct_xrcinline_shm_serve_put(uct_xrcinline_shm_service_t *service)
{
    if (uct_xrcinline_shm_serve_check_write(
                service, service->command.range.length == service->length)) {
        xi_copy(xi_range_pointer(&service->command.range), service->payload,
                service->length);
        service->iface->super.counters.served_bytes += service->length;
    }
}

static void uct_xrcinline_shm_serve_atomic(uct_xrcinline_shm_service_t *service)
{
    const xi_range_t        *range  = &service->command.range;
    uct_xrcinline_shm_debt_t debt   = { .range.length = range->length,
                                        .position = service->command.position };
    xi_command_atomic_t      atomic = { .op = XI_ATOMIC_NUM_OPS };

    memcpy(&atomic, service->payload, ucs_min(sizeof(atomic), service->length));
    if (uct_xrcinline_shm_serve_check_write(
                service, ((range->length == sizeof(uint32_t)) ||
                          (range->length == sizeof(uint64_t))) &&
                                 (range->address % range->length == 0) &&
                                 (atomic.op < XI_ATOMIC_NUM_OPS))) {
        xi_atomic_apply(xi_range_pointer(range), range->length, atomic.op,
                        atomic.operand, atomic.compare, &debt.value);
        if (debt.position != XI_COMMAND_NO_POSITION) {
            uct_xrcinline_shm_serve_owe(service, &debt);
        }
    }
}

static void uct_xrcinline_shm_serve_get(uct_xrcinline_shm_service_t *service)
{
    uct_xrcinline_shm_client_t *client = uct_xrcinline_shm_clients_get(
            &service->iface->clients, &service->command);
    uct_xrcinline_shm_debt_t debt = {
        .range    = service->command.range,
        .position = service->command.position,
        .fifo   = (service->id & XI_COMMAND_OPTIONAL) ? service->fifo->control :
                                                        NULL,
        .record = service->fifo->head.bytes,
        .is_read = (service->command.range.length > 0)
    };
    size_t offset;

    ++service->iface->peers.tx.policies.num_served;
    for (offset = 0; client != NULL; offset += sizeof(debt.range)) {
        uct_xrcinline_shm_clients_owe(&service->iface->clients, client, &debt);
        if (service->length - offset < sizeof(debt.range)) {
            break;
        }
        debt.position += debt.range.length;
        memcpy(&debt.range, service->payload + offset, sizeof(debt.range));
    }
}

static void
uct_xrcinline_shm_serve_shared(uct_xrcinline_shm_service_t *service, int is_get)
{
    uct_xrcinline_shm_clients_t *clients = &service->iface->clients;
    uct_xrcinline_shm_client_t  *client =
            uct_xrcinline_shm_clients_get(clients, &service->command);
    const xi_range_t   *range = &service->command.range;
    xi_command_shared_t shared;

    if ((service->length == sizeof(shared)) && (client != NULL) &&
        uct_xrcinline_shm_peer_try_attach(client->peer) &&
        (uct_xrcinline_shm_clients_check(clients, range, &service->held) ==
         XI_ANSWER_OK)) {
        memcpy(&shared, service->payload, sizeof(shared));
        uct_xrcinline_shm_shared_serve(
                &client->peer->list, &service->fifo->control->share, is_get,
                xi_process_range(range->address, range->length), &shared,
                &service->iface->share_quota);
    }
}

static void uct_xrcinline_shm_serve_answer(uct_xrcinline_shm_service_t *service,
                                           const xi_message_t          *message)
{
    xi_answer_t               answer;
    uct_xrcinline_shm_peer_t *peer = service->answerer;
    ucs_status_t              status;

    memcpy(&answer, message->data, sizeof(answer));
    if ((peer == NULL) || (peer->attach.addr.id != answer.target)) {
        service->answerer = peer = uct_xrcinline_shm_peers_find(
                &service->iface->peers, answer.target);
    }

    status = ((peer != NULL) && (peer->super.failure == UCS_OK)) ?
                     uct_xrcinline_shm_served_take_answer(
                             &peer->list, &answer,
                             (char *)message->data + sizeof(answer),
                             message->length - sizeof(answer)) :
                     UCS_OK;
    if (status != UCS_OK) {
        uct_xrcinline_shm_peer_fail(peer, status);
    }
}

static void
uct_xrcinline_shm_serve_command(uct_xrcinline_shm_service_t *service,
                                const xi_message_t          *message)
{
    unsigned kind = message->id & ~XI_COMMAND_OPTIONAL;

    if ((kind > XI_COMMAND_ANSWER) ||
        (message->length < ((kind == XI_COMMAND_ANSWER) ?
                                    sizeof(xi_answer_t) :
                                    sizeof(xi_command_t)))) {
        ucs_error("xrcinline: a remote access is lost, since its record is no "
                  "command: look for a stray write in "
                  "this process or in its sender");
        return;
    }
    if (kind == XI_COMMAND_ANSWER) {
        uct_xrcinline_shm_serve_answer(service, message);
        return;
    }

    memcpy(&service->command, message->data, sizeof(service->command));
    service->id      = message->id;
    service->payload = (const char *)message->data + sizeof(service->command);
    service->length  = message->length - sizeof(service->command);
    if (kind == XI_COMMAND_PUT) {
        uct_xrcinline_shm_serve_put(service);
    } else if (kind == XI_COMMAND_ATOMIC) {
        uct_xrcinline_shm_serve_atomic(service);
    } else if (kind == XI_COMMAND_GET) {
        uct_xrcinline_shm_serve_get(service);
    } else {
        uct_xrcinline_shm_serve_shared(service, kind == XI_COMMAND_SHARED_GET);
    }
}

/* Only answers come in a duplex. */
static void uct_xrcinline_shm_serve_duplex(uct_xrcinline_shm_service_t *service,
                                           xi_message_t                 message)
{
    unsigned     buffer;
    xi_duplex_t *duplex = uct_xrcinline_shm_recv_take_duplex(service->iface,
                                                             &message, &buffer);

    if (duplex != NULL) {
        uct_xrcinline_shm_serve_command(service, &message);
        xi_duplex_reuse(duplex, buffer);
    }
}

/* An optional command may be taken back until we are inside the gate, so it is
 * read again there. */
unsigned
uct_xrcinline_shm_serve(uct_xrcinline_shm_iface_t *iface, xi_rxq_fifo_t *fifo)
{
    uct_xrcinline_shm_service_t service;
    unsigned                    count = 0, num_buffers = 0;
    int                         is_inside = 0, is_optional;
    xi_message_t                record;

    service.iface    = iface;
    service.fifo     = fifo;
    service.held     = NULL;
    service.answerer = NULL;
    while ((count < UCT_XRCINLINE_SHM_MAX_COMMANDS) &&
           (num_buffers < XI_TXQ_WINDOW) &&
           (xi_rxq_peek(&iface->rxq, fifo, &record) == XI_RECORD_SOUND) &&
           record.is_command) {
        xi_message_prefetch(&record);
        is_optional = (record.id & XI_COMMAND_OPTIONAL) != 0;
        if (is_optional && !is_inside) {
            if (!(is_inside = xi_gate_enter(fifo->control, XI_GATE_RECEIVER))) {
                break;
            }
            continue;
        }

        if (record.is_duplex_ref || record.bounced) {
            ++num_buffers;
            __builtin_prefetch(xi_rxq_record(&iface->rxq, fifo) +
                               XI_RECORD_ALIGN);
        }

        if (record.is_duplex_ref) {
            uct_xrcinline_shm_serve_duplex(&service, record);
        } else if (!is_optional ||
                   (fifo->head.bytes >= xi_gate_voided(fifo->control))) {
            uct_xrcinline_shm_serve_command(&service, &record);
        }

        xi_rxq_consume(fifo, &record);
        iface->duplexes.is_receiving |= record.bounced;
        if ((++count % UCT_XRCINLINE_SHM_CREDIT_PERIOD == 0) ||
            record.bounced) {
            xi_rxq_credit(fifo);
        }
    }

    xi_rxq_credit(fifo);
    if (is_inside) {
        xi_gate_leave(fifo->control, XI_GATE_RECEIVER);
    }
    uct_xrcinline_shm_region_release(service.held);
    return count;
}

void uct_xrcinline_shm_serve_all(uct_xrcinline_shm_iface_t *iface)
{
    uint64_t fifos = xi_rxq_poll(&iface->rxq, xi_rxq_active(&iface->rxq));

    for (; fifos != 0; fifos &= fifos - 1) {
        iface->owes_wakeup |=
                uct_xrcinline_shm_serve(
                        iface, &iface->rxq.fifos[ucs_ffs64(fifos)]) > 0;
    }
    uct_xrcinline_shm_clients_answer(&iface->clients);
}
