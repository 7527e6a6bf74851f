/* SPDX-License-Identifier: BSD-3-Clause */

#include "xrcd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct fab_domain {
    LIST_ENTRY(fab_domain) link;
    const fab_node_t      *node;
    int      fd; /* holds the inode; -1 if the domain is private */
    dev_t    device;
    ino_t    inode;
    unsigned num_handles;
};

static LIST_HEAD(, fab_domain) fab_domains;

static void fab_xrcd_release(fab_object_t *object)
{
    fab_domain_t *domain = ((fab_xrcd_t *)object)->domain;

    if ((domain != NULL) && (--domain->num_handles == 0)) {
        LIST_REMOVE(domain, link);
        close(domain->fd);
        free(domain);
    }
}

const fab_class_t fab_xrcd_class = { .size    = sizeof(fab_xrcd_t),
                                     .release = fab_xrcd_release };

static fab_domain_t *
fab_domain_find(const fab_node_t *node, const struct stat *file)
{
    fab_domain_t *domain;

    LIST_FOREACH(domain, &fab_domains, link) {
        if ((domain->fd >= 0) && (domain->node == node) &&
            (domain->device == file->st_dev) &&
            (domain->inode == file->st_ino)) {
            return domain;
        }
    }
    return NULL;
}

static fab_domain_t *fab_domain_new(fab_call_t *call, const struct stat *file)
{
    fab_domain_t *domain = malloc(sizeof(*domain));

    if (domain == NULL) {
        return NULL;
    }

    *domain  = (fab_domain_t){ .node   = call->client->node,
                               .fd     = call->fd,
                               .device = file->st_dev,
                               .inode  = file->st_ino };
    call->fd = -1;
    LIST_INSERT_HEAD(&fab_domains, domain, link);
    return domain;
}

int fab_op_open_xrcd(fab_call_t *call)
{
    fab_domain_t *domain = NULL;
    struct stat   file   = { 0 };
    fab_xrcd_t   *xrcd;

    if (call->fd >= 0) {
        if (fstat(call->fd, &file) != 0) {
            return errno;
        }

        domain = fab_domain_find(call->client->node, &file);
        if ((domain == NULL) && !(call->msg.oflags & O_CREAT)) {
            return EAGAIN;
        }
        if ((domain != NULL) && (call->msg.oflags & O_EXCL)) {
            return EINVAL;
        }
    }

    xrcd = fab_object_create(&fab_xrcd_class, call);
    if (xrcd == NULL) {
        return ENOMEM;
    }

    xrcd->domain = (domain != NULL) ? domain : fab_domain_new(call, &file);
    if (xrcd->domain == NULL) {
        return fab_object_abandon(&xrcd->object, ENOMEM);
    }

    ++xrcd->domain->num_handles;
    return 0;
}
