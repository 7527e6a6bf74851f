/* SPDX-License-Identifier: BSD-3-Clause */

/* What xrcinline-info finds out, and then prints. */

#ifndef XI_INFO_H_
#define XI_INFO_H_

#include <stddef.h>

#define XI_INFO_MAX_DEVICES 64
#define XI_INFO_MAX_CHECKS  128
#define XI_INFO_MAX_TEXT    512

/* What a job needs of one device, in one mode */
typedef struct {
    size_t send_qps; /* these three for each rank */
    size_t requests; /* to rdma_cm */
    size_t bytes;
    size_t node_qps; /* send and receive, for each node */
    size_t node_bytes;
} xi_info_needs_t;

typedef struct {
    char   name[64];
    char   mode[16];
    char   reason[XI_INFO_MAX_TEXT];
    size_t inline_asked, inline_granted;
    size_t am_short, am_bcopy, am_zcopy, put_short, put_bcopy;
    size_t base_bytes, growth_bytes, qp_bytes, peer_bytes;
} xi_info_device_t;

typedef enum {
    XI_INFO_OK,
    XI_INFO_WARNING,
    XI_INFO_ERROR
} xi_info_status_t;

typedef struct {
    const char      *name;
    xi_info_status_t status;
    char             finding[XI_INFO_MAX_TEXT];
    const char      *remedy; /* or NULL */
} xi_info_check_t;

typedef struct {
    size_t nodes, ranks;  /* ranks on each node */
    int    needs_network; /* the user has named several nodes */
    int    uses_verbs;    /* a job would use our verbs devices */
    char   within_node[128], between_nodes[128]; /* transport/device, or "" */
    const char      *ucx_version; /* that this program has loaded */
    xi_info_device_t devices[XI_INFO_MAX_DEVICES];
    unsigned         num_devices;
    xi_info_check_t  checks[XI_INFO_MAX_CHECKS];
    unsigned         num_checks;
} xi_info_t;

/* info_log.c: note what UCX logs from now on, as no worse than this status.
 * XI_INFO_OK notes nothing. */
void xi_info_listen(xi_info_t *info, xi_info_status_t worst);

/* info_job.c: the info must be in shared memory. */
void xi_info_check_job(xi_info_t *info);

/* info_devices.c: needs the job's trial */
void            xi_info_find_devices(xi_info_t *info);
int             xi_info_is_verbs(const xi_info_device_t *device);
xi_info_needs_t xi_info_needs(const xi_info_t        *info,
                              const xi_info_device_t *device, int is_xrc);

/* info_checks.c */
__attribute__((format(printf, 5, 6))) void
     xi_info_note(xi_info_t *info, const char *name, xi_info_status_t status,
                  const char *remedy, const char *format, ...);
void xi_info_check_ucx(xi_info_t *info);
void xi_info_check_switch(xi_info_t *info);
void xi_info_check_copies(xi_info_t *info);
void xi_info_check_memlock(xi_info_t *info); /* needs the devices */

/* The word after each prefix in a command's output, or "" */
void xi_info_ask(const char *command, const char *const *prefixes,
                 char (*values)[64], size_t              count);

/* info_memcpy.c */
void xi_info_check_memcpy(xi_info_t *info);

/* info_mpi.c: needs the job's trial */
void xi_info_check_mpi(xi_info_t *info);

/* info_print.c */
void xi_info_print_text(const xi_info_t *info);
void xi_info_print_json(const xi_info_t *info);

#endif
