/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Having UCX's async thread answer a descriptor.
 *
 * A child of fork() has no such thread if its parent had one, and shares the
 * parent's epoll set: what it added there would keep the parent spinning. So
 * there nothing is watched, and the user's calls have to answer.
 */

#ifndef UCT_XRCINLINE_ASYNC_H_
#define UCT_XRCINLINE_ASYNC_H_

#include <ucs/async/async_fwd.h>

/* The handler takes no lock of a worker's, and so runs whatever the application
 * is doing. */
ucs_status_t
uct_xrcinline_async_watch(int fd, ucs_async_event_cb_t handler, void *arg);

/* The same for a timer, and *id_p stands for its descriptor. */
ucs_status_t uct_xrcinline_async_repeat(unsigned             msec,
                                        ucs_async_event_cb_t handler, void *arg,
                                        int *id_p);

/* Waits for a handler that is running. */
void uct_xrcinline_async_unwatch(int fd);

int uct_xrcinline_async_has_thread(void);

#endif
