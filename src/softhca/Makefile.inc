# SPDX-License-Identifier: BSD-3-Clause

if HAVE_SOFTHCA
# The library starts the program that it finds beside itself.
execsofthcadir          = $(libdir)/xrcinline
execsofthca_LTLIBRARIES = libsofthca.la
execsofthca_PROGRAMS    = xrcinline-fabric

softhca_common = %D%/list.h %D%/profile.h %D%/protocol.h

# Its symbols have no versions, so they stand in for any version of rdma-core's.
libsofthca_la_CFLAGS  = $(AM_CFLAGS)
libsofthca_la_LDFLAGS = -module -avoid-version -Wl,-z,defs \
	-export-symbols-regex '^(_?ibv_|rdma_|rsocket)'
libsofthca_la_LIBADD  = libxi_shm.la
libsofthca_la_SOURCES = $(softhca_common) %D%/profile.c \
	%D%/lib/cm.h \
	%D%/lib/cm_addr.c \
	%D%/lib/cm_connect.c \
	%D%/lib/cm_device.c \
	%D%/lib/cm_endpoint.c \
	%D%/lib/cm_event.c \
	%D%/lib/cm_id.c \
	%D%/lib/cm_qp.c \
	%D%/lib/context.c %D%/lib/context.h \
	%D%/lib/cq.c \
	%D%/lib/device.c \
	%D%/lib/fault.c %D%/lib/fault.h \
	%D%/lib/link.c %D%/lib/link.h \
	%D%/lib/memory.c \
	%D%/lib/post.c \
	%D%/lib/qp.c \
	%D%/lib/query.c \
	%D%/lib/settings.c %D%/lib/settings.h \
	%D%/lib/srq.c \
	%D%/lib/unsupported.c \
	%D%/lib/verbs.h

xrcinline_fabric_LDADD   = libxi_shm.la
xrcinline_fabric_SOURCES = $(softhca_common) \
	%D%/fabric/channel.c %D%/fabric/channel.h \
	%D%/fabric/cm.h \
	%D%/fabric/cm_connect.c \
	%D%/fabric/cm_id.c \
	%D%/fabric/loop.c %D%/fabric/loop.h \
	%D%/fabric/main.c \
	%D%/fabric/memory.c %D%/fabric/memory.h \
	%D%/fabric/object.c %D%/fabric/object.h \
	%D%/fabric/qp.c %D%/fabric/qp.h \
	%D%/fabric/qp_modify.c \
	%D%/fabric/queue.c %D%/fabric/queue.h \
	%D%/fabric/requester.c %D%/fabric/requester.h \
	%D%/fabric/responder.c %D%/fabric/responder.h \
	%D%/fabric/srq.c %D%/fabric/srq.h \
	%D%/fabric/table.c %D%/fabric/table.h \
	%D%/fabric/unmap.c %D%/fabric/unmap.h \
	%D%/fabric/xrcd.c %D%/fabric/xrcd.h
endif
