# SPDX-License-Identifier: BSD-3-Clause

noinst_LTLIBRARIES += libxi_queue.la

libxi_queue_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libxi_queue_la_SOURCES = \
	%D%/atomic.h \
	%D%/desk.h \
	%D%/doorbell.h \
	%D%/gate.h \
	%D%/lane.h \
	%D%/layout.c %D%/layout.h \
	%D%/record.h \
	%D%/rxq.c %D%/rxq.h \
	%D%/rxq_recover.c \
	%D%/txq.c %D%/txq.h
