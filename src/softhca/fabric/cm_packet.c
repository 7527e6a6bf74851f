/* SPDX-License-Identifier: BSD-3-Clause */

#include "cm_packet.h"

#include <stdlib.h>

typedef struct {
    fab_task_t             arrival;
    fab_packet_t           packet;
    fab_packet_receiver_t *receive;
} fab_late_packet_t;

static void fab_packet_arrive(fab_task_t *task)
{
    fab_late_packet_t *late = xi_container_of(task, fab_late_packet_t, arrival);

    late->receive(&late->packet);
    free(late);
}

/* It arrives before its sender would repeat it. With no memory, it is lost. */
static void fab_packet_delay(const fab_client_t    *sender,
                             const fab_packet_t    *packet,
                             fab_packet_receiver_t *receive)
{
    fab_late_packet_t *late = calloc(1, sizeof(*late));

    if (late != NULL) {
        late->packet      = *packet;
        late->receive     = receive;
        late->arrival.run = fab_packet_arrive;
        fab_task_set(&late->arrival,
                     sender->network.timeout_msec * FAB_MSEC / 2);
    }
}

static sh_cm_fate_t fab_packet_fate(fab_client_t *sender, sh_cm_kind_t kind)
{
    static uint32_t     all_sent[SH_CM_ANY + 1];
    const sh_network_t *network = &sender->network;
    unsigned            i, counted;

    ++sender->cm_sent[kind];
    ++sender->cm_sent[SH_CM_ANY];
    ++all_sent[kind];
    ++all_sent[SH_CM_ANY];

    for (i = 0; i < network->num_rules; ++i) {
        counted = network->rules[i].kind;
        if (((counted == kind) || (counted == SH_CM_ANY)) &&
            ((network->rules[i].period != 0) ?
                     ((all_sent[counted] % network->rules[i].period) == 0) :
                     ((network->rules[i].first <= sender->cm_sent[counted]) &&
                      (sender->cm_sent[counted] <= network->rules[i].last)))) {
            return network->rules[i].fate;
        }
    }
    return SH_CM_DELIVER;
}

void fab_packet_send(fab_client_t *sender, const fab_packet_t *packet,
                     fab_packet_receiver_t *receive)
{
    sh_cm_fate_t fate = fab_packet_fate(sender, packet->kind);

    if ((fate == SH_CM_DELAY) || (fate == SH_CM_REPEAT)) {
        fab_packet_delay(sender, packet, receive);
    }
    if ((fate == SH_CM_DELIVER) || (fate == SH_CM_REPEAT)) {
        receive(packet);
    }
}
