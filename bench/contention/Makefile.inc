# SPDX-License-Identifier: BSD-3-Clause

noinst_PROGRAMS += %D%/contention

%C%_contention_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_contention_LDADD    = libxi_os.la
%C%_contention_SOURCES  = \
	%D%/cache.c %D%/cache.h \
	%D%/cores.c %D%/cores.h \
	%D%/hooked_queue.c %D%/hooks.h \
	%D%/main.c \
	%D%/posix.c \
	%D%/transport.h \
	%D%/workload.c %D%/workload.h \
	%D%/xrcinline.c
