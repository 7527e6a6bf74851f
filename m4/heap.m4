# SPDX-License-Identifier: BSD-3-Clause
#
# XI_CHECK_HEAP: the version under which this CPU's glibc has mmap() and its kin.
# Defines XRCINLINE_MMAN_VERSION, and writes the linker script heap.map.

AC_DEFUN([XI_CHECK_HEAP], [
    AC_MSG_CHECKING([for the symbol version of madvise])
    AC_LINK_IFELSE(
        [AC_LANG_PROGRAM([[#include <sys/mman.h>]], [[return madvise(0, 0, 0);]])],
        [mman_version=$($OBJDUMP -T conftest$EXEEXT | grep -w madvise | grep -o 'GLIBC_[[0-9.]]*')])
    AS_IF([test -z "$mman_version"], [AC_MSG_ERROR([not found: xrcinline needs glibc and objdump])])
    AC_MSG_RESULT([$mman_version])
    AC_DEFINE_UNQUOTED([XRCINLINE_MMAN_VERSION], ["$mman_version"],
                       [The symbol version of mmap, mremap and madvise])
    echo "$mman_version { local: xi_*; };" >heap.map
])
