# SPDX-License-Identifier: BSD-3-Clause

noinst_LTLIBRARIES += libxi_queue.la

libxi_queue_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libxi_queue_la_SOURCES = \
	%D%/atomic.h \
	%D%/doorbell.h \
	%D%/duplex.h \
	%D%/duplexes.c %D%/duplexes.h \
	%D%/fifo.h \
	%D%/layout.c %D%/layout.h \
	%D%/mailbox.h \
	%D%/record.h \
	%D%/rxq.c %D%/rxq.h \
	%D%/rxq_recover.c \
	%D%/txq.c %D%/txq.h
