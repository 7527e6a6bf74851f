/* SPDX-License-Identifier: BSD-3-Clause */

#include "copies.h"

#include <csignal>
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

namespace {

std::function<void(Moment)> copy_watcher;

using CopyCall = ssize_t (*)(pid_t, const iovec *, unsigned long, const iovec *,
                             unsigned long, unsigned long);

// The next definition is AddressSanitizer's, if that is loaded.
const auto NEXT_READV =
        reinterpret_cast<CopyCall>(dlsym(RTLD_NEXT, "process_vm_readv"));
const auto NEXT_WRITEV =
        reinterpret_cast<CopyCall>(dlsym(RTLD_NEXT, "process_vm_writev"));

// The remote list may lie in shared memory and change, so only the kernel reads
// it.
ssize_t watched_copy(CopyCall call, pid_t pid, const iovec *local,
                     unsigned long local_count, const iovec *remote,
                     unsigned long remote_count, unsigned long flags)
{
    size_t length = 0;

    for (unsigned long i = 0; i < local_count; ++i) {
        length += local[i].iov_len;
    }
    if (!copy_watcher || (length < MIN_WATCHED_COPY)) {
        return call(pid, local, local_count, remote, remote_count, flags);
    }

    copy_watcher(Moment::BEFORE_COPY);
    ssize_t copied = call(pid, local, local_count, remote, remote_count, flags);
    int     error  = errno;

    copy_watcher(Moment::AFTER_COPY);
    errno = error;
    return copied;
}

} // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const iovec *local,
                         unsigned long local_count, const iovec *remote,
                         unsigned long remote_count,
                         unsigned long flags) noexcept
{
    return watched_copy(NEXT_READV, pid, local, local_count, remote,
                        remote_count, flags);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_writev(pid_t pid, const iovec *local,
                          unsigned long local_count, const iovec *remote,
                          unsigned long remote_count,
                          unsigned long flags) noexcept
{
    return watched_copy(NEXT_WRITEV, pid, local, local_count, remote,
                        remote_count, flags);
}

void watch_copies(const std::function<void(Moment)> &watcher)
{
    copy_watcher = watcher;
}

void stop_before_next_copy()
{
    watch_copies([has_stopped = false](Moment) mutable {
        if (!std::exchange(has_stopped, true)) {
            raise(SIGSTOP);
        }
    });
}

bool may_copy_across()
{
    long  word = 0;
    iovec iov  = { &word, sizeof(word) };
    Child other([](Channel &parent) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        parent.put(getpid());
        parent.receive();
    });
    auto  pid = other.get<pid_t>();

    // From a sibling, since Yama is more lenient to a parent
    return Child([&](Channel &) {
               _exit(syscall(SYS_process_vm_readv, pid, &iov, 1L, &iov, 1L,
                             0L) < 0);
           })
            .succeeded();
}
