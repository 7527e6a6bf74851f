# SPDX-License-Identifier: BSD-3-Clause

bin_PROGRAMS     += xrcinline-run xrcinline-info
dist_man1_MANS    = %D%/xrcinline-run.1 %D%/xrcinline-info.1
dist_pkgdata_DATA = %D%/openmpi.conf

tools_cppflags = $(AM_CPPFLAGS) -DXI_LIBDIR='"$(libdir)"' \
	-DXI_BINDIR_TO_LIBDIR="\"$$(realpath -ms --relative-to='$(bindir)' '$(libdir)')\""

xrcinline_run_CPPFLAGS = $(tools_cppflags)
xrcinline_run_LDADD    = libxi_launch.la -lm
xrcinline_run_SOURCES  = %D%/installed.c %D%/installed.h \
	%D%/run.c %D%/run_compare.c %D%/run_compare.h \
	%D%/run_verdict.c %D%/run_verdict.h %D%/run_env.c %D%/run_env.h \
	%D%/run_exec.c %D%/run_exec.h %D%/run_ompi.c %D%/run_ompi.h \
	%D%/run_pml.c %D%/run_pml.h \
	src/softhca/profile.c src/softhca/profile.h

xrcinline_info_CPPFLAGS = $(tools_cppflags) $(UCX_CPPFLAGS)
xrcinline_info_LDFLAGS  = $(UCX_LDFLAGS)
xrcinline_info_LDADD    = libxi_launch.la libxi_os.la -lucp -luct -lucs -ldl -lpthread
xrcinline_info_SOURCES  = %D%/installed.c %D%/installed.h \
	%D%/info.c %D%/info.h \
	%D%/info_checks.c %D%/info_devices.c %D%/info_job.c \
	%D%/info_log.c %D%/info_memcpy.c %D%/info_mpi.c %D%/info_print.c \
	%D%/json.c %D%/json.h \
	%D%/report_reader.c %D%/report_reader.h \
	%D%/summary.c %D%/summary.h %D%/summary_advice.c %D%/summary_print.c

# The version names the UCX too, so that builds for several can stand side by side.
moduledir   = $(pkgdatadir)/modulefiles/xrcinline
modulefile  = $(DESTDIR)$(moduledir)/$(VERSION)-ucx$(UCX_VERSION)
EXTRA_DIST += %D%/modulefile.tcl

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(moduledir)'
	{ echo '#%Module1.0' && \
	  printf 'set %s {%s}\n' ucx '$(UCX_VERSION)' \
	      bindir "$$(realpath -ms --relative-to='$(moduledir)' '$(bindir)')" \
	      mandir "$$(realpath -ms --relative-to='$(moduledir)' '$(mandir)')" && \
	  cat $(srcdir)/%D%/modulefile.tcl; } >'$(modulefile)'
	chmod 644 '$(modulefile)'

uninstall-hook:
	rm -f '$(modulefile)'
