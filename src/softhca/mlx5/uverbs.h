/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The kernel's uverbs interface and its mlx5 driver, for the real libibverbs
 * and libmlx5. A command is a write() to the device, in the structures of
 * <rdma/ib_user_verbs.h> and <rdma/mlx5-abi.h>, and becomes a call to the
 * fabric. Unless they say otherwise, functions return 0 or an errno.
 */

#ifndef SH_UVERBS_H_
#define SH_UVERBS_H_

#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <softhca/lib/attr.h>
#include <sys/types.h>

/* A ConnectX-5 */
#define SH_MLX5_VENDOR 0x02c9
#define SH_MLX5_PART   0x1017

typedef enum {
    SH_FILE_DEVICE,
    SH_FILE_ASYNC_EVENTS,
    SH_FILE_COMPLETION_EVENTS
} sh_file_kind_t;

typedef struct sh_file sh_file_t;

/* An open file of the kernel's */
struct sh_file {
    sh_file_kind_t kind;
    int            fd;
    ino_t          inode;  /* by which we know that fd is still this file */
    sh_context_t *context; /* NULL until a device has one, and once it closes */
    LIST_ENTRY(sh_file)
    link; /* in its device's event_files, while it has a context */
    sh_object_t channel; /* of completion events */
    /* Of a device */
    LIST_HEAD(, sh_file) event_files;
    void *objects; /* a search tree, by handle */
    int   told_fatal;
};

typedef enum {
    SH_UOBJECT_PD,
    SH_UOBJECT_MR,
    SH_UOBJECT_XRCD,
    SH_UOBJECT_CQ,
    SH_UOBJECT_SRQ,
    SH_UOBJECT_QP
} sh_uobject_kind_t;

/* What user space has a handle to */
typedef struct {
    sh_object_t       object;
    sh_uobject_kind_t kind;
    uint64_t          user_handle; /* stands for it in its events */
    uint32_t          completion_events, async_events; /* read so far */
    size_t            pinned;
    uint32_t          max_wr, max_sge; /* of its receive queue */
    uint8_t           signals_all, is_creator;
} sh_uobject_t;

/* One command. Each part has zeroes beyond what the caller has given. */
typedef struct {
    sh_file_t  *device;
    const void *request, *driver_request;
    void       *response, *driver_response;
} sh_command_t;

/* Runs with the context locked. */
typedef int sh_command_handler_t(const sh_command_t *command);

/* file.c */

/* The file that a descriptor is, or NULL. It costs little for any other. */
sh_file_t *sh_file_find(int fd);

/* Takes the descriptor, and closes it on failure. "device" may be NULL. */
int sh_file_create(sh_file_kind_t kind, int fd, sh_file_t *device,
                   sh_file_t **file_p);

/* Note the inode that its descriptor has now. */
void sh_file_identify(sh_file_t *file);

/* Does all that closing it does, but for closing the descriptor. */
void sh_file_release(sh_file_t *file);

/* One event, as read() gives it */
ssize_t sh_file_read(sh_file_t *file, void *buffer, size_t size);

/* command.c: as write() takes it */
ssize_t sh_command_run(sh_file_t *device, const void *buffer, size_t size);

/* Say that something is not emulated, and return the kernel's error for it. */
__attribute__((format(printf, 1, 2))) int
sh_command_unsupported(const char *format, ...);

/* object.c */

/* NULL if there is no memory */
sh_uobject_t *sh_uobject_new(sh_uobject_kind_t kind, uint64_t user_handle);

/* Enter an object that the fabric has made, or free it after this error. */
int sh_uobject_commit(sh_file_t *device, sh_uobject_t *uobject, int error);

/* Unless there is an error already, have the fabric make it. Then commit it. */
int sh_uobject_create(sh_file_t *device, sh_uobject_t *uobject, sh_msg_t *msg,
                      int error);

sh_uobject_t *sh_uobject_find(const sh_file_t *device, sh_uobject_kind_t kind,
                              uint32_t handle);

/* "last", unless it is NULL, gets its final counts of events. */
int sh_uobject_destroy(sh_file_t *device, sh_uobject_kind_t kind,
                       uint32_t handle, sh_uobject_t *last);

/* Pin a queue and its doorbell record. */
int sh_uobject_pin(sh_uobject_t *uobject, uint64_t buffer, size_t size,
                   uint64_t record);

/* The fabric has let go of them all. */
void sh_uobjects_free(sh_file_t *device);

/* counts.c: for XRCINLINE_SOFTHCA_COUNTS */
void sh_counts_add_qps(int change);

/* One with this code has succeeded. */
void sh_counts_add_command(uint32_t code);

/* device.c */
sh_command_handler_t sh_cmd_get_context, sh_cmd_query_device,
        sh_cmd_query_device_ex, sh_cmd_query_port, sh_cmd_create_ah,
        sh_cmd_destroy_ah;

/* memory.c */
sh_command_handler_t sh_cmd_alloc_pd, sh_cmd_dealloc_pd, sh_cmd_reg_mr,
        sh_cmd_dereg_mr, sh_cmd_open_xrcd, sh_cmd_close_xrcd;

/* cq.c */
sh_command_handler_t sh_cmd_create_comp_channel, sh_cmd_create_cq,
        sh_cmd_create_cq_ex, sh_cmd_destroy_cq;

/* srq.c */
sh_command_handler_t sh_cmd_create_srq, sh_cmd_create_xsrq, sh_cmd_modify_srq,
        sh_cmd_query_srq, sh_cmd_destroy_srq;

/* qp.c */
sh_command_handler_t sh_cmd_create_qp, sh_cmd_open_qp, sh_cmd_modify_qp,
        sh_cmd_query_qp, sh_cmd_destroy_qp;

/* sysfs.c. Returns false unless the path is that of one of the device's
 * attributes, and else gives a descriptor, or -1 with errno set. */
int sh_sysfs_open(const char *path, int *fd_p);

#endif
