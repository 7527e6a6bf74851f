/* SPDX-License-Identifier: BSD-3-Clause */

/* Completion queues and completion channels. */

#include "qp_table.h"
#include "yield.h"

#include <stdlib.h>
#include <unistd.h>

/* Empty polls between checks that the fabric is still there */
#define SH_CQ_PATIENCE 4096

typedef struct {
    struct ibv_comp_channel ibv;
    sh_object_t             object;
} sh_comp_channel_t;

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    sh_msg_t           msg = { .op = SH_OP_CREATE_CHANNEL };
    sh_comp_channel_t *channel;

    channel = sh_fault("ibv_create_comp_channel") ? NULL :
                                                    calloc(1, sizeof(*channel));
    if (channel == NULL) {
        return NULL;
    }

    channel->ibv.context = context;
    return sh_return_pointer(
            channel,
            sh_object_create(&channel->object, sh_context(context),
                             "completion channel", &msg, -1, &channel->ibv.fd));
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    int fd = channel->fd;
    int error =
            sh_object_free("ibv_destroy_comp_channel",
                           &((sh_comp_channel_t *)channel)->object, channel);

    if (error == 0) {
        close(fd);
    }
    return error;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe,
                             void *cq_context, struct ibv_comp_channel *channel,
                             int comp_vector)
{
    sh_context_t *ours = sh_context(context);
    sh_cq_t *cq  = sh_fault("ibv_create_cq") ? NULL : calloc(1, sizeof(*cq));
    sh_msg_t msg = { .op = SH_OP_CREATE_CQ,
                     .cq = { .channel = SH_HANDLE(sh_comp_channel_t, channel),
                             .size    = cqe } };
    int      error;

    if (cq == NULL) {
        return NULL;
    }

    error = (comp_vector != 0) ? EINVAL :
                                 sh_object_create_mapped(&cq->object, ours,
                                                         "completion queue",
                                                         &msg, &cq->segment);
    if (error != 0) {
        return sh_return_pointer(cq, error);
    }

    cq->ibv         = (struct ibv_cq){ .context    = context,
                                       .channel    = channel,
                                       .cq_context = cq_context,
                                       .handle     = msg.handle,
                                       .cqe        = cqe };
    cq->ring        = sh_completion_ring(cqe);
    cq->ring.header = cq->segment.base;
    pthread_mutex_init(&cq->lock, NULL);

    pthread_mutex_lock(&ours->lock);
    LIST_INSERT_HEAD(&ours->cqs, cq, link);
    pthread_mutex_unlock(&ours->lock);
    return &cq->ibv;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    sh_cq_t *ours  = (sh_cq_t *)cq;
    int      error = sh_fault("ibv_destroy_cq") ? errno :
                                                  sh_object_destroy(&ours->object);

    if (error != 0) {
        return sh_return_errno(error);
    }

    pthread_mutex_lock(&ours->object.context->lock);
    LIST_REMOVE(ours, link);
    pthread_mutex_unlock(&ours->object.context->lock);
    xi_segment_unmap(&ours->segment);
    free(ours);
    return 0;
}

void sh_cq_purge(sh_context_t *context, const sh_wq_t *wq)
{
    sh_cq_t  *cq;
    sh_cqe_t *cqe;
    uint64_t  i, kept;

    pthread_mutex_lock(&context->lock);
    LIST_FOREACH(cq, &context->cqs, link) {
        /* Close the gaps towards the newest, so that the room is free again. */
        pthread_mutex_lock(&cq->lock);
        kept = sh_word_load(&cq->ring.header->produced);
        for (i = kept; i > cq->consumed; --i) {
            cqe = sh_ring_entry(&cq->ring, i - 1);
            if (cqe->queue_cookie != (uintptr_t)wq) {
                *(sh_cqe_t *)sh_ring_entry(&cq->ring, --kept) = *cqe;
            }
        }
        cq->consumed = kept;
        sh_word_store(&cq->ring.header->consumed, kept);
        pthread_mutex_unlock(&cq->lock);
    }
    pthread_mutex_unlock(&context->lock);
}

int sh_poll_cq(struct ibv_cq *cq, int max_entries, struct ibv_wc *wc)
{
    sh_cq_t        *ours  = (sh_cq_t *)cq;
    int             count = 0;
    const sh_cqe_t *cqe;
    uint64_t        produced;
    int             overran, check_link, i;

    sh_context_count_poll(ours->object.context);

    pthread_mutex_lock(&ours->lock);
    overran  = sh_word_load(&ours->ring.header->state) != 0;
    produced = sh_word_load(&ours->ring.header->produced);
    while ((count < max_entries) && (ours->consumed < produced)) {
        cqe         = sh_ring_entry(&ours->ring, ours->consumed);
        wc[count++] = cqe->wc;
        ((sh_wq_t *)sh_pointer(cqe->queue_cookie))->retired += cqe->num_retired;
        sh_word_store(&ours->ring.header->consumed, ++ours->consumed);
    }
    check_link = (count == 0) && ((++ours->empty_polls % SH_CQ_PATIENCE) == 0);
    pthread_mutex_unlock(&ours->lock);

    /* As in hns, the completions that were taken are lost with it. */
    for (i = 0; i < count; ++i) {
        if (!sh_qp_table_knows(cq->context, wc[i].qp_num)) {
            return -ENOENT;
        }
    }
    if (count > 0) {
        return count;
    }
    if (overran) {
        return -EOVERFLOW;
    }

    sh_yield();
    return (check_link && sh_link_is_broken(ours->object.context->socket)) ?
                   -EIO :
                   0;
}

/* Only a completion that comes after this raises an event. */
int sh_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    sh_cq_t *ours = (sh_cq_t *)cq;

    if (sh_fault("ibv_req_notify_cq")) {
        return errno;
    }

    sh_word_or(&ours->ring.header->flag,
               solicited_only ? SH_ARM_SOLICITED : SH_ARM_ANY);
    sh_context_count_poll(ours->object.context);
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
                     void **cq_context)
{
    sh_object_t *about;
    sh_msg_t     msg;
    int          error;

    error = sh_channel_take(&((sh_comp_channel_t *)channel)->object,
                            channel->fd, &msg, &about);
    if (error == 0) {
        pthread_mutex_unlock(&about->context->lock);
        *cq         = &xi_container_of(about, sh_cq_t, object)->ibv;
        *cq_context = (*cq)->cq_context;
    }
    return sh_return_minus_one(error);
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned nevents)
{
    sh_object_acknowledge(&((sh_cq_t *)cq)->object, nevents);
}
