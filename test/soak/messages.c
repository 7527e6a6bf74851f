/* SPDX-License-Identifier: BSD-3-Clause */

#include "worker.h"

#include <string.h>
#include <ucs/sys/math.h>

#define NUM_KEPT 100

typedef struct {
    uint32_t stream;
    uint32_t number;
} label_t;

/* What follows the label, in place of bytes that are made from it */
typedef struct {
    uint64_t mark;
    unsigned seat;
    unsigned life;
    offer_t  offer;
} loan_t;

#define LOAN_MARK UINT64_MAX

typedef struct {
    char  *data;
    size_t length;
} message_t;

static message_t kept[NUM_KEPT];

/* The length goes into the bytes, so that a wrong one shows. */
static uint64_t seed_of(const char *data, size_t length)
{
    label_t label;

    memcpy(&label, data, sizeof(label));
    return (label.stream * UINT64_C(1000003)) +
           (label.number * UINT64_C(8269)) + length;
}

static void message_check(const message_t *message)
{
    check("a message", message->data + sizeof(label_t),
          message->length - sizeof(label_t),
          seed_of(message->data, message->length), 0);
}

static void message_release(message_t *message)
{
    if (message->data != NULL) {
        message_check(message);
        uct_iface_release_desc(message->data);
        message->data = NULL;
    }
}

void message_release_kept(void)
{
    unsigned i;

    for (i = 0; i < NUM_KEPT; ++i) {
        message_release(&kept[i]);
    }
}

ucs_status_t message_receive(void *arg UCS_V_UNUSED, void *data, size_t length,
                             unsigned flags)
{
    message_t message = { data, length }, *place = &kept[draw(NUM_KEPT)];
    loan_t    loan = { 0 };
    stream_t *stream;
    label_t   label;

    memcpy(&label, data, sizeof(label));
    stream = &board->streams[label.stream % NUM_STREAMS];
    if ((stream->name != label.stream) ||
        (stream->received++ != label.number)) {
        die("message %u of stream %u is out of order", label.number,
            label.stream);
    }

    if (length == sizeof(label) + sizeof(loan)) {
        memcpy(&loan, message.data + sizeof(label), sizeof(loan));
    }
    if (loan.mark == LOAN_MARK) {
        memory_note_loan(loan.seat, loan.life, &loan.offer);
        return UCS_OK;
    }

    message_check(&message);
    message_release(place);
    if ((flags & UCT_CB_PARAM_FLAG_DESC) && draw(2)) {
        *place = message;
        return UCS_INPROGRESS;
    }
    return UCS_OK;
}

static size_t message_pack(void *dest, void *arg)
{
    const message_t *message = arg;

    memcpy(dest, message->data, message->length);
    return message->length;
}

static ucs_status_t message_try(uct_ep_h ep, message_t *message, uint64_t way,
                                uct_completion_t *comp)
{
    uct_iov_t iov = { message->data, message->length, local_memh, 0, 1 };
    uint64_t  header;
    ssize_t   result;

    if ((way > 2) && (message->length <= node.attr.cap.am.max_short)) {
        memcpy(&header, message->data, sizeof(header));
        return (way == 3) ? uct_ep_am_short_iov(ep, NODE_AM_ID, &iov, 1) :
                            uct_ep_am_short(ep, NODE_AM_ID, header,
                                            message->data + sizeof(header),
                                            message->length - sizeof(header));
    }
    if (way == 0) {
        return uct_ep_am_zcopy(ep, NODE_AM_ID, NULL, 0, &iov, 1, 0, comp);
    }

    result = uct_ep_am_bcopy(ep, NODE_AM_ID, message_pack, message, 0);
    return (result < 0) ? (ucs_status_t)result : UCS_OK;
}

void message_send(link_t *link, const offer_t *offer)
{
    label_t   label   = { link->stream, link->sent };
    size_t    longest = ucs_min(MAX_MESSAGE, node.attr.cap.am.max_bcopy);
    message_t message = {
        outbox, sizeof(label) + draw_length(longest - sizeof(label) + 1) - 1
    };
    uint64_t         way = draw(10);
    uct_completion_t comp;

    memcpy(outbox, &label, sizeof(label));
    if (offer != NULL) {
        loan_t loan = { LOAN_MARK, own_seat - board->seats, own_seat->life,
                        *offer };

        memcpy(outbox + sizeof(label), &loan, sizeof(loan));
        message.length = sizeof(label) + sizeof(loan);
    } else {
        fill(outbox + sizeof(label), message.length - sizeof(label),
             seed_of(outbox, message.length), 0);
    }

    link->sent +=
            COMPLETE(link, &comp, message_try(link->ep, &message, way, &comp));
}
