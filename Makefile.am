# SPDX-License-Identifier: BSD-3-Clause

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src
AM_CFLAGS   = -std=gnu11 $(WARNINGS)

bin_PROGRAMS       =
noinst_PROGRAMS    =
noinst_LTLIBRARIES =
dist_doc_DATA      = README.md LICENSE
EXTRA_DIST         = autogen.sh contrib docs
DISTCLEANFILES     = ucx-config/config.h

include src/shm/Makefile.inc
include src/uct/ib/xrcinline/Makefile.inc
include src/softhca/Makefile.inc
include src/tools/Makefile.inc
include bench/Makefile.inc
include examples/Makefile.inc
include test/Makefile.inc
