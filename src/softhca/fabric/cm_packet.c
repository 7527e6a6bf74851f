/* SPDX-License-Identifier: BSD-3-Clause */

#include "cm.h"

#include <stdlib.h>

typedef struct {
    fab_task_t   arrival;
    fab_packet_t packet;
} fab_late_packet_t;

static void fab_packet_arrive(fab_task_t *task)
{
    fab_late_packet_t *late = sh_container_of(task, fab_late_packet_t, arrival);

    fab_packet_receive(&late->packet);
    free(late);
}

/* It arrives before its sender would repeat it. With no memory, it is lost. */
static void
fab_packet_delay(const fab_client_t *sender, const fab_packet_t *packet)
{
    fab_late_packet_t *late = malloc(sizeof(*late));

    if (late != NULL) {
        late->packet = *packet;
        fab_task_init(&late->arrival, fab_packet_arrive);
        fab_task_set(&late->arrival,
                     sender->network.timeout_msec * FAB_MSEC / 2);
    }
}

static sh_cm_fate_t fab_packet_fate(fab_client_t *sender, sh_cm_kind_t kind)
{
    const sh_network_t *network = &sender->network;
    uint32_t            nth     = ++sender->cm_sent[kind];
    unsigned            i;

    for (i = 0; i < network->num_rules; ++i) {
        if ((network->rules[i].kind == kind) &&
            (network->rules[i].first <= nth) &&
            (nth <= network->rules[i].last)) {
            return network->rules[i].fate;
        }
    }
    return SH_CM_DELIVER;
}

void fab_packet_send(fab_client_t *sender, const fab_packet_t *packet)
{
    sh_cm_fate_t fate = fab_packet_fate(sender, packet->kind);

    if ((fate == SH_CM_DELAY) || (fate == SH_CM_REPEAT)) {
        fab_packet_delay(sender, packet);
    }
    if ((fate == SH_CM_DELIVER) || (fate == SH_CM_REPEAT)) {
        fab_packet_receive(packet);
    }
}
