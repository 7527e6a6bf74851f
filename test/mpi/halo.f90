! SPDX-License-Identifier: BSD-3-Clause
!
! Two ranks exchange allocatable arrays of 1 MiB ten times.

program halo
    use mpi_f08
    implicit none
    integer, parameter :: count = 131072
    double precision, allocatable :: out(:), in(:)
    integer :: rank, step

    allocate(out(count), in(count))
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    do step = 1, 10
        out = step + rank
        call MPI_Sendrecv(out, count, MPI_DOUBLE_PRECISION, 1 - rank, 0, in, count, &
                          MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        if (any(nint(in) /= step + 1 - rank)) error stop 'wrong numbers arrived'
    end do
    call MPI_Finalize()
    print '(a)', 'halo: ok'
end program
