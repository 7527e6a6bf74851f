/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: habits NAME [NUMBER...]
 * What ordinary MPI programs do, and could tell one transport from another by.
 * Each prints what it has seen, for differential.test to compare.
 */

#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_REQUESTS 64

static int    rank;
static char **numbers;

static void init(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

static int next_number(void)
{
    return (*numbers != NULL) ? (int)strtol(*numbers++, NULL, 10) : 0;
}

static long peak_kib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Up to 96 MiB go to a rank that is in MPI, but does not receive yet. */
static void flood(int size)
{
    int         count = (96 << 20) / size, i, has_message;
    char       *bytes = calloc(1, size);
    double      end   = MPI_Wtime() + 0.15;
    long        peak  = peak_kib();
    MPI_Request request;

    while ((rank == 1) && (MPI_Wtime() < end)) {
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &has_message, MPI_STATUS_IGNORE);
    }
    for (i = 0; i < count; ++i) {
        if (rank == 0) {
            MPI_Isend(bytes, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        } else {
            MPI_Irecv(bytes, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }

    if (rank == 1) {
        printf("%d bytes: the messages %s\n", size,
               (peak_kib() - peak > (16 << 10)) ? "piled up" :
                                                  "were held back");
    }
    free(bytes);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void late_receiver(void)
{
    int size;

    init();
    while ((size = next_number()) > 0) {
        flood(size);
    }
}

static int wait_for_file(const char *name)
{
    int tries;

    for (tries = 0; (tries < 5000) && (unlink(name) != 0); ++tries) {
        usleep(1000);
    }
    return tries < 5000;
}

/* The sender stays out of MPI until the receiver has it all, or for 5 s. */
static void overlap(int size, int count)
{
    char       *bytes = calloc(count, size);
    MPI_Request requests[MAX_REQUESTS];
    int         i;

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        wait_for_file("ready");
        for (i = 0; i < count; ++i) {
            MPI_Isend(bytes + ((size_t)i * size), size, MPI_BYTE, 1, 0,
                      MPI_COMM_WORLD, &requests[i]);
        }
        fclose(fopen("sent", "we"));
        printf("%d of %d bytes: the receiver %s\n", count, size,
               wait_for_file("received") ? "went on" : "waited");
    } else {
        fclose(fopen("ready", "we"));
        wait_for_file("sent");
        for (i = 0; i < count; ++i) {
            MPI_Irecv(bytes + ((size_t)i * size), size, MPI_BYTE, 0, 0,
                      MPI_COMM_WORLD, &requests[i]);
        }
    }

    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): not all are used */
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 1) {
        fclose(fopen("received", "we"));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    unlink("received");
    free(bytes);
}

/* A first rendezvous lets UCP finish connecting. */
static void computing_sender(void)
{
    static char out[1 << 20], in[sizeof(out)];
    int         count = next_number(), size;

    init();
    MPI_Sendrecv(out, sizeof(out), MPI_BYTE, !rank, 0, in, sizeof(in), MPI_BYTE,
                 !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    while ((count <= MAX_REQUESTS) && ((size = next_number()) > 0)) {
        overlap(size, count);
    }
}

static char *guard_page;

static void open_guard_page(int number)
{
    (void)number;
    mprotect(guard_page, 1, PROT_READ);
}

/* As a JVM and Julia do */
static void own_signals(void)
{
    const struct sigaction action       = { .sa_handler = open_guard_page };
    struct sigaction       before[NSIG] = { 0 }, after;
    int                    number;

    guard_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
    for (number = 1; number < SIGSYS; ++number) {
        sigaction(number, NULL, &before[number]);
    }

    init();
    for (number = 1; number < SIGSYS; ++number) {
        sigaction(number, NULL, &after);
        if (after.sa_handler != before[number].sa_handler) {
            printf("signal %d has another handler\n", number);
        }
    }
    printf("the guard page has %d\n", *(volatile char *)guard_page);
}

static void unreceived(void)
{
    init();
    MPI_Send(&rank, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
    MPI_Probe(!rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    puts("a message is left");
}

/* This also tells which PML the job has. */
static void largest_tag(void)
{
    int *limit, is_known, size, from;

    init();
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &limit, &is_known);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, *limit, &from, 1,
                 MPI_INT, (rank + size - 1) % size, *limit, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    printf("tag %d from rank %d\n", *limit, from);
}

static void count_ranks(MPI_Comm comm)
{
    int one = 1, count;

    MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm);
    printf("%d ranks\n", count);
    fflush(stdout);
    MPI_Comm_free(&comm);
}

static void session(void)
{
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session ours;
    MPI_Group   world;
    MPI_Comm    comm;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &ours);
    MPI_Group_from_session_pset(ours, "mpi://WORLD", &world);
    MPI_Comm_create_from_group(world, "habits", MPI_INFO_NULL,
                               MPI_ERRORS_ARE_FATAL, &comm);
    count_ranks(comm);
    MPI_Group_free(&world);
    exit(MPI_Session_finalize(&ours));
#else
    exit(EXIT_FAILURE);
#endif
}

static void survivors(void)
{
    MPI_Comm rest;

    init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
#ifdef MPIX_ERR_PROC_FAILED
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        raise(SIGKILL);
    }
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &rest);
#else
    MPI_Comm_dup(MPI_COMM_WORLD, &rest);
#endif
    count_ranks(rest);
}

static void aborting(void)
{
    init();
    if (rank == 0) {
        puts("giving up");
        fflush(stdout);
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = { { "late-receiver", late_receiver },
                   { "computing-sender", computing_sender },
                   { "own-signals", own_signals },
                   { "unreceived", unreceived },
                   { "largest-tag", largest_tag },
                   { "session", session },
                   { "survivors", survivors },
                   { "aborting", aborting } };
    size_t i;

    for (i = 0; (argc > 1) && (i < sizeof(habits) / sizeof(*habits)); ++i) {
        if (strcmp(argv[1], habits[i].name) == 0) {
            numbers = argv + 2;
            habits[i].run();
            return MPI_Finalize();
        }
    }
    fputs("habits: name one of those in habits.c\n", stderr);
    return EXIT_FAILURE;
}
