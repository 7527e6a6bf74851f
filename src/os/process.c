/* SPDX-License-Identifier: BSD-3-Clause */

#include "process.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Far less than it takes for PIDs to come round again */
#define XI_PROCESS_TRUST_MSEC 20

static uint64_t xi_process_own_id;

static void xi_process_choose_id(void)
{
    while ((getrandom(&xi_process_own_id, sizeof(xi_process_own_id), 0) < 0) &&
           (errno == EINTR)) {
    }
    xi_process_own_id |= 1;
}

static void xi_process_init(void)
{
    xi_process_choose_id();
    pthread_atfork(NULL, NULL, xi_process_choose_id);
}

const uint64_t *xi_process_id(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, xi_process_init);
    return &xi_process_own_id;
}

void xi_process_allow_copies(void)
{
    /* Without Yama this fails, and is not needed. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

pid_t xi_process_thread_id(void)
{
    static _Thread_local uint64_t process_id;
    static _Thread_local pid_t    tid;

    if (process_id != *xi_process_id()) {
        process_id = *xi_process_id();
        tid        = (pid_t)syscall(SYS_gettid);
    }
    return tid;
}

int xi_process_is_under_valgrind(void)
{
    const char *preloaded = getenv("LD_PRELOAD");

    return (preloaded != NULL) && (strstr(preloaded, "/vgpreload_") != NULL);
}

int xi_process_has_mapped(const void *address, size_t length)
{
    size_t into_page = (uintptr_t)address % sysconf(_SC_PAGESIZE);

    return (msync((char *)address - into_page, length + into_page, MS_ASYNC) ==
            0) ||
           (errno != ENOMEM);
}

static int xi_process_verify(xi_process_t *process)
{
    uint64_t     found  = 0;
    struct iovec local  = { &found, sizeof(found) };
    struct iovec remote = xi_process_range(process->id_address, sizeof(found));
    struct timespec now;
    int64_t         msec;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    msec = ((int64_t)now.tv_sec * 1000) + (now.tv_nsec / 1000000);
    if (msec < process->trusted_until) {
        return 0;
    }

    if ((process_vm_readv(process->pid, &local, 1, &remote, 1, 0) < 0) &&
        (errno != EFAULT)) {
        return -errno;
    }
    if (found != process->id) {
        return -ESRCH;
    }

    process->trusted_until = msec + XI_PROCESS_TRUST_MSEC;
    return 0;
}

ssize_t xi_process_copy(xi_process_t *process, int is_write,
                        const struct iovec *local, const struct iovec *remote,
                        unsigned count)
{
    int     ret = xi_process_verify(process);
    ssize_t moved;

    if (ret != 0) {
        return ret;
    }

    moved = (is_write ? process_vm_writev : process_vm_readv)(
            process->pid, local, count, remote, count, 0);
    if (moved >= 0) {
        return moved;
    }
    return (errno == EFAULT) ? 0 : -errno;
}
