# SPDX-License-Identifier: BSD-3-Clause

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src
AM_CFLAGS   = -std=gnu11 $(WARNINGS)

bin_PROGRAMS       =
noinst_PROGRAMS    =
EXTRA_PROGRAMS     =
noinst_LTLIBRARIES =
dist_doc_DATA      = README.md NEWS.md LICENSE
EXTRA_DIST         = .clang-format .clang-tidy autogen.sh contrib debian xrcinline.spec

DISTCLEANFILES     = heap.map ucx-config/config.h

manualdir        = $(docdir)/docs
dist_manual_DATA = \
	docs/administration.md docs/architecture.md docs/configuration.md docs/contention.md \
	docs/contributing.md docs/curves.svg docs/did-it-help.md docs/guarantees.md \
	docs/install.md docs/performance.md docs/remote-access.md docs/services.md \
	docs/shared-heap.md docs/soft-hca.md docs/troubleshooting.md docs/tuning.md \
	docs/usage.md docs/verbs-architecture.md docs/verbs.md

AM_DISTCHECK_CONFIGURE_FLAGS = --with-ucx='$(UCX_PREFIX)' --with-ucx-src='$(UCX_SRC)'

include src/os/Makefile.inc
include src/launch/Makefile.inc
include src/queue/Makefile.inc
include src/uct/ib/xrcinline/Makefile.inc
include src/heap/Makefile.inc
include src/softhca/Makefile.inc
include src/tools/Makefile.inc
include bench/Makefile.inc
include bench/contention/Makefile.inc
include examples/Makefile.inc
include test/Makefile.inc
