/* SPDX-License-Identifier: BSD-3-Clause */

/* Protection domains, memory regions and XRC domains. */

#include "kernel.h"
#include "pin.h"
#include "verbs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    struct ibv_mr ibv;
    sh_object_t   object;
    size_t        charged; /* bytes of whole pages */
} sh_mr_t;

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    sh_pd_t *pd  = sh_fault("ibv_alloc_pd") ? NULL : calloc(1, sizeof(*pd));
    sh_msg_t msg = { .op = SH_OP_CREATE_PD };
    int      error;

    if (pd == NULL) {
        return NULL;
    }

    error   = sh_object_create(&pd->object, sh_context(context),
                               "protection domain", &msg, -1, NULL);
    pd->ibv = (struct ibv_pd){ context, msg.handle };
    return sh_return_pointer(pd, error);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return sh_object_free("ibv_dealloc_pd", &((sh_pd_t *)pd)->object, pd);
}

static int sh_mr_register(sh_mr_t *mr, uint64_t iova, unsigned access)
{
    sh_msg_t msg = { .mr = { SH_HANDLE(sh_pd_t, mr->ibv.pd), access,
                             (uintptr_t)mr->ibv.addr, mr->ibv.length, iova } };
    int error    = sh_kernel_register(&mr->object, sh_context(mr->ibv.context),
                                      &msg, &mr->charged);

    if (error != 0) {
        return error;
    }

    mr->ibv.handle = msg.handle;
    mr->ibv.lkey   = sh_lkey(msg.number);
    mr->ibv.rkey   = sh_rkey(msg.number);
    return 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
                                uint64_t iova, unsigned access)
{
    sh_mr_t *mr = sh_fault("ibv_reg_mr") ? NULL : calloc(1, sizeof(*mr));

    if (mr == NULL) {
        return NULL;
    }

    mr->ibv = (struct ibv_mr){
        .context = pd->context, .pd = pd, .addr = addr, .length = length
    };
    return sh_return_pointer(mr, sh_mr_register(mr, iova, access));
}

/* The parentheses keep verbs.h's macros of the same names away. */
struct ibv_mr *(ibv_reg_mr_iova)(struct ibv_pd *pd, void *addr, size_t length,
                                 uint64_t iova, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length,
                            int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

/* Only newer headers have these three. A buffer's handle is its address. */
struct ibv_buf;

void *ibv_alloc_buf(struct ibv_pd *pd, size_t size, struct ibv_buf **buf)
{
    void *address = NULL;

    (void)pd;
    errno = posix_memalign(&address, sysconf(_SC_PAGESIZE), size);
    *buf  = address;
    return address;
}

void ibv_free_buf(struct ibv_buf *buf)
{
    free(buf);
}

struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf,
                              void *addr, size_t length, int access)
{
    (void)buf;
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    size_t charged = ((sh_mr_t *)mr)->charged;
    int    error = sh_object_free("ibv_dereg_mr", &((sh_mr_t *)mr)->object, mr);

    if (error == 0) {
        sh_unpin(charged);
    }
    return error;
}

static int sh_xrcd_open(sh_xrcd_t *xrcd, const struct ibv_xrcd_init_attr *attr)
{
    if ((attr->comp_mask !=
         (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)) ||
        ((attr->fd == -1) && !(attr->oflags & O_CREAT))) {
        return EINVAL;
    }
    return sh_kernel_open_xrcd(&xrcd->object, sh_context(xrcd->ibv.context),
                               attr->fd, attr->oflags);
}

struct ibv_xrcd *
sh_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
    sh_xrcd_t *xrcd =
            sh_fault("ibv_open_xrcd") ? NULL : calloc(1, sizeof(*xrcd));

    if (xrcd == NULL) {
        return NULL;
    }

    xrcd->ibv.context = context;
    return sh_return_pointer(xrcd, sh_xrcd_open(xrcd, attr));
}

int sh_close_xrcd(struct ibv_xrcd *xrcd)
{
    return sh_object_free("ibv_close_xrcd", &((sh_xrcd_t *)xrcd)->object, xrcd);
}
