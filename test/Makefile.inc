# SPDX-License-Identifier: BSD-3-Clause

TESTS = \
	%D%/unit.test \
	%D%/configure.test \
	%D%/launcher.test \
	%D%/perftest.test \
	%D%/mpi.test

EXTRA_DIST    += $(TESTS) %D%/lib %D%/mpi/hpccinf.txt
check_PROGRAMS =

TEST_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = export \
	XI_SRCDIR='$(abs_top_srcdir)' \
	XI_BUILDDIR='$(abs_top_builddir)' \
	XI_PATH='$(abs_top_builddir)/stage$(bindir):$(UCX_BINDIR)';

# The scripts use the product as it is installed.
check_DATA = stage
.PHONY: stage
stage:
	$(AM_V_GEN)$(MAKE) -s install-exec DESTDIR='$(abs_top_builddir)/stage' >stage.log 2>&1 || \
		{ cat stage.log; exit 1; }

clean-local:
	rm -rf stage stage.log

if HAVE_GTEST
check_PROGRAMS += %D%/gtest/gtest

%C%_gtest_gtest_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_gtest_gtest_CXXFLAGS = -std=gnu++17 $(WARNINGS)
%C%_gtest_gtest_LDFLAGS  = $(UCX_LDFLAGS) -no-install -Wl,--no-as-needed
%C%_gtest_gtest_LDADD    = libuct_xrcinline.la libxi_shm.la -luct -lucs -lgtest -lpthread
%C%_gtest_gtest_SOURCES  = \
	src/uct/ib/xrcinline/base/caps.c \
	%D%/gtest/common/entity.cc %D%/gtest/common/entity.h \
	%D%/gtest/common/main.cc \
	%D%/gtest/common/process.cc %D%/gtest/common/process.h \
	%D%/gtest/common/queue.h \
	%D%/gtest/test_address.cc \
	%D%/gtest/test_am.cc \
	%D%/gtest/test_attach.cc \
	%D%/gtest/test_caps.cc \
	%D%/gtest/test_pending.cc \
	%D%/gtest/test_processes.cc \
	%D%/gtest/test_queue.cc \
	%D%/gtest/test_queue_model.cc
endif

if HAVE_MPI
check_PROGRAMS += %D%/mpi/collectives %D%/mpi/p2p %D%/mpi/windows

mpi_check = %D%/mpi/check.c %D%/mpi/check.h

%C%_mpi_collectives_SOURCES  = %D%/mpi/collectives.c $(mpi_check)
%C%_mpi_collectives_CPPFLAGS = $(MPI_CPPFLAGS)
%C%_mpi_collectives_LDADD    = $(MPI_LIBS)
%C%_mpi_p2p_SOURCES          = %D%/mpi/p2p.c $(mpi_check)
%C%_mpi_p2p_CPPFLAGS         = $(MPI_CPPFLAGS)
%C%_mpi_p2p_LDADD            = $(MPI_LIBS)
%C%_mpi_windows_SOURCES      = %D%/mpi/windows.c $(mpi_check)
%C%_mpi_windows_CPPFLAGS     = $(MPI_CPPFLAGS)
%C%_mpi_windows_LDADD        = $(MPI_LIBS)
endif
