/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: soak SECONDS SEED
 *    or: soak KILLS SEED PORT
 * Starts workers on the memory device, or on two nodes of the soft HCA. Stops
 * and kills them at random, and checks that those it never kills have not
 * grown. The seed fixes each process's choices, but not how they interleave.
 */

#include "board.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PAUSE_USEC 250000

/* What hash tables may differ by, when they are empty again. A verbs interface
 * also keeps its pools, and the counts of its last 1024 senders. */
#define HEAP_SLACK ((port != NULL) ? 524288 : 65536)

/* An elder's queue, allocation, loan, gate and shared heap, and the last four
 * of each elder's as a peer may have them cached */
#define MAX_SEGMENTS (NUM_ELDERS * (5L + (4L * NUM_ELDERS)))

board_t    *board;
const char *port;

static uint64_t      draw_state;
static pid_t         pids[NUM_WORKERS];
static unsigned      generations[NUM_WORKERS];
static unsigned long kills, stops, creators;

void draw_from(uint64_t seed)
{
    draw_state = seed;
}

uint64_t draw(uint64_t limit)
{
    draw_state = (draw_state * 6364136223846793005U) + 1442695040888963407U;
    return (draw_state >> 24) % limit;
}

/* The workers go with their supervisor. */
void die(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fprintf(stderr, "soak: process %d: ", getpid());
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    _exit(EXIT_FAILURE);
}

static void start(unsigned seat)
{
    uint64_t seed = draw(UINT32_MAX);

    ++generations[seat];
    pids[seat] = fork();
    if (pids[seat] < 0) {
        die("cannot fork: %m");
    }
    if (pids[seat] == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("XRCINLINE_SOFTHCA_NODE", (seat % 3 == 0) ? "0" : "1", 1);
        draw_from(seed);
        worker_run(seat, generations[seat]);
        _exit(EXIT_SUCCESS);
    }
}

static void reap(unsigned seat, int expected)
{
    int status = -1;

    waitpid(pids[seat], &status, 0);
    if (status != expected) {
        die("worker %u ended with status %#x", seat, status);
    }
}

/* The life ends first, so that no peer is told of a death that is not known. */
static void kill_worker(unsigned seat)
{
    atomic_uint *life = &board->seats[seat].life;
    int          status;

    kill(pids[seat], SIGSTOP);
    if ((waitpid(pids[seat], &status, WUNTRACED) < 0) || !WIFSTOPPED(status)) {
        die("worker %u has ended by itself", seat);
    }
    *life += *life % 2;
    kill(pids[seat], SIGKILL);
    reap(seat, SIGKILL);
    ++kills;
    creators += atomic_exchange(&board->seats[seat].has_accepted, 0);
}

static void check_workers(void)
{
    static unsigned long steps[NUM_WORKERS];
    static double        moved[NUM_WORKERS];
    unsigned             seat;

    if (waitpid(-1, NULL, WNOHANG) > 0) {
        die("a worker has ended by itself");
    }
    for (seat = 0; seat < NUM_WORKERS; ++seat) {
        if ((moved[seat] == 0) || (steps[seat] != board->seats[seat].steps)) {
            steps[seat] = board->seats[seat].steps;
            moved[seat] = node_seconds();
        } else if (node_seconds() - moved[seat] > 2 * PATIENCE_SEC) {
            die("worker %u hangs", seat);
        }
    }
}

static double elapsed(void)
{
    return (port != NULL) ? (double)kills : node_seconds();
}

/* Each turn kills one, and may have another stopped meanwhile. */
static void storm(double length)
{
    double   end = elapsed() + length;
    unsigned seat, stopped;

    for (seat = NUM_ELDERS; seat < NUM_WORKERS; ++seat) {
        start(seat);
    }

    while (elapsed() < end) {
        seat    = NUM_ELDERS + draw(NUM_WORKERS - NUM_ELDERS);
        stopped = draw((uint64_t)4 * NUM_WORKERS);
        if ((stopped < NUM_WORKERS) && (stopped != seat)) {
            kill(pids[stopped], SIGSTOP);
            ++stops;
        }

        usleep(draw(MAX_PAUSE_USEC));
        kill_worker(seat);
        start(seat);
        if (stopped < NUM_WORKERS) {
            kill(pids[stopped], SIGCONT);
        }
        usleep(draw(MAX_PAUSE_USEC));
        check_workers();
    }

    for (seat = NUM_ELDERS; seat < NUM_WORKERS; ++seat) {
        kill_worker(seat);
    }
}

static usage_t calm(void)
{
    usage_t       total = { 0, 0, 0 };
    const seat_t *seat;

    ++board->calms;
    for (seat = board->seats; seat < board->seats + NUM_ELDERS; ++seat) {
        while (seat->calms != board->calms) {
            usleep(10000);
            check_workers();
        }
        total.descriptors += seat->usage.descriptors;
        total.mappings += seat->usage.mappings;
        total.heap_bytes += seat->usage.heap_bytes;
    }

    printf("soak: the elders hold %ld descriptors, %ld segments and %ld bytes "
           "of heap\n",
           total.descriptors, total.mappings, total.heap_bytes);
    fflush(stdout);
    return total;
}

static long count_sockets(void)
{
    FILE *table = fopen("/proc/net/unix", "re");
    char  line[512];
    long  count = 0;

    if (table == NULL) {
        die("cannot list the sockets: %m");
    }
    while (fgets(line, sizeof(line), table) != NULL) {
        count += (strstr(line, "xrcinline-") != NULL);
    }
    fclose(table);
    return count;
}

static void summarize(void)
{
    unsigned long steps = 0, bytes = 0, revocations = 0;
    unsigned      seat;

    for (seat = 0; seat < NUM_WORKERS; ++seat) {
        steps += board->seats[seat].steps;
        bytes += board->seats[seat].bytes;
        revocations += board->seats[seat].revocations;
    }
    printf("soak: ok: kills=%lu stops=%lu steps=%lu endpoints=%u "
           "revocations=%lu creators=%lu checked_mib=%lu\n",
           kills, stops, steps, board->next_stream, revocations, creators,
           bytes >> 20);
}

int main(int argc, char **argv)
{
    long     sockets = count_sockets();
    usage_t  before, after;
    double   length;
    char     domain[32];
    unsigned seat;

    if ((argc != 3) && (argc != 4)) {
        die("usage: soak SECONDS SEED, or soak KILLS SEED PORT");
    }
    snprintf(domain, sizeof(domain), "soak-%d", getpid());
    port = argv[3];
    if (port != NULL) {
        setenv("UCX_XRCINLINE_XRC_DOMAIN", domain, 1);
    }
    length = strtod(argv[1], NULL);
    draw_from(strtoull(argv[2], NULL, 10));
    board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        die("no memory for the board");
    }

    for (seat = 0; seat < NUM_ELDERS; ++seat) {
        start(seat);
    }
    storm(length * 0.2);
    before = calm();
    storm(length * 0.8);
    after = calm();

    board->is_over = 1;
    for (seat = 0; seat < NUM_ELDERS; ++seat) {
        reap(seat, 0);
    }
    if ((after.descriptors > before.descriptors) ||
        (after.mappings > MAX_SEGMENTS) ||
        (after.heap_bytes > before.heap_bytes + HEAP_SLACK)) {
        die("the elders have grown");
    }
    if ((port == NULL) && (count_sockets() > sockets)) {
        die("sockets are left behind, unless another job has started");
    }
    summarize();
    return EXIT_SUCCESS;
}
