/* SPDX-License-Identifier: BSD-3-Clause */

/* xrcinline-run: run a command with the xrcinline transport loaded. */

#include "xrcinline_config.h"

#include "run_env.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XI_RUN_TRY_HELP "; try 'xrcinline-run --help'"

static const char xi_run_help[] =
        "Usage: xrcinline-run [OPTION...] COMMAND [ARGUMENT...]\n"
        "Run COMMAND with the xrcinline transport loaded into UCX.\n"
        "\n"
        "UCX_TLS defaults to xrcinline,self and Open MPI is made to choose "
        "UCX.\n"
        "Variables that you have set are kept.\n"
        "\n"
        "      --print-env  print the variables instead of running a command\n"
        "  -h, --help       print this help\n"
        "  -V, --version    print the version\n"
        "\n"
        "Examples:\n"
        "  xrcinline-run mpirun -n 4 ./app\n"
        "  mpirun -n 4 xrcinline-run ./app\n"
        "  UCX_XRCINLINE_REPORT=y xrcinline-run ucx_perftest -l -t tag_lat\n"
        "\n"
        "The exit status is COMMAND's, or 125 if xrcinline-run fails, 126 if\n"
        "COMMAND cannot be run, and 127 if it is not found.\n";

static __attribute__((noreturn)) void xi_run_finish_output(void)
{
    if (fflush(stdout) != 0) {
        xi_run_die(XI_RUN_FAILED, "cannot write: %s", strerror(errno));
    }
    exit(EXIT_SUCCESS);
}

/* Open MPI knows these settings by two names. */
static void xi_run_default_to_any(const char *name, const char *synonym)
{
    xi_run_default((getenv(synonym) != NULL) ? synonym : name, "any");
}

static void xi_run_choose_xrcinline(void)
{
    xi_run_preload("ucx/libuct_xrcinline.so.0");
    xi_run_default("UCX_TLS", "xrcinline,self");

    /* Preloading brings libucs into every process, shells too, and by default
     * it takes over SIGHUP. */
    xi_run_default("UCX_DEBUG_SIGNO", "0");

    /* Open MPI passes over UCX without a word unless it knows the transport
     * and the device, and Debian's configuration turns UCX off altogether. The
     * sm component is the only one with shared windows. */
    xi_run_default("OMPI_MCA_pml", "ucx");
    xi_run_default("OMPI_MCA_osc", "ucx,sm");
    xi_run_default_to_any("OMPI_MCA_pml_ucx_tls",
                          "OMPI_MCA_opal_common_ucx_tls");
    xi_run_default_to_any("OMPI_MCA_pml_ucx_devices",
                          "OMPI_MCA_opal_common_ucx_devices");
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        { "print-env", no_argument, NULL, 'p' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { NULL, 0, NULL, 0 }
    };
    int print_env = 0;
    int option, word;

    opterr = 0;
    for (word = optind;
         (option = getopt_long(argc, argv, "+hV", options, NULL)) != -1;
         word = optind) {
        switch (option) {
        case 'p':
            print_env = 1;
            break;
        case 'h':
            fputs(xi_run_help, stdout);
            xi_run_finish_output();
        case 'V':
            puts("xrcinline-run " XRCINLINE_VERSION
                 " (built for UCX " XRCINLINE_UCX_VERSION ")");
            xi_run_finish_output();
        default:
            xi_run_die(XI_RUN_FAILED, "bad option '%s'" XI_RUN_TRY_HELP,
                       argv[word]);
        }
    }

    if (!print_env && (optind == argc)) {
        xi_run_die(XI_RUN_FAILED, "no command given" XI_RUN_TRY_HELP);
    }

    xi_run_choose_xrcinline();
    if (print_env) {
        xi_run_print_env();
        xi_run_finish_output();
    }

    execvp(argv[optind], argv + optind);
    xi_run_die((errno == ENOENT) ? XI_RUN_NOT_FOUND : XI_RUN_CANNOT_RUN,
               "cannot run '%s': %s", argv[optind], strerror(errno));
}
