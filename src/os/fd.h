/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping long-lived descriptors out of the application's way. */

#ifndef XI_FD_H_
#define XI_FD_H_

/* Move a descriptor above standard error, where a program that has closed its
 * streams cannot print into it. Passes -1 on, with errno. */
int xi_fd_lift(int fd);

/* Whether to hold a descriptor that we can do without. The application gets the
 * upper half of 'ulimit -n'. */
int xi_fd_may_keep(int fd);

/* A Unix socket that no child of fork() holds open, or a negative errno */
int xi_fd_open_unshared(int type);

void xi_fd_close_unshared(int fd);

#endif
