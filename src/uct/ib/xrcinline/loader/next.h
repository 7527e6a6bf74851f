/* SPDX-License-Identifier: BSD-3-Clause */

/* What the functions that stand in for another library's have in common. */

#ifndef UCT_XRCINLINE_LOADER_NEXT_H_
#define UCT_XRCINLINE_LOADER_NEXT_H_

#include <dlfcn.h>
#include <stddef.h>

#define UCT_XRCINLINE_EXPORT __attribute__((visibility("default")))

/* What the code at this address would have found by a name without us, or NULL
 */
static inline void *uct_xrcinline_loader_next(const char *name,
                                              const void *ours,
                                              const void *caller)
{
    void   *next = dlsym(RTLD_NEXT, name), *handle;
    Dl_info info;

    /* After a dlopen, only the caller's own dependencies have it. */
    if ((next == NULL) && (dladdr(caller, &info) != 0) &&
        ((handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) != NULL)) {
        next = dlsym(handle, name);
        dlclose(handle);
    }
    return (next != ours) ? next : NULL;
}

#endif
