/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * FFTW's distributed transpose of a square matrix of doubles. Prints each size
 * with the nanoseconds for one transpose, FFTW's own copying included.
 *
 * Usage: mpi_fftw BYTES:STEPS...
 */

#include "mpi_common.h"

#include <fftw3-mpi.h>

typedef struct {
    ptrdiff_t side;
    ptrdiff_t first_row; /* of this rank's */
    ptrdiff_t num_rows;
} matrix_t;

static void fill(const matrix_t *matrix, double *rows, long step)
{
    ptrdiff_t i;

    for (i = 0; i < matrix->num_rows * matrix->side; ++i) {
        rows[i] = (double)(step + (matrix->first_row * matrix->side) + i);
    }
}

static void check(const matrix_t *matrix, const double *rows, long step)
{
    ptrdiff_t row, column;

    for (row = 0; row < matrix->num_rows; ++row) {
        for (column = 0; column < matrix->side; ++column) {
            if (*rows++ != (double)(step + (column * matrix->side) +
                                    matrix->first_row + row)) {
                fail("the transpose is wrong");
            }
        }
    }
}

/* A measured plan could differ from run to run, so FFTW only estimates. */
static void play(const char *point)
{
    matrix_t  matrix = { .side = 1 };
    double   *in, *out, *seconds;
    ptrdiff_t count;
    fftw_plan plan;
    long      steps, step;
    int       size;

    parse_point(point, &size, &steps);
    while (matrix.side * matrix.side < size / (int)sizeof(double)) {
        ++matrix.side;
    }

    count   = fftw_mpi_local_size_2d(matrix.side, matrix.side, MPI_COMM_WORLD,
                                     &matrix.num_rows, &matrix.first_row);
    in      = new_doubles(count);
    out     = new_doubles(count);
    seconds = new_doubles(steps);
    plan    = fftw_mpi_plan_transpose(matrix.side, matrix.side, in, out,
                                      MPI_COMM_WORLD, FFTW_ESTIMATE);
    if (plan == NULL) {
        fail("FFTW has no plan");
    }

    for (step = 0; step < steps; ++step) {
        fill(&matrix, in, step);
        MPI_Barrier(MPI_COMM_WORLD);
        seconds[step] = MPI_Wtime();
        fftw_execute(plan);
        seconds[step] = MPI_Wtime() - seconds[step];
        check(&matrix, out, step);
    }

    print_slowest_median(size, seconds, steps);
    fftw_destroy_plan(plan);
    free(seconds);
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    int i;

    MPI_Init(&argc, &argv);
    fftw_mpi_init();
    for (i = 1; i < argc; ++i) {
        play(argv[i]);
    }

    fftw_mpi_cleanup();
    MPI_Finalize();
    return EXIT_SUCCESS;
}
