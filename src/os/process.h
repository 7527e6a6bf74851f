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

/* As gettid(), without a system call each time */
pid_t xi_process_thread_id(void);

/* Valgrind does not see what other processes write to our private memory. */
int xi_process_is_under_valgrind(void);

/* Whether these bytes of our own are mapped, with whatever protection */
int xi_process_has_mapped(const void *address, size_t length);

/*
 * Copy between pairs of ranges, of less than 2 GiB in all. The kernel reads the
 * remote ones once, as the call begins. Returns the bytes copied before the
 * first fault, or a negative errno if the process cannot be reached in this
 * way.
 */
ssize_t xi_process_copy(xi_process_t *process, int is_write,
                        const struct iovec *local, const struct iovec *remote,
                        unsigned count);

/* The pointer is another process's. */
static inline struct iovec xi_process_range(uint64_t address, size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (struct iovec){ (void *)address, length };
}

#endif
