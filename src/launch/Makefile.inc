# SPDX-License-Identifier: BSD-3-Clause

noinst_LTLIBRARIES += libxi_launch.la

libxi_launch_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libxi_launch_la_SOURCES = \
	%D%/choice.c %D%/choice.h \
	%D%/conf.c %D%/conf.h \
	%D%/job.c %D%/job.h \
	%D%/mca.c %D%/mca.h
