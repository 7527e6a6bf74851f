/* SPDX-License-Identifier: BSD-3-Clause */

/* xrcinline-info */

#include "xrcinline_config.h"

#include "info.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define XI_INFO_USAGE_ERROR 2
#define XI_INFO_MAX_NODES   1000000
#define XI_INFO_MAX_RANKS   4096

static const char xi_info_help[] =
        "Usage: xrcinline-info [OPTION...]\n"
        "Try what a job would do, say which transports would carry it, and "
        "show\n"
        "xrcinline's devices and what the job needs of them.\n"
        "\n"
        "  -N, --nodes=N    nodes in the job (default: 16)\n"
        "  -P, --ranks=P    ranks on each node (default: 32)\n"
        "      --json       print JSON\n"
        "  -h, --help       print this help\n"
        "  -V, --version    print the version\n"
        "\n"
        "Run it as the job would be run, such as 'xrcinline-run "
        "xrcinline-info'.\n"
        "The exit status is 1 if the job would fail or would not use "
        "xrcinline, and 2\n"
        "for a bad option.\n";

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

/* Returns whether to print JSON. */
static int xi_info_parse(int argc, char **argv, xi_info_t *info)
{
    static const struct option known[] = {
        { "nodes", required_argument, NULL, 'N' },
        { "ranks", required_argument, NULL, 'P' },
        { "json", no_argument, NULL, 'j' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { NULL, 0, NULL, 0 }
    };
    int option, is_json = 0;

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
            is_json = 1;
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
        fprintf(stderr, "xrcinline-info: unexpected argument '%s'\n",
                argv[optind]);
    }
    if ((option == '?') || (optind < argc)) {
        fputs("Try 'xrcinline-info --help'.\n", stderr);
        exit(XI_INFO_USAGE_ERROR);
    }
    return is_json;
}

int main(int argc, char **argv)
{
    xi_info_t *info = mmap(NULL, sizeof(*info), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int        is_json, has_error = 0;
    unsigned   i;

    if (info == MAP_FAILED) {
        fputs("xrcinline-info: out of memory\n", stderr);
        return EXIT_FAILURE;
    }

    info->nodes = 16;
    info->ranks = 32;
    is_json     = xi_info_parse(argc, argv, info);

    /* These fork, and so come before UCX has a thread. */
    xi_info_check_ucx(info);
    xi_info_check_copies(info);
    xi_info_check_job(info);
    xi_info_check_open_mpi(info);
    xi_info_find_devices(info);
    xi_info_check_memlock(info);

    (is_json ? xi_info_print_json : xi_info_print_text)(info);
    if (fflush(stdout) != 0) {
        fprintf(stderr, "xrcinline-info: cannot write: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }

    for (i = 0; i < info->num_checks; ++i) {
        has_error |= (info->checks[i].status == XI_INFO_ERROR);
    }
    return has_error ? EXIT_FAILURE : EXIT_SUCCESS;
}
