/* SPDX-License-Identifier: BSD-3-Clause */

#include "rebind.h"

#include "libc.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* Returns the protection of the loaded segment that has this address, or 0 to
 * go on to the next object. */
static int xi_rebind_find_protection(struct dl_phdr_info *object, size_t size,
                                     void *address)
{
    const ElfW(Phdr) * segment;

    (void)size;
    for (segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; ++segment) {
        if ((segment->p_type == PT_LOAD) &&
            ((uintptr_t)address - object->dlpi_addr - segment->p_vaddr <
             segment->p_memsz)) {
            return PROT_READ | ((segment->p_flags & PF_W) ? PROT_WRITE : 0) |
                   ((segment->p_flags & PF_X) ? PROT_EXEC : 0);
        }
    }
    return 0;
}

/* Each round takes one of the function's names away from it. */
static int xi_rebind_function(const void *libcs, const void *ours)
{
    ElfW(Sym) * symbol;
    Dl_info info;
    char   *page;
    int     protection;

    while (dladdr1(libcs, &info, (void **)&symbol, RTLD_DL_SYMENT) &&
           (info.dli_saddr == libcs)) {
        page = (char *)&symbol->st_value;
        page -= (uintptr_t)page % getpagesize();
        protection = dl_iterate_phdr(xi_rebind_find_protection, symbol);
        if (mprotect(page, 1, protection | PROT_READ | PROT_WRITE) != 0) {
            return 0;
        }

        symbol->st_value += (uintptr_t)ours - (uintptr_t)libcs;
        mprotect(page, 1, protection);
    }
    return 1;
}

int xi_rebind(void)
{
    return xi_rebind_function(xi_libc()->free, xi_malloc_free) &&
           xi_rebind_function(xi_libc()->realloc, xi_malloc_realloc) &&
           xi_rebind_function(xi_libc()->malloc_usable_size,
                              xi_malloc_usable_size);
}
