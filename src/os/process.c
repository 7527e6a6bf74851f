/* SPDX-License-Identifier: BSD-3-Clause */

#include "process.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <time.h>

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

/* A call moves less than 2 GiB, and stops short at a bad page. */
static int xi_process_transfer(pid_t pid, int is_write, struct iovec *iov,
                               unsigned count, uint64_t address, size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is not our address */
    struct iovec remote = { (void *)address, length };
    ssize_t      moved;

    while (remote.iov_len > 0) {
        moved = is_write ? process_vm_writev(pid, iov, count, &remote, 1, 0) :
                           process_vm_readv(pid, iov, count, &remote, 1, 0);
        if (moved <= 0) {
            return (moved == 0) ? -EFAULT : -errno;
        }

        remote.iov_base = (char *)remote.iov_base + moved;
        remote.iov_len -= moved;
        for (; (count > 1) && ((size_t)moved >= iov->iov_len); ++iov, --count) {
            moved -= (ssize_t)iov->iov_len;
        }
        iov->iov_base = (char *)iov->iov_base + moved;
        iov->iov_len -= moved;
    }
    return 0;
}

static int xi_process_verify(xi_process_t *process)
{
    uint64_t        found = 0;
    struct iovec    iov   = { &found, sizeof(found) };
    struct timespec now;
    int64_t         msec;
    int             ret;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    msec = ((int64_t)now.tv_sec * 1000) + (now.tv_nsec / 1000000);
    if (msec < process->trusted_until) {
        return 0;
    }

    ret = (process->pid > 0) ?
                  xi_process_transfer(process->pid, 0, &iov, 1,
                                      process->id_address, sizeof(found)) :
                  -ESRCH;
    if ((ret == -EFAULT) || ((ret == 0) && (found != process->id))) {
        return -ESRCH;
    }
    if (ret == 0) {
        process->trusted_until = msec + XI_PROCESS_TRUST_MSEC;
    }
    return ret;
}

int xi_process_copy(xi_process_t *process, int is_write, struct iovec *iov,
                    unsigned count, uint64_t address, size_t length)
{
    int ret = xi_process_verify(process);

    return (ret != 0) ? ret :
                        xi_process_transfer(process->pid, is_write, iov, count,
                                            address, length);
}
