# SPDX-License-Identifier: BSD-3-Clause

# Not in UCX's own folder, where every job would get it
execmoduledir          = $(libdir)/xrcinline
execmodule_LTLIBRARIES = libuct_xrcinline.la libxrcinline.la libxrcinline-unbound.la

libuct_xrcinline_la_CFLAGS  = $(AM_CFLAGS) -fvisibility=hidden
libuct_xrcinline_la_LDFLAGS = -Wl,-z,nodelete -Wl,-z,defs
libuct_xrcinline_la_LIBADD  = libxi_launch.la -ldl -lpthread
libuct_xrcinline_la_SOURCES = %D%/loader/bind.c %D%/loader/bind.h \
	%D%/loader/loader.c %D%/loader/next.h \
	%D%/loader/ompi.c %D%/loader/ompi.h \
	%D%/loader/ucx.c %D%/loader/ucx.h

transport_archives = libxi_queue.la libxi_launch.la libxi_os.la
transport_libs     = -ldl -lm -lpthread
transport_ldflags  = -module -avoid-version -Wl,-z,nodelete

# The same code for a UCX whose libraries have other names: see loader/bind.c.
libxrcinline_unbound_la_SOURCES      =
libxrcinline_unbound_la_LDFLAGS      = $(transport_ldflags)
libxrcinline_unbound_la_DEPENDENCIES = $(libxrcinline_la_OBJECTS) $(transport_archives)
libxrcinline_unbound_la_LIBADD       = $(libxrcinline_unbound_la_DEPENDENCIES) $(transport_libs)

libxrcinline_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
libxrcinline_la_CFLAGS   = $(AM_CFLAGS) -fvisibility=hidden
libxrcinline_la_LDFLAGS  = $(UCX_LDFLAGS) $(transport_ldflags) -Wl,-z,defs
libxrcinline_la_LIBADD   = $(transport_archives) -lucp -luct -lucs $(transport_libs)
libxrcinline_la_SOURCES  = \
	%D%/base/address.c %D%/base/address.h \
	%D%/base/async.c %D%/base/async.h \
	%D%/base/caps.c %D%/base/caps.h \
	%D%/base/compat.c %D%/base/compat.h \
	%D%/base/component.c %D%/base/component.h \
	%D%/base/ep.c %D%/base/ep.h \
	%D%/base/iface.c %D%/base/iface.h \
	%D%/base/ip.c %D%/base/ip.h \
	%D%/base/md.c %D%/base/md.h \
	%D%/base/neighbours.c %D%/base/neighbours.h \
	%D%/base/report.c %D%/base/report.h %D%/base/report_line.h \
	%D%/base/settings.c %D%/base/settings.h \
	%D%/base/site.c %D%/base/site.h \
	%D%/base/table.c %D%/base/table.h \
	%D%/base/vfs.c \
	%D%/base/wakeup.c %D%/base/wakeup.h \
	%D%/memory/md/alloc.c %D%/memory/md/alloc.h \
	%D%/memory/md/export.c %D%/memory/md/export.h \
	%D%/memory/md/key.c %D%/memory/md/key.h \
	%D%/memory/md/mapping.c %D%/memory/md/mapping.h \
	%D%/memory/md/md.c %D%/memory/md/md.h \
	%D%/memory/md/region.c %D%/memory/md/region.h \
	%D%/memory/md/revoke.c %D%/memory/md/revoke.h \
	%D%/memory/proto/alone.c %D%/memory/proto/alone.h \
	%D%/memory/proto/list.c %D%/memory/proto/list.h \
	%D%/memory/proto/served.c %D%/memory/proto/served.h \
	%D%/memory/proto/shared.c %D%/memory/proto/shared.h \
	%D%/memory/addr.c %D%/memory/addr.h \
	%D%/memory/am.c \
	%D%/memory/amo.c \
	%D%/memory/backend.c \
	%D%/memory/batching.h \
	%D%/memory/bounce.h \
	%D%/memory/clients.c %D%/memory/clients.h \
	%D%/memory/copy.h \
	%D%/memory/ep.c %D%/memory/ep.h \
	%D%/memory/event.c %D%/memory/event.h \
	%D%/memory/iface.c %D%/memory/ops.h \
	%D%/memory/iface_def.h \
	%D%/memory/inflight.c %D%/memory/inflight.h \
	%D%/memory/peer.c %D%/memory/peer.h \
	%D%/memory/peers.c %D%/memory/peers.h \
	%D%/memory/policy.c %D%/memory/policy.h \
	%D%/memory/progress.c \
	%D%/memory/recv.c %D%/memory/recv.h \
	%D%/memory/rma.c %D%/memory/rma.h \
	%D%/memory/serve.c %D%/memory/serve.h \
	%D%/memory/submit.c %D%/memory/submit.h \
	%D%/memory/timers.c %D%/memory/timers.h \
	%D%/memory/timing.c %D%/memory/timing.h \
	%D%/memory/traffic.h \
	%D%/ucp/init.c %D%/ucp/init.h \
	%D%/ucp/ompi_tcp.c %D%/ucp/ompi_tcp.h \
	%D%/ucp/survey.c %D%/ucp/survey.h \
	%D%/ucp/tls.c %D%/ucp/tls.h

if HAVE_VERBS
transport_libs          += -lrdmacm -libverbs
libxrcinline_la_SOURCES += \
	%D%/verbs/md/arp.c %D%/verbs/md/arp.h \
	%D%/verbs/md/device.c %D%/verbs/md/device.h \
	%D%/verbs/md/domain.c %D%/verbs/md/domain.h \
	%D%/verbs/md/md.h \
	%D%/verbs/md/mem.c %D%/verbs/md/mem.h \
	%D%/verbs/md/open.c %D%/verbs/md/open.h \
	%D%/verbs/md/pool.c %D%/verbs/md/pool.h \
	%D%/verbs/md/port.c %D%/verbs/md/port.h %D%/verbs/md/port_ip.c \
	%D%/verbs/md/probe.c %D%/verbs/md/probe.h \
	%D%/verbs/md/shared_qp.c %D%/verbs/md/shared_qp.h \
	%D%/verbs/conn/accept.c %D%/verbs/conn/accept.h \
	%D%/verbs/conn/cm.c %D%/verbs/conn/cm.h \
	%D%/verbs/conn/connect.c %D%/verbs/conn/connect.h \
	%D%/verbs/conn/control.c %D%/verbs/conn/control.h \
	%D%/verbs/conn/credit.c %D%/verbs/conn/credit.h \
	%D%/verbs/conn/inbox.c %D%/verbs/conn/inbox.h \
	%D%/verbs/conn/join.c %D%/verbs/conn/join.h \
	%D%/verbs/conn/keepalive.c %D%/verbs/conn/keepalive.h \
	%D%/verbs/conn/link.c %D%/verbs/conn/link.h \
	%D%/verbs/conn/op.h \
	%D%/verbs/conn/parting.c %D%/verbs/conn/parting.h \
	%D%/verbs/conn/peer.c %D%/verbs/conn/peer.h \
	%D%/verbs/conn/receiver.c %D%/verbs/conn/receiver.h \
	%D%/verbs/conn/recv_qp.c %D%/verbs/conn/recv_qp.h \
	%D%/verbs/conn/replay.c %D%/verbs/conn/replay.h \
	%D%/verbs/conn/route.c %D%/verbs/conn/route.h \
	%D%/verbs/conn/rx.c %D%/verbs/conn/rx.h \
	%D%/verbs/conn/sender.c %D%/verbs/conn/sender.h \
	%D%/verbs/conn/state.c %D%/verbs/conn/state.h \
	%D%/verbs/conn/stream.c %D%/verbs/conn/stream.h \
	%D%/verbs/conn/tick.c %D%/verbs/conn/tick.h \
	%D%/verbs/conn/tx.c %D%/verbs/conn/tx.h \
	%D%/verbs/conn/window.c %D%/verbs/conn/window.h \
	%D%/verbs/conn/wire.h \
	%D%/verbs/addr.c %D%/verbs/addr.h \
	%D%/verbs/am.c \
	%D%/verbs/backend.c \
	%D%/verbs/ep.c %D%/verbs/ep.h \
	%D%/verbs/event.c %D%/verbs/event.h \
	%D%/verbs/iface.c %D%/verbs/ops.h \
	%D%/verbs/iface_def.h \
	%D%/verbs/progress.c %D%/verbs/progress.h \
	%D%/verbs/rma.c \
	%D%/verbs/settings.c %D%/verbs/settings.h \
	%D%/verbs/setup.c %D%/verbs/setup.h
endif
