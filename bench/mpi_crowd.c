/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Collectives among all ranks. Prints each size with its result.
 *
 * Usage: mpi_crowd MODE BYTES:TIMES...
 *
 *   allreduce, alltoall  nanoseconds for each
 *   memory               KiB of shared memory (PSS) for each rank, after the
 *                        all-to-alls so far
 *   tables               KiB of page tables, likewise
 */

#include "mpi_common.h"

static void all_reduce(const char *out, char *in, int size)
{
    MPI_Allreduce(out, in, size / (int)sizeof(int), MPI_INT, MPI_MAX,
                  MPI_COMM_WORLD);
}

static void all_to_all(const char *out, char *in, int size)
{
    MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
}

/* This process's share of the segments of xrcinline, or of UCX's posix */
static double own_shared_kib(void)
{
    FILE  *maps    = fopen("/proc/self/smaps", "r");
    int    is_ours = 0;
    double total   = 0;
    char   line[512];

    if (maps == NULL) {
        fail("cannot read /proc/self/smaps");
    }

    while (fgets(line, sizeof(line), maps) != NULL) {
        if (line[strspn(line, "0123456789abcdef")] == '-') {
            is_ours = (strstr(line, "/memfd:xrcinline") != NULL) ||
                      (strstr(line, "/ucx_shm_posix") != NULL);
        } else if (is_ours && (strncmp(line, "Pss:", 4) == 0)) {
            total += strtod(line + 4, NULL);
        }
    }

    fclose(maps);
    return total;
}

static double own_tables_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char  line[512];

    while ((status != NULL) && (fgets(line, sizeof(line), status) != NULL)) {
        if (strncmp(line, "VmPTE:", 6) == 0) {
            fclose(status);
            return strtod(line + 6, NULL);
        }
    }
    fail("cannot read /proc/self/status");
}

static double mean(double own, int num_ranks)
{
    double sum;

    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum / num_ranks;
}

static void play(const char *mode, const char *point, int rank, int num_ranks)
{
    void (*operation)(const char *, char *, int) =
            (strcmp(mode, "allreduce") == 0) ? all_reduce : all_to_all;
    char  *out, *in;
    double start, result;
    long   times, i;
    int    size;

    parse_point(point, &size, &times);
    out = new_buffer((size_t)size * num_ranks);
    in  = new_buffer((size_t)size * num_ranks);

    for (i = 0; i <= times / 10; ++i) {
        operation(out, in, size);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    start = MPI_Wtime();
    for (i = 0; i < times; ++i) {
        operation(out, in, size);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    result = (MPI_Wtime() - start) * 1e9 / (double)times;
    if (strcmp(mode, "memory") == 0) {
        result = mean(own_shared_kib(), num_ranks);
    } else if (strcmp(mode, "tables") == 0) {
        result = mean(own_tables_kib(), num_ranks);
    }
    if (rank == 0) {
        printf("%d %.1f\n", size, result);
    }

    free(in);
    free(out);
}

int main(int argc, char **argv)
{
    int rank, num_ranks, i;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &num_ranks);
    if ((argc < 3) || ((strcmp(argv[1], "allreduce") != 0) &&
                       (strcmp(argv[1], "alltoall") != 0) &&
                       (strcmp(argv[1], "memory") != 0) &&
                       (strcmp(argv[1], "tables") != 0))) {
        fail("usage: mpi_crowd allreduce|alltoall|memory|tables "
             "BYTES:TIMES...");
    }

    for (i = 2; i < argc; ++i) {
        play(argv[1], argv[i], rank, num_ranks);
    }

    MPI_Finalize();
    return EXIT_SUCCESS;
}
