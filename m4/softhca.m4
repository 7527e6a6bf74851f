# SPDX-License-Identifier: BSD-3-Clause

# XI_CHECK_SOFTHCA
# The soft HCA is built if it can be. If not, xi_softhca_lacks says why.
AC_DEFUN([XI_CHECK_SOFTHCA], [
    AC_ARG_ENABLE([soft-hca], [AS_HELP_STRING([--disable-soft-hca],
        [do not build the soft HCA (default: build it if rdma-core's headers are there)])])

    xi_softhca_lacks=
    AC_CHECK_DECLS([closefrom, MADV_POPULATE_READ, UFFD_USER_MODE_ONLY], [],
        [xi_softhca_lacks="it needs glibc 2.35 or later, and its kernel headers"],
        [[#define _GNU_SOURCE
          #include <linux/userfaultfd.h>
          #include <sys/mman.h>
          #include <unistd.h>]])
    AC_CHECK_DECLS([_ibv_query_gid_ex, rdma_establish], [],
        [xi_softhca_lacks="it needs the headers of rdma-core 32 or later (Debian: libibverbs-dev and librdmacm-dev)"],
        [[#include <rdma/rdma_cma.h>]])

    AS_CASE([$enable_soft_hca:$xi_softhca_lacks],
        [no:*], [xi_softhca_lacks="it was disabled"],
        [yes:?*], [AC_MSG_ERROR([cannot build the soft HCA: $xi_softhca_lacks])])

    AS_IF([test -z "$xi_softhca_lacks"], [xi_has_softhca=1], [xi_has_softhca=0])
    AC_DEFINE_UNQUOTED([XRCINLINE_HAS_SOFTHCA], [$xi_has_softhca], [Whether the soft HCA is built])
    AM_CONDITIONAL([HAVE_SOFTHCA], [test $xi_has_softhca = 1])
])
