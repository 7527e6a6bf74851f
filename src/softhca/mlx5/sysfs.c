/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The device in sysfs. libibverbs lists folders there, so a few are installed
 * beside this library. The device's attributes are made as they are opened.
 */

#include "uverbs.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SH_SYSFS_DEVICE "/class/infiniband/" SH_DEVICE_NAME "/"

static char sh_sysfs_root[PATH_MAX];

static __attribute__((constructor)) void sh_sysfs_redirect(void)
{
    const char *slash;
    Dl_info     self;

    if (dladdr((void *)sh_sysfs_redirect, &self) &&
        ((slash = strrchr(self.dli_fname, '/')) != NULL)) {
        snprintf(sh_sysfs_root, sizeof(sh_sysfs_root), "%.*s/sysfs",
                 (int)(slash - self.dli_fname), self.dli_fname);
        setenv("SYSFS_PATH", sh_sysfs_root, 1);
    }
}

/* As sysfs has GUIDs and GIDs: groups of two bytes, with colons between */
static void sh_sysfs_print_groups(int fd, const void *bytes, size_t size)
{
    const uint8_t *byte = bytes;
    size_t         i;

    for (i = 0; i < size; i += 2) {
        dprintf(fd, "%02x%02x%c", byte[i], byte[i + 1],
                (i + 2 < size) ? ':' : '\n');
    }
}

/* Returns whether there is such an attribute. */
static int sh_sysfs_print(int fd, const char *name)
{
    static const char *const fixed[][2] = {
        { "node_type", "1: CA" },
        { "board_id", "softhca" },
        { "device/modalias", "pci:v000015B3d00001017sv000015B3sd00000007" },
        { "ports/1/pkeys/0", "0xffff" },
        { "ports/1/gid_attrs/types/0", "RoCE v2" },
        { "ports/1/gid_attrs/ndevs/0", "lo" }
    };
    union ibv_gid gid  = sh_settings_gid(sh_ip(sh_settings()->node, 1));
    __be64        guid = SH_GUID;
    size_t        i;

    for (i = 0; i < sizeof(fixed) / sizeof(*fixed); ++i) {
        if (strcmp(name, fixed[i][0]) == 0) {
            return dprintf(fd, "%s\n", fixed[i][1]) > 0;
        }
    }

    if (strcmp(name, "node_guid") == 0) {
        sh_sysfs_print_groups(fd, &guid, sizeof(guid));
    } else if (strcmp(name, "ports/1/gids/0") == 0) {
        sh_sysfs_print_groups(fd, &gid, sizeof(gid));
    } else {
        return 0;
    }
    return 1;
}

int sh_sysfs_open(const char *path, int *fd_p)
{
    size_t length = strlen(sh_sysfs_root);

    if ((length == 0) || (strncmp(path, sh_sysfs_root, length) != 0) ||
        (strncmp(path + length, SH_SYSFS_DEVICE, strlen(SH_SYSFS_DEVICE)) !=
         0)) {
        return 0;
    }

    /* With a bad setting, which has been named, the device is not found. */
    *fd_p = (sh_settings() != NULL) ? memfd_create("sysfs", MFD_CLOEXEC) : -1;
    if (*fd_p < 0) {
        return 1;
    }

    if (sh_sysfs_print(*fd_p, path + length + strlen(SH_SYSFS_DEVICE))) {
        lseek(*fd_p, 0, SEEK_SET);
    } else {
        close(*fd_p);
        *fd_p = sh_return_minus_one(ENOENT);
    }
    return 1;
}
