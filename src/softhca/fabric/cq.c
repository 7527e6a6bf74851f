/* SPDX-License-Identifier: BSD-3-Clause */

#include "cq.h"

#include "channel.h"
#include "mlx5_cq.h"

#include <errno.h>

static void fab_cq_release(fab_object_t *object)
{
    xi_segment_unmap(&((fab_cq_t *)object)->segment);
}

const fab_class_t fab_cq_class = { .size    = sizeof(fab_cq_t),
                                   .release = fab_cq_release };

int fab_op_create_cq(fab_call_t *call)
{
    fab_channel_t *channel =
            fab_object_find(&fab_channel_class, call, call->msg.cq.channel);
    fab_cq_t *cq;
    int       error;

    if ((call->msg.cq.size == 0) || (call->msg.cq.size > SH_MAX_CQE) ||
        ((channel == NULL) && (call->msg.cq.channel != 0))) {
        return EINVAL;
    }

    cq = fab_object_create(&fab_cq_class, call);
    if (cq == NULL) {
        return ENOMEM;
    }

    cq->ring = sh_completion_ring(call->msg.cq.size);
    error    = (call->client->uar.base != NULL) ?
                       fab_mlx5_cq_init(cq, &call->msg.cq.mlx5) :
                       fab_call_share(call, &cq->segment, sh_ring_size(&cq->ring));
    if (error != 0) {
        return fab_object_abandon(&cq->object, error);
    }

    fab_object_use(&cq->object, channel);
    cq->mlx5.ignores_overrun = call->msg.cq.ignores_overrun;
    cq->channel              = channel;
    cq->ring.header          = cq->segment.base;
    return 0;
}
