/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "domain.h"

#include <os/fdpass.h>
#include <ucs/algorithm/crc.h>
#include <ucs/async/async.h>
#include <ucs/sys/sys.h>
#include <ucs/time/time.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

/* A holder answers from its async thread, so only a stopped one takes long. */
#define UCT_XRCINLINE_VERBS_DOMAIN_WAIT_MSEC 2000

#define UCT_XRCINLINE_VERBS_DOMAIN_SOCKET_TYPE \
    (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)

typedef struct {
    struct sockaddr_un addr;
    socklen_t          length;
} uct_xrcinline_verbs_domain_name_t;

static const char *uct_xrcinline_verbs_domain_job(const char *setting)
{
    const char *choices[] = { setting, getenv("PMIX_NAMESPACE"),
                              getenv("SLURM_JOB_ID") };
    size_t      i;

    for (i = 0; i < ucs_static_array_size(choices); ++i) {
        if ((choices[i] != NULL) && (choices[i][0] != '\0')) {
            return choices[i];
        }
    }
    return NULL;
}

/* The checksum keeps apart names that are too long to fit. */
static uct_xrcinline_verbs_domain_name_t
uct_xrcinline_verbs_domain_name(const char *job)
{
    uct_xrcinline_verbs_domain_name_t name = { .addr.sun_family = AF_UNIX };
    char                             *text = name.addr.sun_path + 1;

    snprintf(text, sizeof(name.addr.sun_path) - 1,
             "xrcinline-xrcd-%u-%08x-%.64s", geteuid(),
             ucs_crc32(0, job, strlen(job)), job);
    name.length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text);
    return name;
}

static void
uct_xrcinline_verbs_domain_serve(int                   listener,
                                 ucs_event_set_types_t events UCS_V_UNUSED,
                                 void                 *arg UCS_V_UNUSED)
{
    int caller;

    while ((caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
        if (xi_fdpass_peer_is_us(caller)) {
            xi_fdpass_send(caller, NULL, 0, "", 1, listener);
        }
        close(caller);
    }
}

/* These three return the listening socket, or a negative errno. -EAGAIN means
 * that its holders have just come or gone. */
static int
uct_xrcinline_verbs_domain_fetch(int                                      sock,
                                 const uct_xrcinline_verbs_domain_name_t *name)
{
    struct pollfd    answer = { .fd = sock, .events = POLLIN };
    xi_fdpass_info_t info;
    char             byte;

    if (connect(sock, (const struct sockaddr *)&name->addr, name->length) !=
        0) {
        return (errno == ECONNREFUSED) ? -EAGAIN : -errno;
    }
    if (!xi_fdpass_peer_is_us(sock)) {
        return -EACCES;
    }

    poll(&answer, 1, UCT_XRCINLINE_VERBS_DOMAIN_WAIT_MSEC);
    xi_fdpass_recv(sock, &byte, sizeof(byte), &info);
    return (info.fd >= 0) ? info.fd : info.fd_lost ? -EMFILE : -EAGAIN;
}

static int uct_xrcinline_verbs_domain_create_or_fetch(
        const uct_xrcinline_verbs_domain_name_t *name)
{
    int sock = socket(AF_UNIX, UCT_XRCINLINE_VERBS_DOMAIN_SOCKET_TYPE, 0);
    int ret;

    if (sock < 0) {
        return -errno;
    }

    if ((bind(sock, (const struct sockaddr *)&name->addr, name->length) == 0) &&
        (listen(sock, SOMAXCONN) == 0)) {
        return sock;
    }

    ret = (errno == EADDRINUSE) ? uct_xrcinline_verbs_domain_fetch(sock, name) :
                                  -errno;
    close(sock);
    return ret;
}

static int uct_xrcinline_verbs_domain_join(const char *job)
{
    ucs_time_t deadline =
            ucs_get_time() +
            ucs_time_from_msec(UCT_XRCINLINE_VERBS_DOMAIN_WAIT_MSEC);
    uct_xrcinline_verbs_domain_name_t name =
            uct_xrcinline_verbs_domain_name(job);
    int sock;

    while ((sock = uct_xrcinline_verbs_domain_create_or_fetch(&name)) ==
           -EAGAIN) {
        if (ucs_get_time() >= deadline) {
            return -ETIMEDOUT;
        }
        usleep(100);
    }

    if ((sock >= 0) &&
        (ucs_async_set_event_handler(
                 UCS_ASYNC_MODE_THREAD_SPINLOCK, sock, UCS_EVENT_SET_EVREAD,
                 uct_xrcinline_verbs_domain_serve, NULL, NULL) != UCS_OK)) {
        close(sock);
        return -ENOMEM;
    }
    return sock;
}

/* A private domain works too, only with more QPs. */
static void
uct_xrcinline_verbs_domain_identify(uct_xrcinline_verbs_domain_t *domain,
                                    const char                   *job)
{
    int sock = (job != NULL) ? uct_xrcinline_verbs_domain_join(job) : -1;
    struct stat info;

    if ((job != NULL) && (sock < 0)) {
        ucs_diag("xrcinline: cannot share the XRC domain of job '%s': %s; this "
                 "process takes a private one",
                 job, strerror(-sock));
    }

    domain->is_served = (sock >= 0);
    domain->socket =
            domain->is_served ?
                    sock :
                    socket(AF_UNIX, UCT_XRCINLINE_VERBS_DOMAIN_SOCKET_TYPE, 0);
    domain->id = (domain->is_served && (fstat(sock, &info) == 0)) ?
                         info.st_ino :
                         ucs_generate_uuid((uintptr_t)domain);
    domain->id = ucs_max(domain->id & UINT32_MAX, 1);
}

/* Some devices have XRC, but cannot share its receive QPs. */
static const char *
uct_xrcinline_verbs_domain_try_sharing(uct_xrcinline_verbs_domain_t *domain,
                                       uct_xrcinline_verbs_device_t *device)
{
    uct_xrcinline_verbs_qp_shape_t   shape = { .type = IBV_QPT_XRC_RECV,
                                               .xrcd = domain->xrcd };
    uct_xrcinline_verbs_shared_qp_t *opened;
    struct ibv_qp                   *created;
    int                              error;

    if (uct_xrcinline_verbs_shared_qps_init(&domain->shared_qps, device,
                                            domain->xrcd,
                                            domain->socket) != 0) {
        return "ibv_open_xrcd";
    }

    created = uct_xrcinline_verbs_device_create_qp(device, &shape);
    if (created == NULL) {
        return "ibv_create_qp";
    }

    opened = uct_xrcinline_verbs_shared_qp_open(&domain->shared_qps,
                                                created->qp_num);
    error  = errno;
    if (opened != NULL) {
        uct_xrcinline_verbs_shared_qp_close(&domain->shared_qps, opened);
    }
    uct_xrcinline_verbs_device_destroy_qp(device, created);

    errno = error;
    return (opened != NULL) ? NULL : "ibv_open_qp";
}

const char *
uct_xrcinline_verbs_domain_open(uct_xrcinline_verbs_domain_t *domain,
                                uct_xrcinline_verbs_device_t *device,
                                const char                   *setting)
{
    struct ibv_xrcd_init_attr attr = { .comp_mask = IBV_XRCD_INIT_ATTR_FD |
                                                    IBV_XRCD_INIT_ATTR_OFLAGS,
                                       .oflags = O_CREAT };
    const char               *failed;
    int                       error;

    uct_xrcinline_verbs_domain_identify(
            domain, uct_xrcinline_verbs_domain_job(setting));
    if (domain->socket < 0) {
        return "socket";
    }

    attr.fd      = domain->socket;
    domain->xrcd = ibv_open_xrcd(device->context, &attr);
    failed       = (domain->xrcd == NULL) ?
                           "ibv_open_xrcd" :
                           uct_xrcinline_verbs_domain_try_sharing(domain, device);
    if (failed != NULL) {
        error = errno;
        uct_xrcinline_verbs_domain_close(domain, device);
        errno = error;
    }
    return failed;
}

void uct_xrcinline_verbs_domain_close(uct_xrcinline_verbs_domain_t *domain,
                                      uct_xrcinline_verbs_device_t *device)
{
    uct_xrcinline_verbs_shared_qps_cleanup(&domain->shared_qps);
    if (domain->xrcd != NULL) {
        UCT_XRCINLINE_VERBS_RELEASE(device, ibv_close_xrcd, domain->xrcd);
        domain->xrcd = NULL;
    }
    if (domain->is_served) {
        ucs_async_remove_handler(domain->socket, 1);
        domain->is_served = 0;
    }
    if (domain->socket >= 0) {
        close(domain->socket);
        domain->socket = -1;
    }
}
