/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What /proc shows of another process. It may be missing, forbid us, or number
 * processes as another namespace does, so each function is sure or says no.
 */

#ifndef XI_PROCFS_H_
#define XI_PROCFS_H_

#include <stdint.h>
#include <sys/types.h>

/* Whether that descriptor is the segment with this id. If so, the PID is right.
 */
int xi_procfs_has_segment(pid_t pid, int fd, uint64_t id);

/* Our own descriptor for it, if it is also this user's, or a negative errno */
int xi_procfs_open_segment(pid_t pid, int fd, uint64_t id);

/* Whether that thread was just now outside process_vm_readv() and
 * process_vm_writev(), and off its core, which restarts a restartable copy. One
 * that is running gives no answer. */
int xi_procfs_is_outside_copy(pid_t pid, pid_t tid);

#endif
