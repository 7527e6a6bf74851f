# SPDX-License-Identifier: BSD-3-Clause

examplesdir        = $(docdir)/examples
dist_examples_DATA = %D%/blocks.c %D%/hello.c

noinst_PROGRAMS    += %D%/blocks
%C%_blocks_CPPFLAGS = $(UCX_CPPFLAGS)
%C%_blocks_LDFLAGS  = $(UCX_LDFLAGS)
%C%_blocks_LDADD    = -lucp -lucs

noinst_PROGRAMS   += %D%/hello
%C%_hello_CPPFLAGS = $(UCX_CPPFLAGS)
%C%_hello_LDFLAGS  = $(UCX_LDFLAGS)
%C%_hello_LDADD    = -lucp -lucs

if HAVE_MPI
noinst_PROGRAMS  += %D%/ring
%C%_ring_CPPFLAGS = $(MPI_CPPFLAGS)
%C%_ring_LDADD    = $(MPI_LIBS)
endif
