/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "tick.h"

#include <ucs/sys/compiler_def.h>
#include <uct/ib/xrcinline/base/async.h>

#include <pthread.h>

static UCS_LIST_HEAD(uct_xrcinline_verbs_ticks);
static int uct_xrcinline_verbs_tick_timer;

/* Removing the timer waits for its handler, so that has another lock. */
static pthread_mutex_t uct_xrcinline_verbs_tick_timer_lock =
        PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t uct_xrcinline_verbs_tick_list_lock =
        PTHREAD_MUTEX_INITIALIZER;

static void
uct_xrcinline_verbs_tick_on_timer(int                   id UCS_V_UNUSED,
                                  ucs_event_set_types_t events UCS_V_UNUSED,
                                  void                 *arg UCS_V_UNUSED)
{
    uct_xrcinline_verbs_tick_t *tick;

    pthread_mutex_lock(&uct_xrcinline_verbs_tick_list_lock);
    ucs_list_for_each(tick, &uct_xrcinline_verbs_ticks, list) {
        tick->run(tick);
    }
    pthread_mutex_unlock(&uct_xrcinline_verbs_tick_list_lock);
}

ucs_status_t uct_xrcinline_verbs_tick_start(uct_xrcinline_verbs_tick_t *tick)
{
    ucs_status_t status = UCS_OK;

    pthread_mutex_lock(&uct_xrcinline_verbs_tick_timer_lock);
    if (ucs_list_is_empty(&uct_xrcinline_verbs_ticks)) {
        status = uct_xrcinline_async_repeat(UCT_XRCINLINE_VERBS_TICK_MSEC,
                                            uct_xrcinline_verbs_tick_on_timer,
                                            NULL,
                                            &uct_xrcinline_verbs_tick_timer);
    }
    if (status == UCS_OK) {
        pthread_mutex_lock(&uct_xrcinline_verbs_tick_list_lock);
        ucs_list_add_tail(&uct_xrcinline_verbs_ticks, &tick->list);
        pthread_mutex_unlock(&uct_xrcinline_verbs_tick_list_lock);
    }
    pthread_mutex_unlock(&uct_xrcinline_verbs_tick_timer_lock);
    return status;
}

void uct_xrcinline_verbs_tick_stop(uct_xrcinline_verbs_tick_t *tick)
{
    /* A child of fork() has no timer, and may have got the locks held. */
    if ((tick->list.next == NULL) || !uct_xrcinline_async_has_thread()) {
        return;
    }

    pthread_mutex_lock(&uct_xrcinline_verbs_tick_timer_lock);
    pthread_mutex_lock(&uct_xrcinline_verbs_tick_list_lock);
    ucs_list_del(&tick->list);
    pthread_mutex_unlock(&uct_xrcinline_verbs_tick_list_lock);
    if (ucs_list_is_empty(&uct_xrcinline_verbs_ticks)) {
        uct_xrcinline_async_unwatch(uct_xrcinline_verbs_tick_timer);
    }
    pthread_mutex_unlock(&uct_xrcinline_verbs_tick_timer_lock);
}
