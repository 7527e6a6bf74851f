/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Copying straight to and from another process's memory.
 *
 * The kernel names a process by a PID, which may be reused, or mean another one
 * here. So each process keeps a random id in its memory, and a PID is trusted
 * only just after that id has been read through it.
 */

#ifndef XI_PROCESS_H_
#define XI_PROCESS_H_

#include <stdint.h>
#include <sys/uio.h>

typedef struct {
    pid_t    pid; /* as we know it; 0 if our namespace cannot see it */
    uint64_t id;
    uint64_t id_address;
    int64_t  trusted_until; /* in milliseconds; start with 0 */
} xi_process_t;

/* Where this process keeps its id. It is never 0, and changes with a fork. */
const uint64_t *xi_process_id(void);

/* Let this user's other processes copy here, where Yama would forbid that. */
void xi_process_allow_copies(void);

/*
 * Copy between local pieces and one remote range of their total length. The
 * list is used up. Returns 0, -EFAULT for a bad address, or another negative
 * errno if the process cannot be reached in this way.
 */
int xi_process_copy(xi_process_t *process, int is_write, struct iovec *iov,
                    unsigned count, uint64_t address, size_t length);

static inline int xi_process_copy_one(xi_process_t *process, int is_write,
                                      void *local, uint64_t address,
                                      size_t length)
{
    struct iovec iov = { local, length };

    return xi_process_copy(process, is_write, &iov, 1, address, length);
}

#endif
