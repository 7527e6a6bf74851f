# SPDX-License-Identifier: BSD-3-Clause

if HAVE_SOFTHCA
# The library starts the program that it finds beside itself.
execsofthcadir          = $(libdir)/xrcinline
execsofthca_LTLIBRARIES = libsofthca.la libsofthca-mlx5.la
execsofthca_PROGRAMS    = xrcinline-fabric

softhca_common = %D%/profile.h %D%/protocol.h %D%/ring.h

# rdma_cm, and the link to the fabric
softhca_client = $(softhca_common) %D%/profile.c \
	%D%/lib/attr.h \
	%D%/lib/cm.h \
	%D%/lib/cm_addr.c \
	%D%/lib/cm_connect.c \
	%D%/lib/cm_device.c \
	%D%/lib/cm_endpoint.c \
	%D%/lib/cm_event.c \
	%D%/lib/cm_id.c \
	%D%/lib/cm_qp.c \
	%D%/lib/context.c %D%/lib/context.h \
	%D%/lib/fault.c %D%/lib/fault.h \
	%D%/lib/kernel.c %D%/lib/kernel.h \
	%D%/lib/link.c %D%/lib/link.h \
	%D%/lib/pin.c %D%/lib/pin.h \
	%D%/lib/say.h \
	%D%/lib/settings.c %D%/lib/settings.h \
	%D%/lib/unsupported.c

# Their symbols have no versions, so they stand in for any version of rdma-core's.
libsofthca_la_CFLAGS  = $(AM_CFLAGS)
libsofthca_la_LDFLAGS = -module -avoid-version -Wl,-z,defs \
	-export-symbols-regex '^(_?ibv_|rdma_|rsocket)'
libsofthca_la_LIBADD  = libxi_os.la
libsofthca_la_SOURCES = $(softhca_client) \
	%D%/lib/cq.c \
	%D%/lib/device.c \
	%D%/lib/memory.c \
	%D%/lib/post.c \
	%D%/lib/qp.c \
	%D%/lib/qp_table.c %D%/lib/qp_table.h \
	%D%/lib/query.c \
	%D%/lib/srq.c \
	%D%/lib/verbs.h \
	%D%/lib/yield.c %D%/lib/yield.h

libsofthca_mlx5_la_CFLAGS  = $(AM_CFLAGS)
libsofthca_mlx5_la_LDFLAGS = -module -avoid-version -Wl,-z,defs \
	-export-symbols-regex '^(rdma_.*|rsocket|access|open|openat|stat|__xstat|socket|read|write|close)$$'
libsofthca_mlx5_la_LIBADD  = libxi_os.la -libverbs
libsofthca_mlx5_la_SOURCES = $(softhca_client) \
	%D%/mlx5/command.c \
	%D%/mlx5/counts.c \
	%D%/mlx5/cq.c \
	%D%/mlx5/device.c \
	%D%/mlx5/file.c \
	%D%/mlx5/libc.c \
	%D%/mlx5/memory.c \
	%D%/mlx5/object.c \
	%D%/mlx5/qp.c \
	%D%/mlx5/srq.c \
	%D%/mlx5/sysfs.c \
	%D%/mlx5/uverbs.h

# What libibverbs must find in real folders: the versions of the kernel's and the
# driver's interfaces, the device's name, and the number of /dev/full. UCX looks for
# the PCI ids two folders above the device.
softhca_uverbs = uverbs-softhca
softhca_sysfs  = $(DESTDIR)$(execsofthcadir)/sysfs

install-exec-local:
	$(MKDIR_P) '$(softhca_sysfs)/class/infiniband/softhca0' \
		'$(softhca_sysfs)/class/infiniband_verbs/$(softhca_uverbs)'
	cd '$(softhca_sysfs)/class' && umask 022 && \
		echo '1: CA' >infiniband/softhca0/node_type && \
		echo 0x15b3 >vendor && echo 0x1017 >device && \
		echo 6 >infiniband_verbs/abi_version && \
		cd infiniband_verbs/$(softhca_uverbs) && \
		echo 1 >abi_version && echo softhca0 >ibdev && echo 1:7 >dev

uninstall-local:
	rm -rf '$(softhca_sysfs)'

xrcinline_fabric_LDADD   = libxi_os.la
xrcinline_fabric_SOURCES = $(softhca_common) \
	%D%/fabric/channel.c %D%/fabric/channel.h \
	%D%/fabric/cm_connect.c %D%/fabric/cm_connect.h \
	%D%/fabric/cm_id.c %D%/fabric/cm_id.h \
	%D%/fabric/cm_packet.c %D%/fabric/cm_packet.h \
	%D%/fabric/cq.c %D%/fabric/cq.h \
	%D%/fabric/datagram.c %D%/fabric/datagram.h \
	%D%/fabric/loop.c %D%/fabric/loop.h \
	%D%/fabric/main.c \
	%D%/fabric/memory.c %D%/fabric/memory.h \
	%D%/fabric/mlx5_cq.c %D%/fabric/mlx5_cq.h \
	%D%/fabric/mlx5_queue.c %D%/fabric/mlx5_queue.h \
	%D%/fabric/mlx5_uar.c %D%/fabric/mlx5_uar.h \
	%D%/fabric/object.c %D%/fabric/object.h \
	%D%/fabric/qp.c %D%/fabric/qp.h \
	%D%/fabric/qp_create.c %D%/fabric/qp_create.h \
	%D%/fabric/qp_modify.c \
	%D%/fabric/queue.c %D%/fabric/queue.h \
	%D%/fabric/requester.c %D%/fabric/requester.h \
	%D%/fabric/responder.c %D%/fabric/responder.h \
	%D%/fabric/srq.c %D%/fabric/srq.h \
	%D%/fabric/table.c %D%/fabric/table.h \
	%D%/fabric/unmap.c %D%/fabric/unmap.h \
	%D%/fabric/xrcd.c %D%/fabric/xrcd.h
endif
