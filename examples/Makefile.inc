# SPDX-License-Identifier: BSD-3-Clause

if HAVE_MPI
noinst_PROGRAMS  += %D%/ring
%C%_ring_CPPFLAGS = $(MPI_CPPFLAGS)
%C%_ring_LDADD    = $(MPI_LIBS)
endif
