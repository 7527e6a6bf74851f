/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A library finds its symbols among all that were opened together with it. So
 * we write an empty one that needs both, and open that.
 *
 * RTLD_GLOBAL would be simpler, but it would also bind the program's other copy
 * of UCX, if it loads one, to this one.
 */

#include "bind.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[3];
    ElfW(Dyn) dynamic[7];
    ElfW(Sym) no_symbol;
    struct {
        char none;
        char library[PATH_MAX];
        char provider[PATH_MAX];
    } strings;
} uct_xrcinline_elf_t;

#define UCT_XRCINLINE_ELF_AT(_field) offsetof(uct_xrcinline_elf_t, _field)
#define UCT_XRCINLINE_ELF_STRING(_field) \
    (UCT_XRCINLINE_ELF_AT(strings._field) - UCT_XRCINLINE_ELF_AT(strings))

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): the linker's name for ours
 */
extern const ElfW(Ehdr) __ehdr_start;

static int uct_xrcinline_loader_write_elf(int fd, const char *library,
                                          const char *provider)
{
    uct_xrcinline_elf_t elf = {
        .header   = __ehdr_start,
        .segments = { { .p_type   = PT_LOAD,
                        .p_flags  = PF_R | PF_W,
                        .p_filesz = sizeof(elf),
                        .p_memsz  = sizeof(elf),
                        .p_align  = getpagesize() },
                      { .p_type   = PT_DYNAMIC,
                        .p_flags  = PF_R | PF_W,
                        .p_offset = UCT_XRCINLINE_ELF_AT(dynamic),
                        .p_vaddr  = UCT_XRCINLINE_ELF_AT(dynamic),
                        .p_filesz = sizeof(elf.dynamic),
                        .p_memsz  = sizeof(elf.dynamic) },
                      /* Or every stack would be made executable */
                      { .p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W } },
        .dynamic  = { { DT_NEEDED, { UCT_XRCINLINE_ELF_STRING(provider) } },
                      { DT_NEEDED, { UCT_XRCINLINE_ELF_STRING(library) } },
                      { DT_STRTAB, { UCT_XRCINLINE_ELF_AT(strings) } },
                      { DT_STRSZ, { sizeof(elf.strings) } },
                      { DT_SYMTAB, { UCT_XRCINLINE_ELF_AT(no_symbol) } },
                      { DT_SYMENT, { sizeof(elf.no_symbol) } },
                      { DT_NULL, { 0 } } }
    };

    elf.header.e_entry    = 0;
    elf.header.e_phoff    = UCT_XRCINLINE_ELF_AT(segments);
    elf.header.e_phnum    = sizeof(elf.segments) / sizeof(*elf.segments);
    elf.header.e_shoff    = 0;
    elf.header.e_shnum    = 0;
    elf.header.e_shstrndx = SHN_UNDEF;
    snprintf(elf.strings.library, PATH_MAX, "%s", library);
    snprintf(elf.strings.provider, PATH_MAX, "%s", provider);
    return write(fd, &elf, sizeof(elf)) == sizeof(elf);
}

void *uct_xrcinline_loader_bind(const char *library, const char *provider)
{
    int   fd = memfd_create("xrcinline", MFD_CLOEXEC);
    char  self[PATH_MAX], path[PATH_MAX + 32];
    void *both = NULL, *handle;

    if (fd < 0) {
        return NULL;
    }

    /* A debugger opens this path too, and would take "self" for itself. */
    if (uct_xrcinline_loader_write_elf(fd, library, provider) &&
        (realpath("/proc/self", self) != NULL)) {
        snprintf(path, sizeof(path), "%s/fd/%d", self, fd);
        both = dlopen(path, RTLD_NOW);
    }
    close(fd);
    if (both == NULL) {
        return NULL;
    }

    handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
    dlclose(both);
    return handle;
}
