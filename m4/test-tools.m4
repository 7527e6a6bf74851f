# SPDX-License-Identifier: BSD-3-Clause

# XI_CHECK_TEST_TOOLS
# Find what only the tests need. What is missing goes in xi_missing_tests.
AC_DEFUN([XI_CHECK_TEST_TOOLS], [
    xi_missing_tests=

    AC_LANG_PUSH([C++])
    AC_CHECK_HEADER([gtest/gtest.h], [xi_have_gtest=yes],
        [xi_missing_tests="$xi_missing_tests the unit tests (no C++ compiler or no gtest; Debian: g++ and libgtest-dev)"])
    AC_LANG_POP([C++])
    AM_CONDITIONAL([HAVE_GTEST], [test "x$xi_have_gtest" = xyes])

    AC_ARG_VAR([MPICC], [Open MPI's compiler wrapper, for the tests])
    AC_CHECK_PROGS([MPICC], [mpicc.openmpi mpicc])
    AS_IF([test -n "$MPICC" &&
           MPI_CPPFLAGS=$("$MPICC" --showme:compile 2>/dev/null) &&
           MPI_LIBS=$("$MPICC" --showme:link 2>/dev/null)],
        [xi_have_mpi=yes
         MPI_CPPFLAGS=$(echo " $MPI_CPPFLAGS" | sed 's/ -I/ -isystem /g')],
        [xi_missing_tests="$xi_missing_tests the MPI tests (no Open MPI; Debian: libopenmpi-dev and openmpi-bin)"])
    AC_SUBST([MPI_CPPFLAGS])
    AC_SUBST([MPI_LIBS])
    AM_CONDITIONAL([HAVE_MPI], [test "x$xi_have_mpi" = xyes])

    AS_IF([test "x$xi_have_mpi" = xyes],
        [AC_CHECK_LIB([oshmem], [shmem_init], [xi_have_shmem=yes],
            [xi_missing_tests="$xi_missing_tests the OpenSHMEM test (Open MPI has no liboshmem)"],
            [$MPI_LIBS])])
    AM_CONDITIONAL([HAVE_SHMEM], [test "x$xi_have_shmem" = xyes])
])
