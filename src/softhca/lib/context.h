/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Device contexts, and this process's side of the objects in the fabric.
 * Unless they say otherwise, functions return 0 or an errno.
 */

#ifndef SH_CONTEXT_H_
#define SH_CONTEXT_H_

#include "fault.h"
#include "link.h"
#include "settings.h"

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>

#define SH_UNUSED __attribute__((unused))

typedef struct sh_context sh_context_t;

typedef struct sh_object {
    sh_context_t          *context;
    TAILQ_ENTRY(sh_object) link;
    const char *kind; /* for the list of leaks; NULL keeps it off that */
    uint32_t    handle;
    unsigned    events_out; /* taken, and not yet acknowledged */
} sh_object_t;

/* The handle of an object, or 0 for NULL */
#define SH_HANDLE(type, pointer) \
    (((pointer) != NULL) ? ((const type *)(pointer))->object.handle : 0)

struct sh_context {
    pthread_mutex_t lock; /* recursive; for calls, the lists and events_out */
    pthread_cond_t  acknowledged;
    int             socket;
    xi_segment_t    polls;
    TAILQ_HEAD(sh_objects, sh_object) objects;
    LIST_HEAD(, sh_cq) cqs;
    sh_object_t             async; /* its kind stands for the context's */
    TAILQ_ENTRY(sh_context) link;
    pid_t                   opener;
    int                     told_fatal;
    struct ibv_context *of_cm; /* what rdma_cm knows it as, if it is its own */
    /* Last: verbs.h finds the operations in front of the ibv_context. Under
     * libmlx5, only its async_fd is used. */
    struct verbs_context verbs;
};

/* Our own provider and libmlx5's kernel each define these two, for rdma_cm. The
 * second returns NULL, with errno set, on failure. */
sh_context_t       *sh_context(struct ibv_context *context);
struct ibv_context *sh_device_open(void);

static inline const sh_profile_t *sh_profile(void)
{
    return &sh_settings()->profile;
}

static inline enum ibv_mtu sh_port_mtu(void)
{
    return (sh_profile()->flags & SH_INLINE_FITS_MTU) ? IBV_MTU_1024 :
                                                        IBV_MTU_4096;
}

/* The three ways in which rdma-core's calls report an error, or 0 */
static inline int sh_return_errno(int error)
{
    return (error != 0) ? (errno = error) : 0;
}

static inline int sh_return_minus_one(int error)
{
    return (sh_return_errno(error) != 0) ? -1 : 0;
}

static inline struct ibv_qp_init_attr_ex
sh_qp_init_attr_ex(const struct ibv_qp_init_attr *attr, struct ibv_pd *pd)
{
    return (struct ibv_qp_init_attr_ex){ .qp_context = attr->qp_context,
                                         .send_cq    = attr->send_cq,
                                         .recv_cq    = attr->recv_cq,
                                         .srq        = attr->srq,
                                         .cap        = attr->cap,
                                         .qp_type    = attr->qp_type,
                                         .sq_sig_all = attr->sq_sig_all,
                                         .comp_mask  = IBV_QP_INIT_ATTR_PD,
                                         .pd         = pd };
}

/* Frees the object if there is an error. */
void *sh_return_pointer(void *object, int error);

/* NULL, with errno set, on failure. The caller fills in the operations. */
sh_context_t *sh_context_open(void);

void sh_context_close(sh_context_t *context);

/* Keep the object that was created last off the list of leaks. */
void sh_context_excuse_newest(sh_context_t *context);

/* From now on, the fabric may read the buffers of earlier posts. */
static inline void sh_context_count_poll(const sh_context_t *context)
{
    sh_word_add(context->polls.base, 1);
}

/* Make a call about an object. */
int sh_object_call(const sh_object_t *object, sh_msg_t *msg);

/* Make a call that creates one. fd and reply_fd_p are as for sh_link_call(). */
int sh_object_create(sh_object_t *object, sh_context_t *context,
                     const char *kind, sh_msg_t *msg, int fd, int *reply_fd_p);

/* Likewise, and map the segment that comes with it. */
int sh_object_create_mapped(sh_object_t *object, sh_context_t *context,
                            const char *kind, sh_msg_t *msg,
                            xi_segment_t *segment);

/* Take up an object that the fabric made by itself. */
void sh_object_adopt(sh_object_t *object, sh_context_t *context,
                     const char *kind, uint32_t handle);

/* As in rdma-core, this waits until its events are acknowledged. */
int sh_object_destroy(sh_object_t *object);

/* The whole of a control call that destroys an object. It also sets errno. */
int sh_object_free(const char *call, sh_object_t *object, void *memory);

void sh_object_wait_for_acks(sh_object_t *object);

/*
 * Take the next event from a channel, waiting unless fd is non-blocking. On
 * success the context is locked, and *about_p has one more event out.
 */
int sh_channel_take(const sh_object_t *channel, int fd, sh_msg_t *msg,
                    sh_object_t **about_p);

void sh_object_acknowledge(sh_object_t *object, unsigned count);

#endif
