/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Queues of completion, asynchronous or connection events.
 *
 * The client has a socket that is readable exactly while its queue is not
 * empty, and takes each event with a call. So an object's events can be
 * withdrawn when it is destroyed, or moved to another channel.
 */

#ifndef FAB_CHANNEL_H_
#define FAB_CHANNEL_H_

#include "object.h"

extern const fab_class_t fab_channel_class;

/* channel may be NULL. */
void fab_event_post(fab_channel_t *channel, fab_object_t *about,
                    const sh_event_t *event);

void fab_event_post_async(fab_object_t *about, enum ibv_event_type type);

void fab_events_move(fab_object_t *about, fab_channel_t *channel);

fab_handler_t fab_op_create_channel, fab_op_get_event;

#endif
