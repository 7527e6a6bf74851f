/* SPDX-License-Identifier: BSD-3-Clause */

/* xrcinline-run: run a command with the xrcinline transport loaded. */

#include "xrcinline_config.h"

#include "installed.h"
#include "run_compare.h"
#include "run_env.h"
#include "run_exec.h"
#include "run_ompi.h"
#include "run_pml.h"

#include <getopt.h>
#include <launch/conf.h>
#include <libgen.h>
#include <softhca/profile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XI_RUN_TRY_HELP "; try 'xrcinline-run --help'"

static const char xi_run_help[] =
        "Usage: xrcinline-run [OPTION...] COMMAND [ARGUMENT...]\n"
        "Run COMMAND with the xrcinline transport loaded into UCX.\n"
        "\n"
        "It carries the traffic within each node, and UCX's own transports "
        "carry the\n"
        "rest. Variables that you have set are kept, unless an option sets "
        "them.\n"
        "\n"
        "      --compare[=ROUNDS]  time COMMAND in turns with xrcinline and "
        "without, and\n"
        "                          say whether it gains (default: 10 rounds)\n"
        "      --off               make the same launch over UCX's own "
        "transports, to\n"
        "                          compare with\n"
        "      --shared-heap       serve large malloc() blocks from memory "
        "that the\n"
        "                          node's other ranks can map, and copy them "
        "once\n"
        "      --verbs             also carry traffic between nodes, in place "
        "of UCX's\n"
        "                          rc, ud and dc\n"
        "      --soft-hca=PROFILE  also load the soft HCA, and use it in place "
        "of the\n"
        "                          memory device; 'list' names the profiles\n"
        "      --node=K            be its virtual node K (default: 0)\n"
        "      --print-env         print the variables instead of running a "
        "command\n"
        "  -h, --help              print this help\n"
        "  -V, --version           print the version\n"
        "\n"
        "Examples:\n"
        "  xrcinline-run mpirun -n 4 ./app\n"
        "  xrcinline-run mpirun -n 64 --hostfile hosts ./app\n"
        "  xrcinline-run --compare mpirun -n 4 ./app\n"
        "  srun -N 2 -n 64 xrcinline-run ./app\n"
        "  UCX_XRCINLINE_REPORT=y xrcinline-run ucx_perftest -l -t tag_lat\n"
        "  xrcinline-run --soft-hca=xrc --node=1 ibv_devinfo -v\n"
        "\n"
        "The exit status is COMMAND's, or 125 if xrcinline-run fails, 126 if\n"
        "COMMAND cannot be run, and 127 if it is not found.\n";

/* A UCX that is loaded with RTLD_DEEPBIND sees no preloaded library, and has to
 * find the plugin by itself. The variable would hide a file's folders. */
static void xi_run_add_to_plugin_path(void)
{
    char             *loader = xi_installed_library(XI_LOADER);
    xi_conf_setting_t others;

    if (xi_conf_find_ucx("UCX_PLUGIN_PATH", &others)) {
        xi_run_default("UCX_PLUGIN_PATH", others.value);
    }
    xi_run_prepend("UCX_PLUGIN_PATH", dirname(loader), ':');
    free(loader);
}

/* UCX_TLS stays as it is: the plugin adds itself to each UCP context. */
static void xi_run_load_xrcinline(void)
{
    xi_run_preload(XI_LOADER);
    if (XI_UCX_HAS_PLUGIN_PATH) {
        xi_run_add_to_plugin_path();
    }

    /* The sanitizer would refuse to start behind a preloaded library. */
    xi_run_prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
}

static const sh_profile_t *xi_run_parse_profile(const char *name)
{
    const sh_profile_t *profile = sh_profile_find(name);

    if (strcmp(name, "list") == 0) {
        sh_profile_list(stdout);
        xi_run_finish_output(EXIT_SUCCESS);
    }
    if (profile == NULL) {
        fprintf(stderr,
                "xrcinline-run: '%s' is not a soft HCA profile; these are:\n",
                name);
        sh_profile_list(stderr);
        exit(XI_RUN_FAILED);
    }
    return profile;
}

static const char *xi_run_parse_node(const char *text)
{
    unsigned long node;

    if (!sh_parse_number(text, SH_MAX_NODES - 1, &node)) {
        xi_run_die(XI_RUN_FAILED,
                   "--node takes a number from 0 to %d, not '%s'",
                   SH_MAX_NODES - 1, text);
    }
    return text;
}

static unsigned xi_run_parse_rounds(const char *text)
{
    unsigned long rounds = XI_RUN_DEFAULT_ROUNDS;

    if ((text != NULL) &&
        (!sh_parse_number(text, XI_RUN_MAX_ROUNDS, &rounds) || (rounds == 0))) {
        xi_run_die(XI_RUN_FAILED,
                   "--compare takes a number of rounds from 1 to %d, not '%s'",
                   XI_RUN_MAX_ROUNDS, text);
    }
    return rounds;
}

static void xi_run_choose_soft_hca(const sh_profile_t *profile)
{
    static const char *const libraries[] = { "xrcinline/libsofthca.so",
                                             "xrcinline/libsofthca-mlx5.so" };
    const char              *preloaded   = getenv("LD_PRELOAD");
    int                      is_mlx5 = (profile->flags & SH_USES_LIBMLX5) != 0;

    if (!XRCINLINE_HAS_SOFTHCA) {
        xi_run_die(
                XI_RUN_FAILED,
                "this build has no soft HCA; configure's last lines say why");
    }

    /* Each would hide half of the other. */
    if ((preloaded != NULL) &&
        (strstr(preloaded, libraries[!is_mlx5]) != NULL)) {
        xi_run_die(XI_RUN_FAILED,
                   "the soft HCA is already loaded with a profile that cannot "
                   "become '%s': give --soft-hca only once",
                   profile->name);
    }

    xi_run_preload(libraries[is_mlx5]);
    xi_run_set(SH_ENV_PROFILE, profile->name);
    xi_run_default(SH_ENV_NODE, "0");
    xi_run_set("UCX_NET_DEVICES", (profile->num_ports == 1) ?
                                          SH_DEVICE_NAME ":1" :
                                          SH_DEVICE_NAME ":1," SH_DEVICE_NAME
                                                         ":2");

    /* Or the virtual nodes would reach each other through shared memory */
    xi_run_default("UCX_SHM_DEVICES", "");
}

typedef struct {
    const sh_profile_t *profile;
    const char         *node;
    unsigned            rounds; /* of a comparison, or 0 */
    int                 off;
    int                 verbs;
    int                 shared_heap;
    int                 print_env;
} xi_run_options_t;

/* Leaves optind at the command. */
static void xi_run_parse(int argc, char **argv, xi_run_options_t *options)
{
    static const struct option known[] = {
        { "compare", optional_argument, NULL, 'c' },
        { "off", no_argument, NULL, 'o' },
        { "shared-heap", no_argument, NULL, 'H' },
        { "verbs", no_argument, NULL, 'v' },
        { "soft-hca", required_argument, NULL, 's' },
        { "node", required_argument, NULL, 'n' },
        { "print-env", no_argument, NULL, 'p' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        { NULL, 0, NULL, 0 }
    };
    int option, word;

    opterr = 0;
    for (word = optind;
         (option = getopt_long(argc, argv, "+:hV", known, NULL)) != -1;
         word = optind) {
        switch (option) {
        case 'c':
            options->rounds = xi_run_parse_rounds(optarg);
            break;
        case 'o':
            options->off = 1;
            break;
        case 'H':
            options->shared_heap = 1;
            break;
        case 'v':
            options->verbs = 1;
            break;
        case 's':
            options->profile = xi_run_parse_profile(optarg);
            options->verbs   = 1;
            break;
        case 'n':
            options->node = xi_run_parse_node(optarg);
            break;
        case 'p':
            options->print_env = 1;
            break;
        case 'h':
            fputs(xi_run_help, stdout);
            xi_run_finish_output(EXIT_SUCCESS);
        case 'V':
            puts("xrcinline-run " XRCINLINE_VERSION
                 " (built for UCX " XRCINLINE_UCX_VERSION ")");
            xi_run_finish_output(EXIT_SUCCESS);
        case ':':
            xi_run_die(XI_RUN_FAILED, "'%s' needs a value" XI_RUN_TRY_HELP,
                       argv[word]);
        default:
            xi_run_die(XI_RUN_FAILED, "bad option '%s'" XI_RUN_TRY_HELP,
                       argv[word]);
        }
    }
}

/* As under the module, in a conda environment, or with UCX_TLS=xrcinline */
static int xi_run_is_asked_for_already(void)
{
    static const char *const names[] = { "LD_PRELOAD", "UCX_PLUGIN_PATH",
                                         "UCX_TLS",
                                         "OMPI_MCA_orte_fork_agent" };
    const char              *value;
    size_t                   i;

    for (i = 0; i < sizeof(names) / sizeof(*names); ++i) {
        value = getenv(names[i]);
        if ((value != NULL) && (strstr(value, "xrcinline") != NULL)) {
            return 1;
        }
    }
    return 0;
}

/* Returns in a child for each run, with that run's options. */
static void xi_run_begin_comparison(xi_run_options_t *options, char **command)
{
    xi_run_mode_t mode;

    if (options->off || options->print_env) {
        xi_run_die(XI_RUN_FAILED,
                   "--compare makes its own runs: leave out --%s",
                   options->off ? "off" : "print-env");
    }

    mode         = xi_run_compare(options->rounds, options->shared_heap);
    options->off = (mode == XI_RUN_OFF);
    options->shared_heap = (mode == XI_RUN_SHARED_HEAP);
    if (mode == XI_RUN_PLAIN) {
        if (!xi_run_is_asked_for_already()) {
            xi_run_exec(command);
        }
        *options = (xi_run_options_t){ 0 };
        xi_run_set(XI_CONF_SWITCH, "n");
    }
}

int main(int argc, char **argv)
{
    xi_run_options_t  options = { 0 };
    xi_conf_setting_t off;

    xi_run_parse(argc, argv, &options);
    if (!options.print_env && (optind == argc)) {
        xi_run_die(XI_RUN_FAILED, "no command given" XI_RUN_TRY_HELP);
    }

    if (options.rounds > 0) {
        xi_run_begin_comparison(&options, argv + optind);
    }

    xi_run_ompi_take_settings();
    xi_run_load_xrcinline();

    /* The plugin stays loaded, to keep what is not about the transport the
     * same. */
    options.off = xi_run_ompi_pass_option("off", options.off);
    if (options.off) {
        xi_run_set(XI_CONF_SWITCH, "n");
    } else if (xi_run_ompi_pass_option("shared_heap", options.shared_heap) &&
               !xi_conf_is_off(&off)) {
        xi_run_preload(XI_HEAP_LIBRARY);
    }
    if (options.verbs) {
        xi_run_set("UCX_XRCINLINE_VERBS", "y");
    }
    if (options.profile != NULL) {
        xi_run_choose_soft_hca(options.profile);
    }

    /* An outer xrcinline-run may have chosen the profile. */
    if (options.node != NULL) {
        if (getenv(SH_ENV_PROFILE) == NULL) {
            xi_run_die(XI_RUN_FAILED, "--node needs --soft-hca=PROFILE");
        }
        xi_run_set(SH_ENV_NODE, options.node);
    }

    /* The memory device, if the user turns it on, keeps to a virtual node. */
    if (!options.off && ((options.profile != NULL) || (options.node != NULL))) {
        xi_run_set("UCX_XRCINLINE_SHM_GROUP", getenv(SH_ENV_NODE));
    }

    xi_run_choose_pml(argv[optind], options.verbs, options.off);
    xi_run_ompi_reach_ranks();
    if (options.print_env) {
        xi_run_print_env();
        xi_run_finish_output(EXIT_SUCCESS);
    }

    xi_run_exec(argv + optind);
}
