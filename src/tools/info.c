/* SPDX-License-Identifier: BSD-3-Clause */

/* xrcinline-info */

#include "xrcinline_config.h"

#include "info.h"
#include "summary.h"

#include <errno.h>
#include <getopt.h>
#include <launch/choice.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define XI_INFO_USAGE_ERROR 2
#define XI_INFO_MAX_NODES   1000000
#define XI_INFO_MAX_RANKS   4096

static const char xi_info_help[] =
        "Usage: xrcinline-info [OPTION...]\n"
        "   or: xrcinline-info --summary [--json] <JOB-OUTPUT\n"
        "Try what a job would do, say which transports would carry it, and "
        "show\n"
        "xrcinline's devices and what the job needs of them.\n"
        "\n"
        "  -N, --nodes=N    nodes in the job (default: 16)\n"
        "  -P, --ranks=P    ranks on each node (default: 32)\n"
        "      --summary    instead, sum up the report lines in a job's "
        "output, which\n"
        "                   UCX_XRCINLINE_REPORT=y makes it print\n"
        "      --json       print JSON\n"
        "  -h, --help       print this help\n"
        "  -V, --version    print the version\n"
        "\n"
        "Run it as the job would be run, such as 'xrcinline-run "
        "xrcinline-info'.\n"
        "The exit status is 1 if the job would fail or would not use "
        "xrcinline, or if\n"
        "there is no report line to sum up. It is 2 for a bad option.\n";

typedef struct {
    int is_json;
    int is_summary;
} xi_info_options_t;

static size_t
xi_info_parse_count(const char *option, const char *text, size_t max)
{
    char  *end;
    size_t count = strtoul(text, &end, 10);

    if ((text[0] < '0') || (text[0] > '9') || (*end != '\0') || (count < 1) ||
        (count > max)) {
        fprintf(stderr,
                "xrcinline-info: %s takes a number from 1 to %zu, not '%s'\n",
                option, max, text);
        exit(XI_INFO_USAGE_ERROR);
    }
    return count;
}

static xi_info_options_t xi_info_parse(int argc, char **argv, xi_info_t *info)
{
    static const struct option known[] = {
        { "nodes", required_argument, NULL, 'N' },
        { "ranks", required_argument, NULL, 'P' },
        { "summary", no_argument, NULL, 's' },
        { "json", no_argument, NULL, 'j' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { NULL, 0, NULL, 0 }
    };
    xi_info_options_t options = { 0 };
    int               option;

    while (((option = getopt_long(argc, argv, "N:P:hV", known, NULL)) != -1) &&
           (option != '?')) {
        if (option == 'N') {
            info->nodes =
                    xi_info_parse_count("--nodes", optarg, XI_INFO_MAX_NODES);
            info->needs_network = (info->nodes > 1);
        } else if (option == 'P') {
            info->ranks =
                    xi_info_parse_count("--ranks", optarg, XI_INFO_MAX_RANKS);
        } else if (option == 'j') {
            options.is_json = 1;
        } else if (option == 's') {
            options.is_summary = 1;
        } else {
            fputs((option == 'h') ? xi_info_help :
                                    "xrcinline-info " XRCINLINE_VERSION
                                    " (built for UCX " XRCINLINE_UCX_VERSION
                                    ")\n",
                  stdout);
            exit(EXIT_SUCCESS);
        }
    }

    if ((option == -1) && (optind < argc)) {
        fprintf(stderr, "xrcinline-info: unexpected argument '%s'%s\n",
                argv[optind],
                options.is_summary ?
                        ": give the job's output on standard input" :
                        "");
    }
    if ((option == '?') || (optind < argc)) {
        fputs("Try 'xrcinline-info --help'.\n", stderr);
        exit(XI_INFO_USAGE_ERROR);
    }
    return options;
}

/* These two return the exit status. */
static int xi_info_sum_up(int is_json)
{
    static xi_summary_t summary;

    if (isatty(STDIN_FILENO)) {
        fputs("xrcinline-info: reading a job's output from the terminal, until "
              "Ctrl-D\n",
              stderr);
    }
    if (xi_summary_read(&summary, stdin) != 0) {
        fprintf(stderr, "xrcinline-info: cannot read standard input: %s\n",
                strerror(errno));
        return EXIT_FAILURE;
    }

    if (summary.num_lines == 0) {
        fprintf(stderr,
                "xrcinline-info: the input has %s: run the job through "
                "xrcinline-run with UCX_XRCINLINE_REPORT=y, and give its "
                "standard error as plain text\n",
                (summary.num_unreadable > 0) ?
                        "only cut or damaged report lines" :
                        "no report line");
        return EXIT_FAILURE;
    }

    (is_json ? xi_summary_print_json : xi_summary_print_text)(&summary);
    return EXIT_SUCCESS;
}

static int xi_info_try_job(xi_info_t *info, int is_json)
{
    int      has_error = 0;
    unsigned i;

    /* The findings say that, and one trial leaves it out on purpose. */
    setenv(XI_CHOICE_TOLD, "y", 1);

    /* These fork, and so come before UCX has a thread. */
    xi_info_check_ucx(info);
    xi_info_check_switch(info);
    xi_info_check_copies(info);
    xi_info_check_memcpy(info);
    xi_info_check_job(info);
    xi_info_check_mpi(info);
    xi_info_find_devices(info);
    xi_info_check_memlock(info);

    (is_json ? xi_info_print_json : xi_info_print_text)(info);
    for (i = 0; i < info->num_checks; ++i) {
        has_error |= (info->checks[i].status == XI_INFO_ERROR);
    }
    return has_error ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    xi_info_t        *info = mmap(NULL, sizeof(*info), PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    xi_info_options_t options;
    int               status;

    if (info == MAP_FAILED) {
        fputs("xrcinline-info: out of memory\n", stderr);
        return EXIT_FAILURE;
    }

    info->nodes = 16;
    info->ranks = 32;
    options     = xi_info_parse(argc, argv, info);
    status      = options.is_summary ? xi_info_sum_up(options.is_json) :
                                       xi_info_try_job(info, options.is_json);

    if (fflush(stdout) != 0) {
        fprintf(stderr, "xrcinline-info: cannot write: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
