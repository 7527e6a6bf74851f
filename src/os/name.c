/* SPDX-License-Identifier: BSD-3-Clause */

#include "name.h"

#include "lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A file appears before its socket answers. So it starts as a draft, which
 * nobody takes for dead until it is old. */
#define XI_NAME_PREFIX        "xrcinline-"
#define XI_NAME_DRAFT_PREFIX  "xrcinline~"
#define XI_NAME_PREFIX_LENGTH (sizeof(XI_NAME_PREFIX) - 1)
#define XI_NAME_LENGTH        (XI_NAME_PREFIX_LENGTH + 16)
#define XI_NAME_DRAFT_SEC     60

_Static_assert(XI_NAME_MAX_FOLDER + 1 + XI_NAME_LENGTH <
                       sizeof(((struct sockaddr_un *)NULL)->sun_path),
               "the longest path fits");

XI_LOCK_DEFINE(xi_name_lock)

/* Only "users" changes while there are any. */
static struct {
    unsigned users;
    uint64_t id;
    char     path[XI_NAME_MAX_FOLDER + 1];
} xi_name_folder;

static socklen_t
xi_name_format(const char *prefix, uint64_t id, struct sockaddr_un *address)
{
    int length = snprintf(address->sun_path, sizeof(address->sun_path),
                          "%s/%s%016" PRIx64, xi_name_folder.path, prefix, id);

    address->sun_family = AF_UNIX;
    if (xi_name_folder.id == 0) {
        address->sun_path[0] = '\0';
    }
    return offsetof(struct sockaddr_un, sun_path) + length;
}

socklen_t xi_name_address(uint64_t id, struct sockaddr_un *address)
{
    return xi_name_format(XI_NAME_PREFIX, id, address);
}

int xi_name_bind(int sock, uint64_t id)
{
    struct sockaddr_un name, draft;
    socklen_t          length = xi_name_address(id, &name);
    int                ret;

    if (xi_name_folder.id == 0) {
        return (bind(sock, (struct sockaddr *)&name, length) == 0) ? 0 : -errno;
    }

    xi_name_format(XI_NAME_DRAFT_PREFIX, id, &draft);
    if (bind(sock, (struct sockaddr *)&draft, length) != 0) {
        return -errno;
    }
    if ((chmod(draft.sun_path, S_IRUSR | S_IWUSR) != 0) ||
        (rename(draft.sun_path, name.sun_path) != 0)) {
        ret = -errno;
        unlink(draft.sun_path);
        return ret;
    }
    return 0;
}

void xi_name_remove(uint64_t id)
{
    struct sockaddr_un name;

    if (xi_name_folder.id != 0) {
        xi_name_address(id, &name);
        unlink(name.sun_path);
    }
}

/* 0 if it is no folder */
static uint64_t xi_name_identify(const char *path)
{
    struct stat info;

    if (stat(path, &info) != 0) {
        return 0;
    }
    errno = ENOTDIR;
    return S_ISDIR(info.st_mode) ?
                   ((((uint64_t)info.st_dev << 40) ^ info.st_ino) |
                    (UINT64_C(1) << 63)) :
                   0;
}

int xi_name_is_free(int sock, uint64_t id)
{
    struct sockaddr_un name;
    socklen_t          length = xi_name_address(id, &name);

    /* Connecting a datagram socket only looks the name up: its owner sees
     * nothing, and need not be running. */
    if (connect(sock, (struct sockaddr *)&name, length) == 0) {
        return 0;
    }
    if (errno == ECONNREFUSED) {
        xi_name_remove(id);
        return 1;
    }

    /* After a chroot or an unmount, every name seems to be missing. */
    return (errno == ENOENT) &&
           (xi_name_identify(xi_name_folder.path) == xi_name_folder.id);
}

static void xi_name_tidy_entry(DIR *folder, const char *entry, int sock)
{
    struct stat info;

    if ((strlen(entry) != XI_NAME_LENGTH) ||
        (fstatat(dirfd(folder), entry, &info, AT_SYMLINK_NOFOLLOW) != 0) ||
        !S_ISSOCK(info.st_mode)) {
        return;
    }

    if (strncmp(entry, XI_NAME_PREFIX, XI_NAME_PREFIX_LENGTH) == 0) {
        xi_name_is_free(sock,
                        strtoull(entry + XI_NAME_PREFIX_LENGTH, NULL, 16));
    } else if ((strncmp(entry, XI_NAME_DRAFT_PREFIX, XI_NAME_PREFIX_LENGTH) ==
                0) &&
               (time(NULL) - info.st_mtime > XI_NAME_DRAFT_SEC)) {
        unlinkat(dirfd(folder), entry, 0);
    }
}

static void xi_name_tidy(void)
{
    DIR                 *folder = opendir(xi_name_folder.path);
    const struct dirent *entry;
    int                  sock;

    if (folder == NULL) {
        return;
    }

    sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sock >= 0) {
        while ((entry = readdir(folder)) != NULL) {
            xi_name_tidy_entry(folder, entry->d_name, sock);
        }
        close(sock);
    }
    closedir(folder);
}

static int xi_name_enter_absolute(const char *path, uint64_t id)
{
    int ret = 0;

    xi_lock(&xi_name_lock);
    if (xi_name_folder.users == 0) {
        xi_name_folder.id = id;
        snprintf(xi_name_folder.path, sizeof(xi_name_folder.path), "%s", path);
        if (id != 0) {
            xi_name_tidy();
        }
    }
    if (id == xi_name_folder.id) {
        ++xi_name_folder.users;
    } else {
        ret = -EBUSY;
    }
    xi_unlock(&xi_name_lock);
    return ret;
}

int xi_name_enter_folder(const char *path)
{
    char    *absolute;
    uint64_t id;
    int      ret;

    if (path[0] == '\0') {
        return xi_name_enter_absolute(path, 0);
    }

    /* The program may change its working folder later. */
    absolute = realpath(path, NULL);
    if (absolute == NULL) {
        return -errno;
    }

    id = xi_name_identify(absolute);
    if ((id == 0) || (access(absolute, W_OK | X_OK) != 0)) {
        ret = -errno;
    } else if (strlen(absolute) > XI_NAME_MAX_FOLDER) {
        ret = -ENAMETOOLONG;
    } else {
        ret = xi_name_enter_absolute(absolute, id);
    }
    free(absolute);
    return ret;
}

void xi_name_leave_folder(void)
{
    xi_lock(&xi_name_lock);
    if (--xi_name_folder.users == 0) {
        xi_name_folder.id      = 0;
        xi_name_folder.path[0] = '\0';
    }
    xi_unlock(&xi_name_lock);
}

uint64_t xi_name_folder_id(void)
{
    return xi_name_folder.id;
}
