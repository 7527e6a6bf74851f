/* SPDX-License-Identifier: BSD-3-Clause */

/* Protection domains, memory regions and XRC domains. */

#include "verbs.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SH_ACCESS_REMOTE_CHANGE \
    (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define SH_ACCESS_SUPPORTED \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
     SH_ACCESS_REMOTE_CHANGE | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)

typedef struct {
    struct ibv_mr ibv;
    sh_object_t   object;
    size_t        charged; /* bytes of whole pages */
} sh_mr_t;

/* As in the kernel, each region counts in full, even if it overlaps another. */
static atomic_size_t sh_charged_bytes;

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

static int sh_may_lock_any_amount(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct   data[_LINUX_CAPABILITY_U32S_3];

    return (syscall(SYS_capget, &header, data) == 0) &&
           (data[0].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

/* Fail where pinning the pages would. On success, mr->charged is charged. */
static int sh_mr_pin(sh_mr_t *mr, unsigned access)
{
    size_t page  = sysconf(_SC_PAGESIZE);
    size_t skip  = (uintptr_t)mr->ibv.addr % page;
    char  *start = (skip > 0) ? ((char *)mr->ibv.addr - skip) : mr->ibv.addr;
    struct rlimit limit;
    int           error = 0;

    if (mr->ibv.length > (UINTPTR_MAX - page) - (uintptr_t)mr->ibv.addr) {
        return EINVAL;
    }

    mr->charged = xi_align_up(skip + mr->ibv.length, page);
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if ((atomic_fetch_add(&sh_charged_bytes, mr->charged) + mr->charged >
         limit.rlim_cur) &&
        !sh_may_lock_any_amount()) {
        error = ENOMEM;
    } else if (madvise(NULL, 0, MADV_POPULATE_READ) != 0) {
        /* Before Linux 5.14, we can only tell whether it is mapped. */
        error = msync(start, mr->charged, MS_ASYNC) ? EFAULT : 0;
    } else if (madvise(start, mr->charged,
                       (access & IBV_ACCESS_LOCAL_WRITE) ?
                               MADV_POPULATE_WRITE :
                               MADV_POPULATE_READ)) {
        error = EFAULT;
    }

    if (error != 0) {
        sh_charged_bytes -= mr->charged;
    }
    return error;
}

static int sh_mr_register(sh_mr_t *mr, uint64_t iova, unsigned access)
{
    sh_msg_t msg = { .op = SH_OP_CREATE_MR,
                     .mr = { SH_HANDLE(sh_pd_t, mr->ibv.pd), access,
                             (uintptr_t)mr->ibv.addr, mr->ibv.length, iova } };
    int      error;

    if (access & ~SH_ACCESS_SUPPORTED) {
        return EOPNOTSUPP;
    }
    if ((mr->ibv.length == 0) || ((access & SH_ACCESS_REMOTE_CHANGE) &&
                                  !(access & IBV_ACCESS_LOCAL_WRITE))) {
        return EINVAL;
    }

    error = sh_mr_pin(mr, access);
    if (error != 0) {
        return error;
    }

    error = sh_object_create(&mr->object, sh_context(mr->ibv.context),
                             "memory region", &msg, -1, NULL);
    if (error != 0) {
        sh_charged_bytes -= mr->charged;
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

int ibv_dereg_mr(struct ibv_mr *mr)
{
    size_t charged = ((sh_mr_t *)mr)->charged;
    int    error = sh_object_free("ibv_dereg_mr", &((sh_mr_t *)mr)->object, mr);

    if (error == 0) {
        sh_charged_bytes -= charged;
    }
    return error;
}

static int sh_xrcd_open(sh_xrcd_t *xrcd, const struct ibv_xrcd_init_attr *attr)
{
    sh_msg_t msg = { .op = SH_OP_OPEN_XRCD, .oflags = attr->oflags };
    int      fd  = -1;
    char     path[32];
    int      error;

    if ((attr->comp_mask !=
         (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)) ||
        ((attr->fd == -1) && !(attr->oflags & O_CREAT))) {
        return EINVAL;
    }

    /* The fabric holds the inode, but must not hold the caller's file locks. */
    if (attr->fd != -1) {
        snprintf(path, sizeof(path), "/proc/self/fd/%d", attr->fd);
        fd = open(path, O_PATH | O_CLOEXEC);
        if (fd < 0) {
            return (errno == ENOENT) ? EBADF : errno;
        }
    }

    error = sh_object_create(&xrcd->object, sh_context(xrcd->ibv.context),
                             "XRC domain", &msg, fd, NULL);
    if (fd >= 0) {
        close(fd);
    }
    return error;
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
