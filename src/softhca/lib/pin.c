/* SPDX-License-Identifier: BSD-3-Clause */

#include "pin.h"

#include "settings.h"

#include <errno.h>
#include <linux/capability.h>
#include <os/compiler.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As in the kernel, each range counts in full, even if it overlaps another. */
static atomic_size_t sh_charged_bytes, sh_most_charged;

static int sh_may_lock_any_amount(rlim_t limit)
{
    unsigned ample_kib                     = sh_settings()->ample_memlock_kib;
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct   data[_LINUX_CAPABILITY_U32S_3];

    if ((ample_kib != 0) && ((limit / 1024) >= ample_kib)) {
        return 1;
    }

    return (syscall(SYS_capget, &header, data) == 0) &&
           (data[0].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

int sh_pin(void *address, size_t length, int is_written, size_t *charged_p)
{
    size_t        page  = sysconf(_SC_PAGESIZE);
    size_t        skip  = (uintptr_t)address % page;
    char         *start = (skip > 0) ? ((char *)address - skip) : address;
    struct rlimit limit;
    size_t        size;
    int           error = 0;

    if (length > (UINTPTR_MAX - page) - (uintptr_t)address) {
        return EINVAL;
    }

    size = xi_align_up(skip + length, page);
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if ((atomic_fetch_add(&sh_charged_bytes, size) + size > limit.rlim_cur) &&
        !sh_may_lock_any_amount(limit.rlim_cur)) {
        error = ENOMEM;
    } else if (madvise(NULL, 0, MADV_POPULATE_READ) != 0) {
        /* Before Linux 5.14, we can only tell whether it is mapped. */
        error = msync(start, size, MS_ASYNC) ? EFAULT : 0;
    } else if (madvise(start, size,
                       is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ)) {
        error = EFAULT;
    }

    if (error != 0) {
        sh_unpin(size);
    } else {
        *charged_p += size;
        if (sh_charged_bytes > sh_most_charged) {
            sh_most_charged = sh_charged_bytes;
        }
    }
    return error;
}

void sh_unpin(size_t charged)
{
    sh_charged_bytes -= charged;
}

size_t sh_most_pinned(void)
{
    return sh_most_charged;
}
