# SPDX-License-Identifier: BSD-3-Clause

noinst_LTLIBRARIES += libxi_queue.la

libxi_queue_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libxi_queue_la_SOURCES = \
	%D%/atomic.h \
	%D%/command.h \
	%D%/doorbell.h \
	%D%/duplex.h \
	%D%/duplexes.c %D%/duplexes.h \
	%D%/fifo.h \
	%D%/gate.h \
	%D%/layout.c %D%/layout.h \
	%D%/optional.c %D%/optional.h \
	%D%/record.h \
	%D%/rxq.c %D%/rxq.h \
	%D%/rxq_recover.c \
	%D%/share.h \
	%D%/txq.c %D%/txq.h \
	%D%/txq_acquire.c %D%/txq_bounce.c \
	%D%/txq_lease.c %D%/txq_lease.h
