# SPDX-License-Identifier: BSD-3-Clause

AC_PREREQ([2.69])
AC_INIT([xrcinline], [0.3.0])
AC_CONFIG_SRCDIR([src/queue/record.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

# "config.h" is UCX's: see m4/ucx.m4.
AC_CONFIG_HEADERS([xrcinline_config.h])
AC_DEFINE([XRCINLINE_VERSION], ["AC_PACKAGE_VERSION"], [This release])

AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
AM_PROG_AR
LT_INIT([disable-static])

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
WARNINGS="-Wall -Wextra -Wshadow"
AS_IF([test "x$enable_werror" = xyes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([assertions],
    [AS_HELP_STRING([--enable-assertions], [check the invariants of the queue and the protocols])])
AS_IF([test "x$enable_assertions" = xyes], [CPPFLAGS="$CPPFLAGS -DXI_ENABLE_ASSERT"])

AC_CHECK_FUNCS([memfd_create getrandom], [],
    [AC_MSG_ERROR([$ac_func is missing: xrcinline needs Linux and glibc 2.27 or later])])

XI_CHECK_UCX
XI_CHECK_HEAP
XI_CHECK_VERBS
XI_CHECK_SOFTHCA
XI_CHECK_TEST_TOOLS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([xrcinline $VERSION for UCX $ucx_version in $ucx_prefix])
AS_IF([test -n "$xi_ucx_doubt"],
    [AC_MSG_WARN([the installed UCX may be a vendor's snapshot: $xi_ucx_doubt. A plugin that is built from other source than its UCX can crash: give that UCX's own with --with-ucx-src, or run 'make check'])])
AS_IF([test -n "$xi_verbs_lacks"],
    [AC_MSG_NOTICE([no verbs devices: $xi_verbs_lacks])])
AS_IF([test -n "$xi_softhca_lacks"],
    [AC_MSG_NOTICE([no soft HCA: $xi_softhca_lacks])])
AS_IF([test -n "$xi_missing_tests"],
    [AC_MSG_NOTICE(['make check' will skip:$xi_missing_tests])])
