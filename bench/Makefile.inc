# SPDX-License-Identifier: BSD-3-Clause

EXTRA_DIST += %D%/bench.py %D%/catalog.py %D%/contestants.py %D%/launch.py \
              %D%/machine.py %D%/options.py %D%/plot.py %D%/report.py \
              %D%/rounds.py

noinst_HEADERS   = %D%/common.h
noinst_PROGRAMS += %D%/floor
%C%_floor_LDADD  = -lpthread

# A site builds the steps with its own MPI.
bin_SCRIPTS        = xrcinline-steps
dist_pkgdata_DATA += %D%/steps.c
dist_man1_MANS    += %D%/xrcinline-steps.1
EXTRA_DIST        += %D%/xrcinline-steps.in
DISTCLEANFILES    += xrcinline-steps

xrcinline-steps: %D%/xrcinline-steps.in Makefile
	$(AM_V_GEN)sed "s|@BINDIR_TO_PKGDATADIR[@]|$$(realpath -ms \
	    --relative-to='$(bindir)' '$(pkgdatadir)')|" $< >$@

node_sources = test/node/node.c test/node/node.h

noinst_PROGRAMS       += %D%/endpoints
%C%_endpoints_SOURCES  = %D%/endpoints.c $(node_sources)
%C%_endpoints_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_endpoints_LDFLAGS  = $(UCX_LDFLAGS)
%C%_endpoints_LDADD    = -luct -lucs

noinst_PROGRAMS      += %D%/services
%C%_services_SOURCES  = %D%/services.c %D%/service_pair.c %D%/service_pair.h
%C%_services_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_services_LDFLAGS  = $(UCX_LDFLAGS)
%C%_services_LDADD    = -lucp -lucs

if HAVE_VERBS
noinst_PROGRAMS          += %D%/instructions
%C%_instructions_SOURCES  = %D%/instructions.c $(node_sources)
%C%_instructions_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_instructions_LDFLAGS  = $(UCX_LDFLAGS)
%C%_instructions_LDADD    = -luct -lucs
endif

if HAVE_MPI
noinst_PROGRAMS += %D%/mpi_backlog %D%/mpi_crowd %D%/mpi_heap %D%/mpi_pair \
                   %D%/mpi_strided %D%/steps

%C%_mpi_backlog_SOURCES  = %D%/mpi_backlog.c %D%/mpi_common.h
%C%_mpi_backlog_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_backlog_LDADD    = $(MPI_LIBS)

%C%_mpi_crowd_SOURCES  = %D%/mpi_crowd.c %D%/mpi_common.h
%C%_mpi_crowd_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_crowd_LDADD    = $(MPI_LIBS)

%C%_mpi_heap_SOURCES  = %D%/mpi_heap.c %D%/mpi_common.h
%C%_mpi_heap_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_heap_LDADD    = $(MPI_LIBS)

%C%_mpi_pair_SOURCES  = %D%/mpi_pair.c %D%/mpi_common.h
%C%_mpi_pair_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_pair_LDADD    = $(MPI_LIBS)

# Aligned loops run equally fast in the builds for all MPIs.
%C%_steps_CFLAGS   = $(AM_CFLAGS) -falign-loops=64
%C%_steps_CPPFLAGS = $(MPI_CPPFLAGS)
%C%_steps_LDADD    = $(MPI_LIBS)

%C%_mpi_strided_SOURCES  = %D%/mpi_strided.c %D%/mpi_common.h
%C%_mpi_strided_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_strided_LDADD    = $(MPI_LIBS)

# Built only by name, since it needs FFTW
EXTRA_PROGRAMS += %D%/mpi_fftw
%C%_mpi_fftw_SOURCES  = %D%/mpi_fftw.c %D%/mpi_common.h
%C%_mpi_fftw_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_fftw_LDADD    = -lfftw3_mpi -lfftw3 $(MPI_LIBS)
endif
