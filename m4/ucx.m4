# SPDX-License-Identifier: BSD-3-Clause

# XI_CHECK_UCX
# Find the installed UCX and the source tree of the same release. Sets
# UCX_CPPFLAGS, UCX_LDFLAGS and UCX_BINDIR, and writes ucx-config/config.h.
AC_DEFUN([XI_CHECK_UCX], [
    _XI_UCX_INSTALLED
    _XI_UCX_SOURCE
    _XI_UCX_SAME_REVISION
    _XI_UCX_CONFIG
    _XI_UCX_LINK
    XI_CHECK_UCX_API
    AC_SUBST([UCX_PREFIX], [$ucx_prefix])
    AC_SUBST([UCX_BINDIR], [$ucx_prefix/bin])
    AC_SUBST([UCX_VERSION], [$ucx_version])
    AC_SUBST([UCX_SRC], [$ucx_src])
    AC_SUBST([UCX_CPPFLAGS])
    AC_SUBST([UCX_LDFLAGS])
    AC_DEFINE_UNQUOTED([XRCINLINE_UCX_VERSION], ["$ucx_version"],
                       [The UCX release that this build is for])
    AS_IF([test "$ucx_prefix" = /usr], [ucx_etc=/etc], [ucx_etc=$ucx_prefix/etc])
    AC_DEFINE_UNQUOTED([XRCINLINE_UCX_CONF_DIR], ["$ucx_etc/ucx"],
        [The folder of the site's ucx.conf])
    AC_DEFINE_UNQUOTED([XRCINLINE_UCX_HAS_THREADS],
                       [$(grep -c 'define ENABLE_MT  *1' ucx-config/config.h)],
                       [Whether threads can share a worker of that UCX])
])

AC_DEFUN([_XI_UCX_INSTALLED], [
    AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx=PREFIX],
        [the installed UCX (default: the one whose ucx_info is in PATH)])])

    AC_MSG_CHECKING([for an installed UCX])
    AS_CASE([$with_ucx],
        [no], [AC_MSG_ERROR([xrcinline is a UCX plugin, and cannot be built without UCX])],
        [''|yes], [
            ucx_info=$(command -v ucx_info) ||
                AC_MSG_ERROR([ucx_info is not in PATH: install UCX (Debian: libucx-dev and ucx-utils), or give --with-ucx=PREFIX])],
        [ucx_info=$with_ucx/bin/ucx_info])
    AS_IF([test ! -x "$ucx_info"],
        [AC_MSG_ERROR([$ucx_info is missing: --with-ucx takes the prefix that UCX and its tools are installed under])])

    ucx_prefix=$(cd "$(dirname "$ucx_info")" && cd -P . && cd .. && pwd)
    ucx_version=$("$ucx_info" -v |
        sed -n ['s/^#.*[Vv]ersion[:= ]*\([0-9]*\.[0-9]*\.[0-9]*\).*/\1/p'] | head -n 1)
    AS_IF([test -z "$ucx_version"],
        [AC_MSG_ERROR(['$ucx_info -v' does not print a version: mend that UCX, or give another with --with-ucx=PREFIX])])
    AC_MSG_RESULT([$ucx_version in $ucx_prefix])

    AS_IF([test ! -f "$ucx_prefix/include/uct/api/version.h"],
        [AC_MSG_ERROR([$ucx_prefix/include/uct/api/version.h is missing: install UCX's development files (Debian: libucx-dev)])])
    AS_CASE([$ucx_version], [1.1[[3-9]].* | 1.2[[0-2]].*], [],
        [1.?.* | 1.1[[0-2]].*],
        [AC_MSG_ERROR([UCX $ucx_version is installed, but xrcinline needs 1.13 or later: give one with --with-ucx=PREFIX])],
        [AC_MSG_WARN([xrcinline has been tried with UCX 1.13 to 1.22, and this is $ucx_version: run 'make check'])])
])

AC_DEFUN([_XI_UCX_SOURCE], [
    AC_ARG_WITH([ucx-src], [AS_HELP_STRING([--with-ucx-src=DIR],
        [the source tree of the installed UCX release, for its headers])])

    AC_MSG_CHECKING([for the source of UCX $ucx_version])
    AS_CASE([$with_ucx_src], [''|yes|no],
        [AC_MSG_ERROR([--with-ucx-src=DIR is missing: UCX does not install the headers that a transport needs, so unpack the source of UCX $ucx_version (Debian: apt-get source ucx) and name it])])
    for xi_file in configure.ac src/uct/base/uct_iface.h; do
        AS_IF([test ! -f "$with_ucx_src/$xi_file"],
            [AC_MSG_ERROR([$with_ucx_src/$xi_file is missing: --with-ucx-src takes the top folder of the source of UCX $ucx_version])])
    done

    ucx_src=$(cd "$with_ucx_src" && pwd)
    ucx_src_version=$(
        sed -n ['s/^define(.ucx_ver_\(major\|minor\|patch\)., *\([0-9]*\)).*/\2/p'] \
            "$ucx_src/configure.ac" | paste -s -d . -)
    AS_IF([test "x$ucx_src_version" != "x$ucx_version"],
        [AC_MSG_ERROR([$ucx_src holds UCX ${ucx_src_version:-of an unknown release}, but UCX $ucx_version is installed in $ucx_prefix: give the source of the installed release])])
    AC_MSG_RESULT([$ucx_src])
])

# A vendor's snapshot has the number of an upstream release, and other internals.
# It shows by its revision, or by an installed header that the source has too.
AC_DEFUN([_XI_UCX_SAME_REVISION], [
    AC_MSG_CHECKING([whether the installed UCX was built from that source])
    ucx_revision=$("$ucx_info" -v | sed -n ['s/^#.*revision \([0-9a-f]\{7\}\).*/\1/p'])
    AS_IF([test -e "$ucx_src/.git"],
        [ucx_src_revision=$(git -C "$ucx_src" rev-parse HEAD | cut -c 1-7)],
        [ucx_src_revision=$(sed -n ['s/^ *SCM_VERSION=\([0-9a-f]\{7\}\).*/\1/p'] \
            "$ucx_src/configure" 2>/dev/null | head -n 1)])

    xi_ucx_doubt=
    AS_CASE([$ucx_revision], ['' | 0000000 | "$ucx_src_revision"], [],
        [xi_ucx_doubt="it is revision $ucx_revision, and the source is ${ucx_src_revision:-of an unknown one}"])
    for xi_file in $(cd "$ucx_prefix/include" && find uct ucs -name '*.h'); do
        AS_IF([test -f "$ucx_src/src/$xi_file" && test "$xi_file" != uct/api/version.h &&
               ! cmp -s "$ucx_prefix/include/$xi_file" "$ucx_src/src/$xi_file"],
            [xi_ucx_doubt="its $xi_file differs from the source's"])
    done
    AS_IF([test -z "$xi_ucx_doubt"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([perhaps not])])
])

# The layout of UCX's structures depends on how it was configured, so compile
# against the installed build's own config.h.
AC_DEFUN([_XI_UCX_CONFIG], [
    AS_MKDIR_P([ucx-config])
    {
        echo '#pragma once'
        "$ucx_info" -b | grep '^#define' | grep -Ev '^#define (PACKAGE|VERSION|restrict)'
    } >ucx-config/config.new
    grep -q ENABLE_MT ucx-config/config.new ||
        AC_MSG_ERROR(['$ucx_info -b' does not print UCX's build configuration])
    cmp -s ucx-config/config.new ucx-config/config.h ||
        cp ucx-config/config.new ucx-config/config.h
    rm ucx-config/config.new

    UCX_CPPFLAGS="-isystem $(pwd)/ucx-config -isystem $ucx_src/src"
    UCX_LDFLAGS=
    AS_IF([test "x$ucx_prefix" != x/usr], [
        UCX_CPPFLAGS="$UCX_CPPFLAGS -isystem $ucx_prefix/include"
        for xi_dir in "$ucx_prefix/lib" "$ucx_prefix/lib64"; do
            AS_IF([test -f "$xi_dir/libuct.so"],
                [UCX_LDFLAGS="-L$xi_dir -Wl,-rpath,$xi_dir"])
        done])
])

AC_DEFUN([_XI_UCX_LINK], [
    AC_MSG_CHECKING([whether a transport builds against UCX])
    xi_save_CPPFLAGS=$CPPFLAGS
    xi_save_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS -D_GNU_SOURCE $UCX_CPPFLAGS"
    LIBS="$UCX_LDFLAGS -luct -lucs $LIBS"
    AC_LINK_IFELSE(
        [AC_LANG_PROGRAM([[#include <config.h>
                           #include <uct/base/uct_iface.h>]],
                         [[uct_tl_register(0, 0);]])],
        [AC_MSG_RESULT([yes])],
        [AC_MSG_FAILURE([cannot build against libuct and libucs in $ucx_prefix: install UCX's development files (Debian: libucx-dev)])])
    CPPFLAGS=$xi_save_CPPFLAGS
    LIBS=$xi_save_LIBS
])
