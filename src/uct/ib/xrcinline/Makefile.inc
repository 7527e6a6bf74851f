# SPDX-License-Identifier: BSD-3-Clause

execmoduledir          = $(libdir)/ucx
execmodule_LTLIBRARIES = libuct_xrcinline.la

libuct_xrcinline_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
libuct_xrcinline_la_CFLAGS   = $(AM_CFLAGS) -fvisibility=hidden
libuct_xrcinline_la_LDFLAGS  = $(UCX_LDFLAGS) -Wl,-z,nodelete -Wl,-z,defs
libuct_xrcinline_la_LIBADD   = libxi_shm.la -luct -lucs
libuct_xrcinline_la_SOURCES  = \
	%D%/base/address.c %D%/base/address.h \
	%D%/base/caps.c %D%/base/caps.h \
	%D%/base/component.c %D%/base/component.h \
	%D%/base/ep.c %D%/base/ep.h \
	%D%/base/iface.c %D%/base/iface.h \
	%D%/base/report.c %D%/base/report.h \
	%D%/base/settings.c %D%/base/settings.h \
	%D%/shm/addr.c %D%/shm/addr.h \
	%D%/shm/ep.c %D%/shm/ep.h \
	%D%/shm/iface.c %D%/shm/iface.h \
	%D%/shm/md.c \
	%D%/shm/pace.h \
	%D%/shm/peer.c %D%/shm/peer.h \
	%D%/shm/recv.c %D%/shm/recv.h
