# SPDX-License-Identifier: BSD-3-Clause

bin_PROGRAMS += xrcinline-run

xrcinline_run_SOURCES  = %D%/run.c %D%/run_env.c %D%/run_env.h \
	src/softhca/profile.c src/softhca/profile.h
xrcinline_run_CPPFLAGS = $(AM_CPPFLAGS) -DXI_LIBDIR='"$(libdir)"' \
	-DXI_BINDIR_TO_LIBDIR="\"$$(realpath -ms --relative-to='$(bindir)' '$(libdir)')\""
