/* SPDX-License-Identifier: BSD-3-Clause */

#include "job.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define XI_JOB_MAX_RANK_DIGITS 9

static const char *xi_job_get(const char *variable)
{
    const char *value = getenv(variable);

    return (value != NULL) ? value : "";
}

/* mpirun may run inside a Slurm step of another size. */
static int xi_job_is_from_mpirun(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") != NULL;
}

int xi_job_is_rank(void)
{
    return (getenv("PMIX_RANK") != NULL) ||
           (getenv("SLURM_STEP_NUM_NODES") != NULL);
}

/* Slurm's comes last, since mpirun may run inside one of its steps. */
const char *xi_job_rank(void)
{
    static const char *const names[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                                         "PMI_RANK", "SLURM_PROCID" };
    const char              *rank;
    size_t                   i, digits;

    for (i = 0; i < sizeof(names) / sizeof(*names); ++i) {
        rank   = xi_job_get(names[i]);
        digits = strspn(rank, "0123456789");
        if ((digits > 0) && (digits <= XI_JOB_MAX_RANK_DIGITS) &&
            (rank[digits] == '\0')) {
            return rank;
        }
    }
    return NULL;
}

/* The speaker keeps a socket with the group's name for as long as it lives. */
int xi_job_take_the_word(void)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    const char        *rank = xi_job_rank();
    int                sock, is_first;

    if ((rank != NULL) && (strtol(rank, NULL, 10) > 0)) {
        return 0;
    }

    snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
             "xrcinline.speaker.%d.%d", (int)geteuid(), getpgrp());
    sock     = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    is_first = (sock < 0) ||
               (bind(sock, (struct sockaddr *)&name, sizeof(name)) == 0);

    /* The copy is above the standard streams, which may be closed. */
    if (is_first) {
        fcntl(sock, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    }
    close(sock);
    return is_first;
}

int xi_job_spans_nodes(void)
{
    return xi_job_is_from_mpirun() ?
                   (strcmp(xi_job_get("OMPI_COMM_WORLD_SIZE"),
                           xi_job_get("OMPI_COMM_WORLD_LOCAL_SIZE")) != 0) :
                   (strtol(xi_job_get("SLURM_STEP_NUM_NODES"), NULL, 10) > 1);
}

static int xi_job_parent_has(const char *variable)
{
    size_t length = strlen(variable), size = 0;
    char   path[32], *entry                = NULL;
    int    has = 0;
    FILE  *stream;

    snprintf(path, sizeof(path), "/proc/%d/environ", getppid());
    stream = fopen(path, "re");
    if (stream == NULL) {
        return 0;
    }

    while (!has && (getdelim(&entry, &size, '\0', stream) > 0)) {
        has = (strncmp(entry, variable, length) == 0) &&
              (entry[length] == '=') &&
              (strcmp(entry + length + 1, xi_job_get(variable)) == 0);
    }
    free(entry);
    fclose(stream);
    return has;
}

/* srun gives every node its variables, and mpirun only its own. A script before
 * us may have set one for this rank alone, but none comes before an agent. */
int xi_job_shares(const char *variable)
{
    if (!xi_job_is_from_mpirun()) {
        return (variable != NULL) || !xi_job_spans_nodes();
    }

    return !xi_job_spans_nodes() &&
           (strcmp(xi_job_get("OMPI_NUM_APP_CTX"), "1") == 0) &&
           ((variable == NULL) || xi_job_parent_has(variable) ||
            strstr(xi_job_get("OMPI_MCA_orte_fork_agent"), "xrcinline-run"));
}
