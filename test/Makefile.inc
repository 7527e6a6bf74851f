# SPDX-License-Identifier: BSD-3-Clause

TESTS = $(job_tests) $(compute_tests)

# These open no transport, and wait for nothing.
compute_tests = \
	%D%/summary.test \
	%D%/bench.test \
	%D%/models.test \
	%D%/threads.test \
	%D%/contention.test

job_tests = \
	%D%/unit.test \
	%D%/configure.test \
	%D%/launcher.test \
	%D%/compare.test \
	%D%/loading.test \
	%D%/selection.test \
	%D%/services.test \
	%D%/info.test \
	%D%/package.test \
	%D%/perftest.test \
	%D%/mpi.test \
	%D%/jobs.test \
	%D%/differential.test \
	%D%/choices.test \
	%D%/hosts.test \
	%D%/heap.test \
	%D%/shmem.test \
	%D%/lanes.test \
	%D%/softhca.test \
	%D%/softhca-programs.test \
	%D%/conformance.test \
	%D%/verbs.test \
	%D%/mlx5.test \
	%D%/verbs-jobs.test \
	%D%/field.test \
	%D%/soak.test \
	%D%/report.test \
	%D%/sanitizers.test \
	%D%/adapter.test \
	%D%/aarch64.test \
	%D%/ucx-suite.test

EXTRA_DIST    += $(TESTS) %D%/lib %D%/mpi/hpccinf.txt %D%/mpi/halo.f90 %D%/mpi/halo.py %D%/ucx-suite \
	%D%/fuzz %D%/models %D%/threads
check_PROGRAMS = %D%/soak/soak %D%/ucp/services

%C%_ucp_services_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_ucp_services_LDFLAGS  = $(UCX_LDFLAGS) -no-install
%C%_ucp_services_LDADD    = -lucp -lucs
%C%_ucp_services_SOURCES  = %D%/ucp/pair.c %D%/ucp/pair.h %D%/ucp/services.c

%C%_soak_soak_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_soak_soak_LDFLAGS  = $(UCX_LDFLAGS) -no-install -export-dynamic
%C%_soak_soak_LDADD    = -luct -lucs -ldl
%C%_soak_soak_SOURCES  = $(node_sources) \
	%D%/soak/board.h %D%/soak/main.c \
	%D%/soak/memory.c %D%/soak/messages.c \
	%D%/soak/worker.c %D%/soak/worker.h

# One script at a time, also under 'make -j': the jobs poll, and some tests look
# for what is left on the machine.
TEST_LOG_COMPILER = flock --close Makefile

TEST_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = export \
	XI_SRCDIR='$(abs_top_srcdir)' \
	XI_BUILDDIR='$(abs_top_builddir)' \
	XI_HAS_VERBS='$(HAS_VERBS)' \
	XI_UCX_PREFIX='$(UCX_PREFIX)' \
	XI_UCX_SRC='$(UCX_SRC)' \
	XI_UCX_CPPFLAGS='$(UCX_CPPFLAGS)' \
	XI_UCX_LDFLAGS='$(UCX_LDFLAGS)' \
	XI_PATH='$(abs_top_builddir)/stage$(bindir):$(UCX_BINDIR)';

# The scripts use the product as it is installed.
check_DATA = stage
.PHONY: stage
stage:
	$(AM_V_GEN)$(MAKE) -s install DESTDIR='$(abs_top_builddir)/stage' >stage.log 2>&1 || \
		{ cat stage.log; exit 1; }

# What can go on beside the job_tests: the builds that three of those make, and the
# other scripts. It needs all that 'make check' builds.
.PHONY: check-beside
check-beside:
	-$(AM_TESTS_ENVIRONMENT) export XI_ONLY_BUILD=y XI_TIMEOUT=1200; \
	$(srcdir)/%D%/sanitizers.test && $(srcdir)/%D%/aarch64.test && $(srcdir)/%D%/ucx-suite.test
	XI_TIMEOUT=1200 $(MAKE) check-TESTS 'TESTS=$(compute_tests)' check_DATA= TEST_LOG_COMPILER= \
		TEST_SUITE_LOG=test-suite-beside.log

clean-local:
	rm -rf stage stage.log sanitized aarch64 ucx-suite

if HAVE_GTEST
AM_CXXFLAGS = -std=gnu++17 $(WARNINGS)

check_PROGRAMS   += %D%/gtest/gtest %D%/field/field
check_LTLIBRARIES = %D%/libmain.la %D%/libuct_fixtures.la

%C%_libmain_la_LIBADD  = -lgtest -lpthread
%C%_libmain_la_SOURCES = \
	%D%/gtest/common/main.cc \
	%D%/gtest/common/process.cc %D%/gtest/common/process.h

%C%_libuct_fixtures_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_libuct_fixtures_la_LIBADD   = %D%/libmain.la -luct -lucs
%C%_libuct_fixtures_la_LDFLAGS  = $(UCX_LDFLAGS)
%C%_libuct_fixtures_la_SOURCES  = \
	%D%/gtest/common/entity.cc %D%/gtest/common/entity.h \
	%D%/gtest/common/operations.cc %D%/gtest/common/operations.h \
	%D%/gtest/common/target.cc %D%/gtest/common/target.h \
	%D%/verbs/fixture.cc %D%/verbs/fixture.h

%C%_field_field_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_field_field_LDFLAGS  = $(UCX_LDFLAGS) -no-install -export-dynamic
%C%_field_field_LDADD    = libxi_os.la %D%/libuct_fixtures.la -lucp -lucm -ldl -lutil
%C%_field_field_SOURCES  = \
	%D%/field/access.cc %D%/field/access.h \
	%D%/field/copies.cc %D%/field/copies.h \
	%D%/field/fixture.cc %D%/field/fixture.h \
	%D%/field/heap.cc %D%/field/heap.h \
	%D%/field/attach.cc \
	%D%/field/bounded_work.cc \
	%D%/field/cancel.cc \
	%D%/field/containers.cc \
	%D%/field/crowd.cc \
	%D%/field/death.cc \
	%D%/field/descriptors.cc \
	%D%/field/fork.cc \
	%D%/field/guest.cc \
	%D%/field/heap_access.cc \
	%D%/field/heap_blocks.cc \
	%D%/field/heap_fork.cc \
	%D%/field/heap_limits.cc \
	%D%/field/heap_model.cc \
	%D%/field/limits.cc \
	%D%/field/load.cc \
	%D%/field/mappings.cc \
	%D%/field/notice.cc \
	%D%/field/protection.cc \
	%D%/field/queries.cc \
	%D%/field/report.cc \
	%D%/field/revoke.cc \
	%D%/field/short_gets.cc \
	%D%/field/threads.cc \
	%D%/field/ucp.cc \
	%D%/field/valgrind.cc

%C%_gtest_gtest_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_gtest_gtest_LDFLAGS  = $(UCX_LDFLAGS)  -no-install
%C%_gtest_gtest_LDADD    = libxi_queue.la libxi_os.la %D%/libuct_fixtures.la
%C%_gtest_gtest_SOURCES  = \
	src/uct/ib/xrcinline/base/caps.c \
	src/uct/ib/xrcinline/memory/timing.c \
	%D%/gtest/common/queue.h \
	%D%/gtest/test_access.cc \
	%D%/gtest/test_address.cc \
	%D%/gtest/test_am.cc \
	%D%/gtest/test_attach.cc \
	%D%/gtest/test_batch.cc \
	%D%/gtest/test_caps.cc \
	%D%/gtest/test_copy.cc \
	%D%/gtest/test_duplex.cc \
	%D%/gtest/test_keys.cc \
	%D%/gtest/test_pending.cc \
	%D%/gtest/test_queue.cc \
	%D%/gtest/test_queue_model.cc \
	%D%/gtest/test_timing.cc \
	%D%/gtest/test_wakeup.cc

if HAVE_SOFTHCA
check_PROGRAMS += %D%/softhca/mlx5 %D%/softhca/portable %D%/softhca/softhca

softhca_fixtures = \
	%D%/softhca/cm_fixture.cc %D%/softhca/cm_fixture.h \
	%D%/softhca/fixture.cc %D%/softhca/fixture.h

%C%_softhca_portable_LDADD   = %D%/libmain.la -lrdmacm -libverbs
%C%_softhca_portable_SOURCES = $(softhca_fixtures) \
	%D%/softhca/portable_cm.cc \
	%D%/softhca/portable_rc.cc

%C%_softhca_mlx5_LDADD   = $(%C%_softhca_softhca_LDADD) -ldl
%C%_softhca_mlx5_SOURCES = $(softhca_fixtures) %D%/softhca/softhca.h %D%/softhca/mlx5.cc

%C%_softhca_softhca_LDADD   = -lmlx5 $(%C%_softhca_portable_LDADD)
%C%_softhca_softhca_SOURCES = $(softhca_fixtures) %D%/softhca/softhca.h %D%/softhca/fabric_pid.h \
	%D%/softhca/softhca_network.cc \
	%D%/softhca/softhca_profiles.cc \
	%D%/softhca/softhca_strict.cc \
	%D%/softhca/softhca_xrc.cc
endif

if HAVE_VERBS
check_PROGRAMS += %D%/verbs/verbs

%C%_verbs_verbs_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CPPFLAGS)
%C%_verbs_verbs_LDFLAGS  = $(UCX_LDFLAGS) -no-install
%C%_verbs_verbs_LDADD    = %D%/libuct_fixtures.la -ldl -lrdmacm -libverbs
%C%_verbs_verbs_SOURCES  = \
	%D%/verbs/any_access.cc \
	%D%/verbs/any_input.cc \
	%D%/verbs/any_messages.cc \
	%D%/verbs/any_parting.cc \
	%D%/verbs/cm_calls.cc %D%/verbs/cm_calls.h \
	%D%/verbs/soft_devices.cc \
	%D%/verbs/soft_faults.cc \
	%D%/verbs/soft_network.cc \
	%D%/verbs/soft_order.cc \
	%D%/verbs/soft_recovery.cc \
	%D%/verbs/soft_scale.cc \
	%D%/verbs/soft_sharing.cc \
	%D%/verbs/soft_site.cc
endif
endif

if HAVE_MPI
check_PROGRAMS += %D%/mpi/allocations %D%/mpi/alltoall %D%/mpi/collectives \
	%D%/mpi/dynamic %D%/mpi/habits %D%/mpi/halo %D%/mpi/p2p %D%/mpi/spawn %D%/mpi/windows

mpi_check = %D%/mpi/check.c %D%/mpi/check.h

%C%_mpi_allocations_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_allocations_LDADD    = $(MPI_LIBS) -ldl -lpthread
%C%_mpi_alltoall_SOURCES     = %D%/mpi/alltoall.c $(mpi_check)
%C%_mpi_alltoall_CPPFLAGS    = $(MPI_CPPFLAGS)
%C%_mpi_alltoall_LDADD       = $(MPI_LIBS)
%C%_mpi_collectives_SOURCES  = %D%/mpi/collectives.c $(mpi_check)
%C%_mpi_collectives_CPPFLAGS = $(MPI_CPPFLAGS)
%C%_mpi_collectives_LDADD    = $(MPI_LIBS)
%C%_mpi_dynamic_SOURCES      = %D%/mpi/dynamic.c $(mpi_check)
%C%_mpi_dynamic_CPPFLAGS     = $(MPI_CPPFLAGS)
%C%_mpi_dynamic_LDADD        = $(MPI_LIBS)
%C%_mpi_habits_CPPFLAGS      = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_mpi_habits_LDADD         = $(MPI_LIBS)
%C%_mpi_halo_CPPFLAGS        = $(MPI_CPPFLAGS)
%C%_mpi_halo_LDADD           = $(MPI_LIBS)
%C%_mpi_p2p_SOURCES          = %D%/mpi/p2p.c $(mpi_check)
%C%_mpi_p2p_CPPFLAGS         = $(MPI_CPPFLAGS)
%C%_mpi_p2p_LDADD            = $(MPI_LIBS)
%C%_mpi_spawn_SOURCES        = %D%/mpi/spawn.c $(mpi_check)
%C%_mpi_spawn_CPPFLAGS       = $(MPI_CPPFLAGS)
%C%_mpi_spawn_LDADD          = $(MPI_LIBS)
%C%_mpi_windows_SOURCES      = %D%/mpi/windows.c $(mpi_check)
%C%_mpi_windows_CPPFLAGS     = $(MPI_CPPFLAGS)
%C%_mpi_windows_LDADD        = $(MPI_LIBS)
endif

if HAVE_SHMEM
check_PROGRAMS += %D%/mpi/shmem

%C%_mpi_shmem_CPPFLAGS = $(MPI_CPPFLAGS)
%C%_mpi_shmem_LDADD    = -loshmem $(MPI_LIBS)
endif
