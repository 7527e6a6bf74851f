/* SPDX-License-Identifier: BSD-3-Clause */

/* The calls to libc by which libibverbs reaches the kernel's RDMA devices. */

/* It would define some of them itself. */
#undef _FORTIFY_SOURCE

#include "uverbs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* As in the installed sysfs. No real device has this name. */
#define SH_DEVICE_FILE "/dev/infiniband/uverbs-softhca"

/* It stands in for the device's file. libibverbs checks that it is a character
 * device with the number in sysfs. Its ioctl() gives ENOTTY, after which
 * libibverbs uses write(), and no write that we miss can succeed. */
#define SH_STAND_IN "/dev/full"

/* The function that ours hides. Any thread finds the same one. */
#define SH_NEXT(name) \
    ({ \
        static void *_Atomic next; \
        void                *found = next; \
\
        if (found == NULL) { \
            next = found = dlsym(RTLD_NEXT, #name); \
        } \
        (__typeof__(name) *)found; \
    })

/* What programs call for stat() if they were built for glibc before 2.33 */
/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*) */
int __xstat(int version, const char *path, struct stat *info);

static const char *sh_real_path(const char *path)
{
    /* Callers do pass NULL, whatever libc's prototypes promise the compiler. */
    const char *volatile given = path;

    return ((given != NULL) && (strcmp(path, SH_DEVICE_FILE) == 0)) ?
                   SH_STAND_IN :
                   path;
}

static mode_t sh_open_mode(int flags, va_list args)
{
    return ((flags & O_CREAT) || ((flags & O_TMPFILE) == O_TMPFILE)) ?
                   va_arg(args, mode_t) :
                   0;
}

static int sh_open(int folder, const char *path, int flags, mode_t mode)
{
    const char *real = sh_real_path(path);
    sh_file_t  *file;
    int         fd;

    if ((real != NULL) && sh_sysfs_open(real, &fd)) {
        return fd;
    }

    fd = SH_NEXT(openat)(folder, real, flags, mode);
    if ((fd < 0) || (real == path)) {
        return fd;
    }
    return sh_return_minus_one(
                   sh_file_create(SH_FILE_DEVICE, fd, NULL, &file)) ?
                   -1 :
                   fd;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int open(const char *path, int flags, ...)
{
    va_list args;
    mode_t  mode;

    va_start(args, flags);
    mode = sh_open_mode(flags, args);
    va_end(args);
    return sh_open(AT_FDCWD, path, flags, mode);
}

int openat(int folder, const char *path, int flags, ...)
{
    va_list args;
    mode_t  mode;

    va_start(args, flags);
    mode = sh_open_mode(flags, args);
    va_end(args);
    return sh_open(folder, path, flags, mode);
}

int access(const char *path, int mode)
{
    return SH_NEXT(access)(sh_real_path(path), mode);
}

int stat(const char *path, struct stat *info)
{
    return SH_NEXT(stat)(sh_real_path(path), info);
}

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*) */
int __xstat(int version __attribute__((unused)), const char *path,
            struct stat *info)
{
    return stat(path, info);
}

/* libibverbs looks in sysfs only if the kernel cannot list its devices. */
int socket(int domain, int type, int protocol)
{
    return ((domain == AF_NETLINK) && (protocol == NETLINK_RDMA)) ?
                   sh_return_minus_one(EPROTONOSUPPORT) :
                   SH_NEXT(socket)(domain, type, protocol);
}

ssize_t write(int fd, const void *buffer, size_t size)
{
    sh_file_t *file = sh_file_find(fd);

    return ((file != NULL) && (file->kind == SH_FILE_DEVICE)) ?
                   sh_command_run(file, buffer, size) :
                   SH_NEXT(write)(fd, buffer, size);
}

ssize_t read(int fd, void *buffer, size_t size)
{
    sh_file_t *file = sh_file_find(fd);

    return (file != NULL) ? sh_file_read(file, buffer, size) :
                            SH_NEXT(read)(fd, buffer, size);
}

int close(int fd)
{
    sh_file_t *file = sh_file_find(fd);

    if (file != NULL) {
        sh_file_release(file);
    }
    return SH_NEXT(close)(fd);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
