# SPDX-License-Identifier: BSD-3-Clause

# XI_CHECK_VERBS
# The verbs devices are built if they can be. If not, xi_verbs_lacks says why.
AC_DEFUN([XI_CHECK_VERBS], [
    dnl UCX's prefix may have an rdma-core of its own, which then comes first.
    xi_save_CPPFLAGS=$CPPFLAGS
    xi_save_LDFLAGS=$LDFLAGS
    CPPFLAGS="$CPPFLAGS $UCX_CPPFLAGS"
    LDFLAGS="$LDFLAGS $UCX_LDFLAGS"

    AC_ARG_WITH([verbs], [AS_HELP_STRING([--without-verbs],
        [build only the memory device (default: build the verbs devices too if rdma-core is there)])])

    xi_verbs_lacks=
    AC_CHECK_DECLS([_ibv_query_gid_ex, rdma_establish], [],
        [xi_verbs_lacks="they need rdma-core 32 or later (Debian: libibverbs-dev and librdmacm-dev)"],
        [[#include <rdma/rdma_cma.h>]])

    AS_CASE([$with_verbs:$xi_verbs_lacks],
        [no:*], [xi_verbs_lacks="they were disabled"],
        [yes:?*], [AC_MSG_ERROR([cannot build the verbs devices: $xi_verbs_lacks])])

    AS_IF([test -z "$xi_verbs_lacks"], [HAS_VERBS=y], [HAS_VERBS=n])
    AC_SUBST([HAS_VERBS])
    AM_CONDITIONAL([HAVE_VERBS], [test $HAS_VERBS = y])

    CPPFLAGS=$xi_save_CPPFLAGS
    LDFLAGS=$xi_save_LDFLAGS
])
