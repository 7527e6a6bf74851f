# SPDX-License-Identifier: BSD-3-Clause

noinst_LTLIBRARIES += libxi_shm.la

libxi_shm_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libxi_shm_la_SOURCES = \
	%D%/atomic.h \
	%D%/attach.c %D%/attach.h \
	%D%/compiler.h \
	%D%/desk.h \
	%D%/doorbell.h \
	%D%/fd.c %D%/fd.h \
	%D%/fdpass.c %D%/fdpass.h \
	%D%/gate.h \
	%D%/lane.h \
	%D%/layout.c %D%/layout.h \
	%D%/name.c %D%/name.h \
	%D%/port.c %D%/port.h \
	%D%/process.c %D%/process.h \
	%D%/record.h \
	%D%/ring.h \
	%D%/rxq.c %D%/rxq.h %D%/rxq_recover.c \
	%D%/segment.c %D%/segment.h \
	%D%/txq.c %D%/txq.h
