/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "clients.h"

#include "bounce.h"

/* A client has no more pieces than its list takes, each of which can be owed an
 * error and a sync. So the oldest of more than these has been canceled. */
#define UCT_XRCINLINE_SHM_MAX_DEBTS (4UL * UCT_XRCINLINE_SHM_LIST_SIZE)

void uct_xrcinline_shm_clients_init(uct_xrcinline_shm_clients_t *clients,
                                    uct_xrcinline_shm_peers_t   *peers,
                                    uct_xrcinline_shm_regions_t *regions)
{
    *clients =
            (uct_xrcinline_shm_clients_t){ .peers = peers, .regions = regions };
    ucs_list_head_init(&clients->owed);
}

static void
uct_xrcinline_shm_client_destroy(uct_xrcinline_shm_clients_t *clients,
                                 uct_xrcinline_shm_client_t  *client)
{
    uct_xrcinline_table_remove(&clients->by_id, client->queue.id, client);
    ucs_list_del(&client->list);
    uct_xrcinline_shm_peers_put(clients->peers, client->peer);
    ucs_free(client);
}

void uct_xrcinline_shm_clients_cleanup(uct_xrcinline_shm_clients_t *clients)
{
    uct_xrcinline_shm_client_t *client;

    uct_xrcinline_table_for_each(client, &clients->by_id) {
        uct_xrcinline_shm_client_destroy(clients, client);
    }
    uct_xrcinline_table_cleanup(&clients->by_id);
}

uct_xrcinline_shm_client_t *
uct_xrcinline_shm_clients_get(uct_xrcinline_shm_clients_t *clients,
                              const xi_command_t          *command)
{
    xi_segment_addr_t           queue = { command->socket, command->socket.id,
                                          command->pid, command->queue_fd };
    uct_xrcinline_shm_client_t *client =
            uct_xrcinline_table_get(&clients->by_id, queue.id);

    if (client != NULL) {
        client->is_idle = 0;
        return client;
    }

    /* Not zeroed, so that unused debts take no memory */
    client = ucs_malloc(sizeof(*client) + (UCT_XRCINLINE_SHM_MAX_DEBTS *
                                           sizeof(*client->debts)),
                        "xrcinline client");
    if ((client != NULL) &&
        uct_xrcinline_table_put(&clients->by_id, queue.id, client)) {
        *client = (uct_xrcinline_shm_client_t){ .queue = queue,
                                                .debts = (void *)(client + 1) };
        ucs_list_head_init(&client->list);
        if (uct_xrcinline_shm_peers_get(clients->peers, &queue,
                                        &client->peer) == UCS_OK) {
            return client;
        }
        uct_xrcinline_table_remove(&clients->by_id, queue.id, client);
    }

    ucs_error("xrcinline: no memory to answer a peer's remote access");
    ucs_free(client);
    return NULL;
}

static uct_xrcinline_shm_debt_t *
uct_xrcinline_shm_client_debt(const uct_xrcinline_shm_client_t *client,
                              unsigned                          index)
{
    return &client->debts[index % UCT_XRCINLINE_SHM_MAX_DEBTS];
}

/* Each command of a long put is denied, and one answer does for all. */
void uct_xrcinline_shm_clients_owe(uct_xrcinline_shm_clients_t    *clients,
                                   uct_xrcinline_shm_client_t     *client,
                                   const uct_xrcinline_shm_debt_t *debt)
{
    if (client->head == client->tail) {
        client->head = client->tail = 0;
        ucs_list_add_tail(&clients->owed, &client->list);
    } else if ((debt->status != XI_ANSWER_OK) &&
               (uct_xrcinline_shm_client_debt(client, client->tail - 1)
                        ->position == debt->position)) {
        return;
    }

    client->head +=
            (client->tail - client->head == UCT_XRCINLINE_SHM_MAX_DEBTS);
    *uct_xrcinline_shm_client_debt(client, client->tail++) = *debt;
}

xi_answer_status_t
uct_xrcinline_shm_clients_check(uct_xrcinline_shm_clients_t *clients,
                                const xi_range_t            *range,
                                uct_xrcinline_shm_region_t **held_p)
{
    if ((*held_p == NULL) || ((*held_p)->token != range->token)) {
        uct_xrcinline_shm_region_release(*held_p);
        *held_p = uct_xrcinline_shm_regions_hold(clients->regions, range->index,
                                                 range->token);
    }

    if ((*held_p == NULL) ||
        !uct_xrcinline_shm_is_within(range->address, range->length,
                                     (*held_p)->address, (*held_p)->length)) {
        return XI_ANSWER_BAD_KEY;
    }
    return (range->may_be_unmapped &&
            !xi_process_has_mapped(xi_range_pointer(range), range->length)) ?
                   XI_ANSWER_UNMAPPED :
                   XI_ANSWER_OK;
}

/* Pay the first debt, and those that follow it in the same gate, cutting only
 * long ones. Returns the length, which is 0 if the answer has a status instead.
 */
static size_t
uct_xrcinline_shm_client_fill(uct_xrcinline_shm_clients_t *clients,
                              uct_xrcinline_shm_client_t  *client,
                              xi_answer_t *answer, size_t room,
                              uct_xrcinline_shm_region_t **held_p,
                              int                          may_stream)
{
    uct_xrcinline_shm_debt_t *debt = uct_xrcinline_shm_client_debt(
                                     client, client->head),
                             *ahead;
    const xi_fifo_t *fifo   = debt->fifo;
    uint64_t         first  = debt->position;
    ucs_time_t       start  = ucs_get_time(), time;
    size_t           length = 0, size = 0;

    *answer = (xi_answer_t){ client->peer->txq.id, first, XI_ANSWER_OK, 0 };
    do {
        if (debt->is_read) {
            debt->status = uct_xrcinline_shm_clients_check(
                    clients, &debt->range, held_p);
        }
        if ((debt->status != XI_ANSWER_OK) || (debt->range.length == 0)) {
            answer->status = (length == 0) ? debt->status : answer->status;
            client->head += (length == 0);
            break;
        }

        if (client->tail - client->head > XI_PREFETCH_BLOCKS) {
            ahead = uct_xrcinline_shm_client_debt(
                    client, client->head + XI_PREFETCH_BLOCKS);
            xi_prefetch_block(xi_range_pointer(&ahead->range),
                              ahead->range.length, 0);
        }

        size = ucs_min(debt->range.length, room - length);
        uct_xrcinline_shm_copy_out(
                may_stream && client->peer->list.streams,
                (char *)(answer + 1) + length,
                debt->is_read ? xi_range_pointer(&debt->range) : &debt->value,
                size);
        clients->peers->tx.iface->counters.served_bytes +=
                debt->is_read ? size : 0;
        length += size;
        debt->position += size;
        debt->range.address += size;
        debt->range.length -= size;
        client->head += (debt->range.length == 0);
        debt = uct_xrcinline_shm_client_debt(client, client->head);
    } while ((client->head != client->tail) &&
             (room - length >= ucs_min(debt->range.length, room / 2)) &&
             (debt->position == first + length) && (debt->fifo == fifo));

    time              = ucs_get_time() - start;
    answer->copy_time = time;
    uct_xrcinline_shm_policy_note_copy(
            &client->peer->policy,
            (may_stream && (size >= UCT_XRCINLINE_SHM_MIN_STREAMED)) ? length :
                                                                       0,
            time);
    return length;
}

/* An answer for a debt of this length, or NULL, and the room for its bytes.
 * Short debts fill no long buffer, or their reader would start late. A long one
 * goes in equal parts, so that the buffers that come back fit the next ones. */
static xi_answer_t *
uct_xrcinline_shm_client_reserve(uct_xrcinline_shm_client_t *client,
                                 size_t length, xi_duplex_t **duplex_p,
                                 size_t *room_p)
{
    uct_xrcinline_shm_peer_t *peer = client->peer;
    size_t                    room = peer->tx->iface->caps.bounce_size;
    size_t                    most = ucs_align_down_pow2(
                               room + XI_DUPLEX_EXTRA_ROOM - sizeof(xi_answer_t), 64);
    size_t parts = ucs_max(ucs_div_round_up(length, most), 1);
    size_t size  = sizeof(xi_answer_t) +
                  xi_align_up(ucs_div_round_up(length, parts), 64);
    char *answer;

    if (!uct_xrcinline_shm_peer_try_attach(peer) ||
        (peer->super.failure != UCS_OK) ||
        !xi_txq_window_is_open(&peer->txq, client->last_answer,
                               ((size_t)XI_TXQ_WINDOW * XI_RECORD_ALIGN) >>
                                       client->was_long) ||
        ((answer = uct_xrcinline_shm_bounce_reserve(peer, size, duplex_p)) ==
         NULL)) {
        return NULL;
    }

    if (*duplex_p != NULL) {
        room = ucs_min(ucs_max(size, room), xi_duplex_next_room(*duplex_p));
    }
    *room_p = ucs_align_down_pow2(room - sizeof(xi_answer_t), 64);
    return (xi_answer_t *)answer;
}

/* Optional gets are read inside their FIFO's gate. They are in the order of
 * their commands, so those that are void come first. */
static unsigned
uct_xrcinline_shm_client_answer(uct_xrcinline_shm_clients_t *clients,
                                uct_xrcinline_shm_client_t  *client,
                                uct_xrcinline_shm_region_t **held_p)
{
    uct_xrcinline_shm_peer_t *peer = client->peer;
    xi_fifo_t *fifo = uct_xrcinline_shm_client_debt(client, client->head)->fifo;
    unsigned   count = 0;
    const uct_xrcinline_shm_debt_t *debt;
    xi_answer_t                    *answer;
    xi_duplex_t                    *duplex;
    size_t                          length, room;

    if ((fifo != NULL) && !xi_gate_enter(fifo, XI_GATE_RECEIVER)) {
        return 0;
    }

    while ((client->head != client->tail) && (count < XI_TXQ_WINDOW) &&
           ((debt = uct_xrcinline_shm_client_debt(client, client->head))
                    ->fifo == fifo)) {
        if ((fifo != NULL) && (debt->record < xi_gate_voided(fifo))) {
            ++client->head;
            continue;
        }
        if ((answer = uct_xrcinline_shm_client_reserve(
                     client, debt->range.length, &duplex, &room)) == NULL) {
            uct_xrcinline_shm_peer_stalled(peer);
            break;
        }

        length = sizeof(*answer) +
                 uct_xrcinline_shm_client_fill(clients, client, answer, room,
                                               held_p, duplex == NULL);
        client->was_long = length > 2 * peer->tx->iface->caps.bounce_size;
        uct_xrcinline_shm_bounce_commit(peer, duplex, XI_COMMAND_ANSWER,
                                        (char *)answer, length,
                                        XI_RECORD_COMMAND);
        client->last_answer = xi_txq_mark(&peer->txq);
        ++count;
    }

    if (fifo != NULL) {
        xi_gate_leave(fifo, XI_GATE_RECEIVER);
    }
    return count;
}

/* Messages that wait for the same room get it in every other call. */
unsigned uct_xrcinline_shm_clients_answer(uct_xrcinline_shm_clients_t *clients)
{
    uct_xrcinline_shm_region_t *held  = NULL;
    unsigned                    count = 0;
    uct_xrcinline_shm_client_t *client, *next;

    ucs_list_for_each_safe(client, next, &clients->owed, list) {
        if ((client->peer->super.num_pending == client->peer->is_busy) ||
            (++client->turn % 2 == 0)) {
            count += uct_xrcinline_shm_client_answer(clients, client, &held);
        }
        if (client->head == client->tail) {
            ucs_list_del(&client->list);
            ucs_list_head_init(&client->list);
        }
    }

    uct_xrcinline_shm_region_release(held);
    return count;
}

static void uct_xrcinline_shm_client_sweep(uct_xrcinline_shm_clients_t *clients,
                                           uct_xrcinline_shm_client_t  *client)
{
    uct_xrcinline_shm_peer_t *old = client->peer;

    if ((client->head == client->tail) ?
                client->is_idle :
                xi_socket_is_gone(old->tx->socket, client->queue.id)) {
        uct_xrcinline_shm_client_destroy(clients, client);
        return;
    }

    client->is_idle = 1;
    if ((old->super.failure != UCS_OK) && (client->head != client->tail) &&
        (uct_xrcinline_shm_peers_get(clients->peers, &client->queue,
                                     &client->peer) == UCS_OK)) {
        client->last_answer.fifo = NULL;
        uct_xrcinline_shm_peers_put(clients->peers, old);
    }
}

void uct_xrcinline_shm_clients_sweep(uct_xrcinline_shm_clients_t *clients)
{
    uct_xrcinline_shm_client_t *client;

    uct_xrcinline_table_for_each(client, &clients->by_id) {
        uct_xrcinline_shm_client_sweep(clients, client);
    }
}
