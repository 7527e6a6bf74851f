# SPDX-License-Identifier: BSD-3-Clause

EXTRA_DIST += %D%/bench.py %D%/contestants.py

noinst_PROGRAMS += %D%/floor
%C%_floor_LDADD  = -lpthread

node_sources = test/node/node.c test/node/node.h

noinst_PROGRAMS       += %D%/endpoints
%C%_endpoints_SOURCES  = %D%/endpoints.c $(node_sources)
%C%_endpoints_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_endpoints_LDFLAGS  = $(UCX_LDFLAGS)
%C%_endpoints_LDADD    = -luct -lucs

if HAVE_VERBS
noinst_PROGRAMS          += %D%/instructions
%C%_instructions_SOURCES  = %D%/instructions.c $(node_sources)
%C%_instructions_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_instructions_LDFLAGS  = $(UCX_LDFLAGS)
%C%_instructions_LDADD    = -luct -lucs
endif

if HAVE_MPI
noinst_PROGRAMS         += %D%/mpi_latency
%C%_mpi_latency_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_latency_LDADD    = $(MPI_LIBS)
endif
