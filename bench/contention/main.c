/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Prints what a message costs when many senders share one queue: a line for
 * each workload, length, number of senders and transport. docs/contention.md
 * explains the columns.
 */

#include "cores.h"
#include "workload.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define BOUNCED_LENGTH 4096

static void print_row(const workload_t *workload)
{
    workload_counts_t counts   = workload_run(workload);
    double            messages = workload->num_messages;
    double            senders  = workload->num_senders;

    printf("%-6s %5zu %7u %-9s %7.2f %6.1f %7.1f %8.2f %7.1f %9.2f %6.0f %5.2f "
           "%5.1f\n",
           workload->in_steps ? "step" : "stream", workload->length,
           workload->num_senders, workload->transport->name,
           (double)counts.cache.atomics / messages,
           (double)counts.cache.takes / messages,
           (double)counts.cache.fetches / messages,
           (double)counts.access_errors / messages,
           (double)counts.polls / messages, (double)counts.handovers / messages,
           (double)counts.ticks / messages,
           (double)counts.fewest_received * senders / messages,
           (double)counts.longest_wait / senders);
    fflush(stdout);
}

/* A stream needs several turns for each sender, and steps an even number. */
static unsigned count_messages(const workload_t *workload)
{
    unsigned streamed = (workload->length < BOUNCED_LENGTH) ? 131072 : 16384;
    unsigned total    = workload->in_steps ? 2048 : streamed;

    return total - (total % (2 * workload->num_senders));
}

static void print_rows(workload_t workload)
{
    workload.num_messages = count_messages(&workload);
    workload.transport    = &transport_xrcinline;
    print_row(&workload);

    workload.transport = &transport_posix;
    print_row(&workload);
}

static uint64_t parse(const char *text, uint64_t min, uint64_t max)
{
    char    *end;
    uint64_t value = strtoull(text, &end, 10);

    if ((end == text) || (*end != '\0') || (value < min) || (value > max)) {
        errx(EXIT_FAILURE, "'%s' is not a number from %ju to %ju", text,
             (uintmax_t)min, (uintmax_t)max);
    }
    return value;
}

int main(int argc, char **argv)
{
    const size_t lengths[] = { sizeof(stamp_t), BOUNCED_LENGTH };
    workload_t   workload  = { 0 };
    int          length, arg;

    if (argc < 3) {
        errx(EXIT_FAILURE, "usage: %s SEED SENDERS...", argv[0]);
    }
    workload.seed = parse(argv[1], 0, UINT32_MAX);
    for (arg = 2; arg < argc; ++arg) {
        parse(argv[arg], 1, CORES_MAX - 1);
    }

    puts("load   bytes senders queue     atomics  takes fetches refusals   "
         "polls "
         "handovers  ticks share  wait");
    for (workload.in_steps = 1; workload.in_steps >= 0; --workload.in_steps) {
        for (length = 0; length < 2; ++length) {
            workload.length = lengths[length];
            for (arg = 2; arg < argc; ++arg) {
                workload.num_senders = parse(argv[arg], 1, CORES_MAX - 1);
                print_rows(workload);
            }
        }
    }
    return EXIT_SUCCESS;
}
