/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: allocations NAME
 * What MPI programs do with their memory, and could tell the shared heap from
 * glibc's by. Each prints what it has seen, for differential.test to compare.
 */

#include <mpi.h>

#include <dlfcn.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): each ends with its process */

static int rank;

/* The compiler would drop a block that nobody reads. */
static char *volatile last_block;

static void say(const char *what, int holds)
{
    printf("%s: %s\n", what, holds ? "yes" : "no");
    fflush(stdout);
}

static size_t status_bytes(const char *key)
{
    FILE  *status = fopen("/proc/self/status", "re");
    size_t bytes  = 0;
    char   line[256];

    while (fgets(line, sizeof(line), status) != NULL) {
        if (strncmp(line, key, strlen(key)) == 0) {
            bytes = strtoul(line + strlen(key), NULL, 10) << 10;
        }
    }
    fclose(status);
    return bytes;
}

static char *first_page(char *block)
{
    return block + (-(uintptr_t)block % getpagesize());
}

static void exchange(const char *out, char *in)
{
    MPI_Sendrecv(out, MIB, MPI_BYTE, !rank, 0, in, MIB, MPI_BYTE, !rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int can_fork(void)
{
    pid_t child = fork();
    int   status;

    if (child == 0) {
        _exit(EXIT_SUCCESS);
    }
    return (child > 0) && (waitpid(child, &status, 0) == child) &&
           (status == 0);
}

static void plugin(void)
{
    void *library        = dlopen("./plugin.so", RTLD_NOW | RTLD_DEEPBIND);
    void *libc           = dlopen("libc.so.6", RTLD_NOW);
    long (*work)(void *) = dlsym(library, "work");
    void (*libcs_free)(void *) = dlsym(libc, "free");

    printf("the plugin has read %ld bytes\n", work(malloc(MIB)));
    libcs_free(malloc(MIB));
}

static void late_limit(void)
{
    size_t        before = status_bytes("VmSize:");
    struct rlimit limit  = { before + (1536 * MIB), RLIM_INFINITY };
    char         *blocks[3];
    int           i;

    for (i = 0; i < 3; ++i) {
        blocks[i] = calloc(600, MIB);
        exchange(blocks[i], blocks[i] + MIB);
    }
    for (i = 0; i < 3; ++i) {
        free(blocks[i]);
    }

    setrlimit(RLIMIT_AS, &limit);
    say("1 GiB can be mapped",
        mmap(NULL, 1024 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
                MAP_FAILED);
    exchange(calloc(1, MIB), malloc(MIB));
}

static void *fork_and_send(void *unused)
{
    char out[MIB], in[MIB];

    say("that thread can fork", can_fork());
    memset(out, 's', sizeof(out));
    exchange(out, in);
    say("and send from its stack", in[MIB / 2] == 's');
    return unused;
}

static void own_stack(void)
{
    void          *stack = aligned_alloc(4096, 8 * MIB);
    pthread_attr_t attr;
    pthread_t      thread;

    pthread_attr_init(&attr);
    pthread_attr_setstack(&attr, stack, 8 * MIB);
    pthread_create(&thread, &attr, fork_and_send, NULL);
    pthread_join(thread, NULL);
    free(stack);
    say("fork works after it", can_fork());
}

static size_t resident_bytes(void)
{
    return status_bytes("RssAnon:") + status_bytes("RssShmem:");
}

static void many_blocks(void)
{
    static const size_t sizes[] = { 16384, 16400, 20000, 33000, 46000 };
    size_t              before, i, total;

    for (i = 0; i < sizeof(sizes) / sizeof(*sizes); ++i) {
        before = resident_bytes();
        for (total = 0; total < 48 * MIB; total += sizes[i]) {
            last_block = memset(malloc(sizes[i]), 1, sizes[i]);
        }
        printf("blocks of %zu bytes take ", sizes[i]);
        say("at most a tenth more",
            resident_bytes() - before <= total + (total / 10));
    }
}

/* Whether the mapping with this byte has one of these flags */
static int has_flag(const char *address, const char *flag, const char *other)
{
    FILE     *maps     = fopen("/proc/self/smaps", "re");
    int       is_there = 0, has = 0;
    char      line[512], *end;
    uintptr_t start;

    while (fgets(line, sizeof(line), maps) != NULL) {
        start = strtoul(line, &end, 16);
        if (*end == '-') {
            is_there = ((uintptr_t)address >= start) &&
                       ((uintptr_t)address < strtoul(end + 1, NULL, 16));
        } else if (is_there && (strncmp(line, "VmFlags:", 8) == 0)) {
            has = strstr(line, flag) || strstr(line, other);
        }
    }
    fclose(maps);
    return has;
}

static void advice(void)
{
    const unsigned long node   = 1;
    int                 policy = MPOL_DEFAULT;

    last_block = malloc(3 * MIB);
    syscall(SYS_mbind, first_page(last_block), 2 * MIB, MPOL_BIND, &node, 64,
            0);
    free(last_block);
    last_block = malloc(3 * MIB);
    syscall(SYS_get_mempolicy, &policy, NULL, 0, last_block + MIB, MPOL_F_ADDR);
    say("the next block has a NUMA policy", policy != MPOL_DEFAULT);

    last_block = malloc(40 * MIB);
    madvise(first_page(last_block), 39 * MIB, MADV_DONTDUMP);
    mlock(last_block + MIB, 1);
    free(last_block);
    last_block = malloc(40 * MIB);
    say("or a lock or advice", has_flag(last_block + MIB, " dd", " lo"));
}

static void mapped_over(void)
{
    char *block = memset(malloc(4 * MIB), 'o', 4 * MIB), *in = malloc(MIB);
    char *page = first_page(block);

    exchange(page, in);
    memset(mmap(page, MIB, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
           'n', MIB);
    exchange(page, in);
    printf("the peer has got '%c'\n", in[MIB / 2]);

    madvise(page + (3 * MIB), getpagesize(), MADV_DONTNEED);
    printf("a dropped page has %d\n", page[3 * MIB]);
    say("pages can be wiped in a child",
        madvise(page + (2 * MIB), MIB, MADV_WIPEONFORK) == 0);
    if (fork() == 0) {
        printf("the child has '%c', '%c' and %d\n", page[0], page[MIB],
               page[2 * MIB]);
        fflush(stdout);
        _exit(EXIT_SUCCESS);
    }
    wait(NULL);

    free(block);
    exchange(memset(malloc(4 * MIB), 'r', 4 * MIB), in);
    printf("and then the peer has got '%c'\n", in[MIB / 2]);
}

static void data_limit(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_DATA, &limit);
    if (limit.rlim_cur == RLIM_INFINITY) {
        limit.rlim_cur = 2048 * MIB;
        setrlimit(RLIMIT_DATA, &limit);
    }
    last_block = malloc(limit.rlim_cur + MIB);
    say("the limit holds", last_block == NULL);
}

static volatile sig_atomic_t num_forks;

static void fork_on_alarm(int number)
{
    const struct itimerval soon = { .it_value.tv_usec = 200 };

    (void)number;
    num_forks += can_fork();
    setitimer(ITIMER_REAL, &soon, NULL);
}

/* Before MPI_Init(), while there is one thread */
static void fork_in_handler(void)
{
    const struct sigaction action   = { .sa_handler = fork_on_alarm };
    char                  *kept[16] = { NULL };
    unsigned               i;

    sigaction(SIGALRM, &action, NULL);
    raise(SIGALRM);
    for (i = 0; num_forks < 200; ++i) {
        free(kept[i % 16]);
        last_block = kept[i % 16] = malloc((size_t)(12 + (i % 13)) << 12);
    }
    signal(SIGALRM, SIG_IGN);
    say("a handler can fork", 1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } uses[] = { { "plugin", plugin },        { "late-limit", late_limit },
                 { "own-stack", own_stack },  { "many-blocks", many_blocks },
                 { "advice", advice },        { "mapped-over", mapped_over },
                 { "data-limit", data_limit } };
    size_t i;
    int    threads;

    if ((argc == 2) && (strcmp(argv[1], "fork-in-handler") == 0)) {
        fork_in_handler();
        return EXIT_SUCCESS;
    }

    for (i = 0; (argc == 2) && (i < sizeof(uses) / sizeof(*uses)); ++i) {
        if (strcmp(argv[1], uses[i].name) == 0) {
            MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threads);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            uses[i].run();
            return MPI_Finalize();
        }
    }
    fputs("allocations: name one of those in allocations.c\n", stderr);
    return EXIT_FAILURE;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
