# SPDX-License-Identifier: BSD-3-Clause

execmodule_LTLIBRARIES += libxrcinline-heap.la

# The compiler must not take our malloc() for libc's, and turn it into another call.
# Link-time optimization would lose the symbol versions.
libxrcinline_heap_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden -fno-lto \
	-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free
libxrcinline_heap_la_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -Wl,-z,defs \
	-Wl,--version-script=heap.map
libxrcinline_heap_la_LIBADD  = libxi_os.la -ldl -lpthread
libxrcinline_heap_la_SOURCES = \
	%D%/arena.c %D%/arena.h \
	%D%/block.c %D%/block.h \
	%D%/cache.c %D%/cache.h \
	%D%/extent.c %D%/extent.h \
	%D%/fork.c %D%/fork.h \
	%D%/heap.h \
	%D%/huge.c %D%/huge.h \
	%D%/libc.c %D%/libc.h \
	%D%/malloc.c \
	%D%/mman.c \
	%D%/pages.c %D%/pages.h \
	%D%/pool.c %D%/pool.h \
	%D%/rebind.c %D%/rebind.h \
	%D%/start.c
