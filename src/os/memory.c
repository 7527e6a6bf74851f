/* SPDX-License-Identifier: BSD-3-Clause */

#include "memory.h"

#include "compiler.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XI_MEMORY_TEXT_MAX 4096
#define XI_MEMORY_PATH_MAX 512

/* One version of control groups */
typedef struct {
    const char *tag; /* before the group's path in /proc/self/cgroup */
    const char *root;
    const char *limit, *usage;
    const char *active_file, *inactive_file; /* keys in memory.stat */
} xi_cgroups_t;

/* The start of a file, or "" */
static char *xi_memory_read(const char *folder, const char *name,
                            char text[XI_MEMORY_TEXT_MAX])
{
    ssize_t length = 0;
    int     fd;

    snprintf(text, XI_MEMORY_TEXT_MAX, "%s/%s", folder, name);
    fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = read(fd, text, XI_MEMORY_TEXT_MAX - 1);
        close(fd);
    }

    text[(length > 0) ? length : 0] = '\0';
    return text;
}

/* The number after a key, which may be empty */
static size_t xi_memory_number(const char *text, const char *key, size_t absent)
{
    const char *found = strstr(text, key);
    char       *end;
    size_t      value;

    if (found == NULL) {
        return absent;
    }

    value = strtoul(found + strlen(key), &end, 10);
    return (end != found + strlen(key)) ? value : absent;
}

int xi_overcommit_is_strict(void)
{
    char text[XI_MEMORY_TEXT_MAX];

    return xi_memory_read("/proc/sys/vm", "overcommit_memory", text)[0] == '2';
}

int xi_huge_pages_are_enabled(void)
{
    char text[XI_MEMORY_TEXT_MAX];

    return strstr(xi_memory_read("/sys/kernel/mm/transparent_hugepage",
                                 "enabled", text),
                  "[never]") == NULL;
}

size_t xi_huge_page_size(void)
{
    size_t page = getpagesize();

    return page * (page / sizeof(uint64_t));
}

/* The kernel drops cached files to make room. */
static size_t xi_cgroup_room(const xi_cgroups_t *kind, const char *group,
                             char text[XI_MEMORY_TEXT_MAX])
{
    size_t limit, used, cached;

    limit = xi_memory_number(xi_memory_read(group, kind->limit, text), "",
                             SIZE_MAX);
    used  = xi_memory_number(xi_memory_read(group, kind->usage, text), "", 0);
    xi_memory_read(group, "memory.stat", text);
    cached = xi_memory_number(text, kind->active_file, 0) +
             xi_memory_number(text, kind->inactive_file, 0);
    used -= xi_min(cached, used);
    return limit - xi_min(used, limit);
}

static size_t
xi_cgroups_room(const xi_cgroups_t *kind, char text[XI_MEMORY_TEXT_MAX])
{
    const char *found =
            strstr(xi_memory_read("/proc/self", "cgroup", text), kind->tag);
    size_t least = SIZE_MAX, room;
    char   group[XI_MEMORY_PATH_MAX];

    if (found == NULL) {
        return least;
    }

    found += strlen(kind->tag);
    snprintf(group, sizeof(group), "%s%.*s", kind->root,
             (int)strcspn(found, "\n"), found);
    for (; strlen(group) >= strlen(kind->root); *strrchr(group, '/') = '\0') {
        room  = xi_cgroup_room(kind, group, text);
        least = xi_min(least, room);
    }
    return least;
}

size_t xi_memory_available(void)
{
    static const xi_cgroups_t kinds[] = {
        { "0::", "/sys/fs/cgroup", "memory.max", "memory.current",
          "\nactive_file", "\ninactive_file" },
        { ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes",
          "memory.usage_in_bytes", "\ntotal_active_file",
          "\ntotal_inactive_file" }
    };
    char   text[XI_MEMORY_TEXT_MAX];
    size_t least, room, i;

    least = xi_memory_number(xi_memory_read("/proc", "meminfo", text),
                             "MemAvailable:", SIZE_MAX);
    if (least != SIZE_MAX) {
        least = (least + xi_memory_number(text, "SwapFree:", 0)) * 1024;
    }

    for (i = 0; i < sizeof(kinds) / sizeof(kinds[0]); ++i) {
        room  = xi_cgroups_room(&kinds[i], text);
        least = xi_min(least, room);
    }
    return least;
}
