# SPDX-License-Identifier: BSD-3-Clause

noinst_LTLIBRARIES += libxi_os.la

libxi_os_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libxi_os_la_LIBADD  = -lpthread
libxi_os_la_SOURCES = \
	%D%/attach.c %D%/attach.h \
	%D%/compiler.h \
	%D%/copy.h \
	%D%/fd.c %D%/fd.h \
	%D%/fdpass.c %D%/fdpass.h \
	%D%/lock.c %D%/lock.h \
	%D%/memory.c %D%/memory.h \
	%D%/name.c %D%/name.h \
	%D%/process.c %D%/process.h \
	%D%/procfs.c %D%/procfs.h \
	%D%/restartable.c %D%/restartable.h \
	%D%/segment.c %D%/segment.h \
	%D%/socket.c %D%/socket.h \
	%D%/user.c %D%/user.h
