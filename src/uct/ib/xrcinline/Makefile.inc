# SPDX-License-Identifier: BSD-3-Clause

# Not in UCX's own folder, where every job would get it
execmoduledir          = $(libdir)/xrcinline
execmodule_LTLIBRARIES = libuct_xrcinline.la libxrcinline.la

libuct_xrcinline_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libuct_xrcinline_la_LDFLAGS = -Wl,-z,nodelete -Wl,-z,defs
libuct_xrcinline_la_LIBADD  = -ldl -lpthread
libuct_xrcinline_la_SOURCES = %D%/loader.c

libxrcinline_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
libxrcinline_la_CFLAGS   = $(AM_CFLAGS) -fvisibility=hidden
libxrcinline_la_LDFLAGS  = $(UCX_LDFLAGS) -module -avoid-version -Wl,-z,nodelete -Wl,-z,defs
libxrcinline_la_LIBADD   = libxi_queue.la libxi_os.la -lucp -luct -lucs -ldl -lm -lpthread
libxrcinline_la_SOURCES  = \
	%D%/base/address.c %D%/base/address.h \
	%D%/base/async.c %D%/base/async.h \
	%D%/base/caps.c %D%/base/caps.h \
	%D%/base/compat.c %D%/base/compat.h \
	%D%/base/component.c %D%/base/component.h \
	%D%/base/ep.c %D%/base/ep.h \
	%D%/base/heap.h \
	%D%/base/iface.c %D%/base/iface.h \
	%D%/base/neighbours.c %D%/base/neighbours.h \
	%D%/base/report.c %D%/base/report.h \
	%D%/base/settings.c %D%/base/settings.h \
	%D%/base/vfs.c \
	%D%/base/wakeup.c %D%/base/wakeup.h \
	%D%/memory/md/alloc.c %D%/memory/md/alloc.h \
	%D%/memory/md/export.c %D%/memory/md/export.h \
	%D%/memory/md/key.c %D%/memory/md/key.h \
	%D%/memory/md/mapping.c %D%/memory/md/mapping.h \
	%D%/memory/md/md.c %D%/memory/md/md.h \
	%D%/memory/md/region.c %D%/memory/md/region.h \
	%D%/memory/md/revoke.c %D%/memory/md/revoke.h \
	%D%/memory/rma/burst.c %D%/memory/rma/burst.h \
	%D%/memory/rma/exchange.h \
	%D%/memory/rma/method.h \
	%D%/memory/rma/op.c %D%/memory/rma/op.h \
	%D%/memory/rma/request.c %D%/memory/rma/request.h \
	%D%/memory/rma/round.c %D%/memory/rma/round.h \
	%D%/memory/rma/serve.c %D%/memory/rma/serve.h \
	%D%/memory/rma/share.h \
	%D%/memory/rma/step.c %D%/memory/rma/step.h \
	%D%/memory/rma/stride.h \
	%D%/memory/rma/target.c %D%/memory/rma/target.h \
	%D%/memory/rma/transfer.c %D%/memory/rma/transfer.h \
	%D%/memory/access.c %D%/memory/access.h \
	%D%/memory/addr.c %D%/memory/addr.h \
	%D%/memory/am.c %D%/memory/am.h \
	%D%/memory/amo.c %D%/memory/amo.h \
	%D%/memory/backend.c \
	%D%/memory/batching.h \
	%D%/memory/copy.h \
	%D%/memory/ep.c %D%/memory/ep.h \
	%D%/memory/event.c %D%/memory/event.h \
	%D%/memory/iface.c %D%/memory/iface.h \
	%D%/memory/iface_def.h \
	%D%/memory/inflight.c %D%/memory/inflight.h \
	%D%/memory/peer.c %D%/memory/peer.h \
	%D%/memory/peers.c %D%/memory/peers.h \
	%D%/memory/progress.c %D%/memory/progress.h \
	%D%/memory/put_get.c %D%/memory/put_get.h \
	%D%/memory/recv.c %D%/memory/recv.h \
	%D%/memory/timers.c %D%/memory/timers.h \
	%D%/memory/zcopy.c %D%/memory/zcopy.h \
	%D%/ucp/init.c %D%/ucp/init.h \
	%D%/ucp/ompi_tcp.c %D%/ucp/ompi_tcp.h \
	%D%/ucp/rndv.c %D%/ucp/rndv.h \
	%D%/ucp/survey.c %D%/ucp/survey.h \
	%D%/ucp/tls.c %D%/ucp/tls.h

if HAVE_VERBS
libxrcinline_la_LIBADD  += -lrdmacm -libverbs
libxrcinline_la_SOURCES += \
	%D%/verbs/accept.c %D%/verbs/accept.h \
	%D%/verbs/addr.c %D%/verbs/addr.h \
	%D%/verbs/am.c %D%/verbs/am.h \
	%D%/verbs/arp.c %D%/verbs/arp.h \
	%D%/verbs/call.c %D%/verbs/call.h \
	%D%/verbs/cm.c %D%/verbs/cm.h \
	%D%/verbs/credit.c %D%/verbs/credit.h \
	%D%/verbs/device.c %D%/verbs/device.h \
	%D%/verbs/domain.c %D%/verbs/domain.h \
	%D%/verbs/drain.c %D%/verbs/drain.h \
	%D%/verbs/ep.c %D%/verbs/ep.h \
	%D%/verbs/event.c %D%/verbs/event.h \
	%D%/verbs/iface.c %D%/verbs/iface.h \
	%D%/verbs/inbox.c %D%/verbs/inbox.h \
	%D%/verbs/ip.c %D%/verbs/ip.h \
	%D%/verbs/link.c %D%/verbs/link.h \
	%D%/verbs/md.c %D%/verbs/md.h \
	%D%/verbs/mem.c %D%/verbs/mem.h \
	%D%/verbs/peer.c %D%/verbs/peer.h \
	%D%/verbs/pool.c %D%/verbs/pool.h \
	%D%/verbs/port.c %D%/verbs/port.h \
	%D%/verbs/probe.c %D%/verbs/probe.h \
	%D%/verbs/progress.c %D%/verbs/progress.h \
	%D%/verbs/rma.c %D%/verbs/rma.h \
	%D%/verbs/route.c %D%/verbs/route.h \
	%D%/verbs/rx.c %D%/verbs/rx.h \
	%D%/verbs/setup.c %D%/verbs/setup.h \
	%D%/verbs/shared_qp.c %D%/verbs/shared_qp.h \
	%D%/verbs/tx.c %D%/verbs/tx.h \
	%D%/verbs/wire.h
endif
