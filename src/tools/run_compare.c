/* SPDX-License-Identifier: BSD-3-Clause */

#include "run_compare.h"

#include "run_env.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <uct/ib/xrcinline/base/report_line.h>
#include <unistd.h>

#define XI_RUN_LAST_LINES 10
#define XI_RUN_LAST_BYTES 4096

static struct {
    xi_run_times_t times;
    char           log_name[32];
    int            log_fd;
    off_t          input_start; /* or -1 if it cannot be read again */
    sigset_t       awaited, former_mask;
    int            interrupt; /* the signal, or 0 */
} xi_run_turns = { .log_name = "xrcinline-compare-XXXXXX.log" };

static double xi_run_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec * 1e-9);
}

static void xi_run_prepare_turns(void)
{
    xi_run_turns.input_start =
            isatty(STDIN_FILENO) ? -1 : lseek(STDIN_FILENO, 0, SEEK_CUR);
    xi_run_turns.log_fd = mkostemps(xi_run_turns.log_name, strlen(".log"),
                                    O_APPEND | O_CLOEXEC);
    if (xi_run_turns.log_fd < 0) {
        xi_run_die(XI_RUN_FAILED,
                   "cannot make a log in the current folder: %s; run it in "
                   "one that you can write to",
                   strerror(errno));
    }
    fprintf(stderr, "The command's output goes to %s\n", xi_run_turns.log_name);

    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&xi_run_turns.awaited);
    sigaddset(&xi_run_turns.awaited, SIGCHLD);
    sigaddset(&xi_run_turns.awaited, SIGINT);
    sigaddset(&xi_run_turns.awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &xi_run_turns.awaited, &xi_run_turns.former_mask);
}

/* Every run gets the same input: a file from its start, or else none. */
static void xi_run_enter_child(xi_run_mode_t mode)
{
    if ((xi_run_turns.input_start < 0) ||
        (lseek(STDIN_FILENO, xi_run_turns.input_start, SEEK_SET) < 0)) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    }
    dup2(xi_run_turns.log_fd, STDOUT_FILENO);
    dup2(xi_run_turns.log_fd, STDERR_FILENO);
    sigprocmask(SIG_SETMASK, &xi_run_turns.former_mask, NULL);
    if (mode >= XI_RUN_ON) {
        xi_run_set("UCX_XRCINLINE_REPORT", "y");
    }
}

/* Returns its status as a shell would. A terminal's interrupt has reached the
 * command too, and a second would make mpirun skip its clean-up. */
static int xi_run_await(pid_t child)
{
    siginfo_t info;
    int       status, has_ended = 0;

    /* The end of the command may be seen before the interrupt that caused it.
     */
    while (!has_ended) {
        has_ended = (waitpid(child, &status, WNOHANG) != 0);
        if ((sigtimedwait(&xi_run_turns.awaited, &info,
                          has_ended ? &(struct timespec){ 0 } : NULL) > 0) &&
            (info.si_signo != SIGCHLD)) {
            xi_run_turns.interrupt = info.si_signo;
            if (!has_ended && (info.si_code != SI_KERNEL)) {
                kill(child, SIGTERM);
            }
        }
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : (128 + WTERMSIG(status));
}

/* A report line may follow the job's own text, and that may hold any byte. */
static void xi_run_read_reports(off_t start)
{
    static const char mark[] = UCT_XRCINLINE_REPORT_START;
    xi_run_times_t   *times  = &xi_run_turns.times;
    FILE             *log    = fopen(xi_run_turns.log_name, "re");
    char             *line   = NULL, *report;
    size_t            size   = 0;
    ssize_t           length;

    if (log == NULL) {
        return;
    }

    times->num_reports = times->num_senders = 0;
    fseeko(log, start, SEEK_SET);
    while ((length = getline(&line, &size, log)) > 0) {
        report = memmem(line, length, mark, strlen(mark));
        times->num_reports += (report != NULL);
        times->num_senders += (report != NULL) &&
                              (fnmatch("* @(inline|bounce|zcopy|mapped)=[1-9]*",
                                       report, FNM_EXTMATCH) == 0);
    }
    free(line);
    fclose(log);
}

static void xi_run_show_last_lines(off_t start)
{
    off_t    end = lseek(xi_run_turns.log_fd, 0, SEEK_END);
    char     text[XI_RUN_LAST_BYTES];
    ssize_t  length, first;
    unsigned lines = 0;

    length = pread(xi_run_turns.log_fd, text, sizeof(text),
                   (end - start > XI_RUN_LAST_BYTES) ?
                           (end - XI_RUN_LAST_BYTES) :
                           start);
    length -= (length > 0) && (text[length - 1] == '\n');
    for (first = length; first > 0; --first) {
        if ((text[first - 1] == '\n') && (++lines == XI_RUN_LAST_LINES)) {
            break;
        }
    }
    if (length > 0) {
        fputs("Its last lines:\n", stderr);
        fwrite(text + first, 1, length - first, stderr);
        fputc('\n', stderr);
    }
}

static __attribute__((noreturn)) void xi_run_conclude(void)
{
    if (xi_run_turns.times.num_rounds > 0) {
        xi_run_print_verdict(&xi_run_turns.times);
    } else {
        puts("No round is complete.");
    }
    xi_run_finish_output((xi_run_turns.interrupt != 0) ?
                                 (128 + xi_run_turns.interrupt) :
                                 EXIT_SUCCESS);
}

/* Returns 1 in the child, and 0 once that has run well. */
static int xi_run_take_turn(xi_run_mode_t mode, unsigned rounds)
{
    unsigned round   = xi_run_turns.times.num_rounds;
    double  *seconds = &xi_run_turns.times.seconds[mode][round];
    off_t    start;
    pid_t    child;
    int      status;

    fprintf(stderr, "round %u of %u, %s: ", round + 1, rounds,
            xi_run_mode_names[mode]);
    dprintf(xi_run_turns.log_fd, "== round %u, %s\n", round + 1,
            xi_run_mode_names[mode]);
    start    = lseek(xi_run_turns.log_fd, 0, SEEK_END);
    *seconds = xi_run_now();
    child    = fork();
    if (child < 0) {
        xi_run_die(XI_RUN_FAILED, "cannot start the command: %s",
                   strerror(errno));
    }
    if (child == 0) {
        xi_run_enter_child(mode);
        return 1;
    }

    status   = xi_run_await(child);
    *seconds = xi_run_now() - *seconds;
    if (xi_run_turns.interrupt != 0) {
        fputs("interrupted\n", stderr);
        xi_run_conclude();
    }
    if (status != 0) {
        fprintf(stderr, "failed, with status %d\n", status);
        xi_run_show_last_lines(start);
        xi_run_die(status,
                   "the comparison has stopped, since the command "
                   "failed as '%s': see %s",
                   xi_run_mode_names[mode], xi_run_turns.log_name);
    }

    fprintf(stderr, "%.3f s\n", *seconds);
    if (mode == XI_RUN_ON) {
        xi_run_read_reports(start);
    }
    return 0;
}

/* The modes take turns to go first. */
xi_run_mode_t xi_run_compare(unsigned rounds, int has_shared_heap)
{
    xi_run_times_t *times = &xi_run_turns.times;
    xi_run_mode_t   mode;
    unsigned        turn;

    times->num_modes = has_shared_heap ? XI_RUN_NUM_MODES : XI_RUN_SHARED_HEAP;
    xi_run_prepare_turns();
    for (; times->num_rounds < rounds; ++times->num_rounds) {
        for (turn = 0; turn < times->num_modes; ++turn) {
            mode = (times->num_rounds + turn) % times->num_modes;
            if (xi_run_take_turn(mode, rounds)) {
                return mode;
            }
        }
    }
    xi_run_conclude();
}
