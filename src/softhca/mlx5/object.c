/* SPDX-License-Identifier: BSD-3-Clause */

/* The objects that user space has handles to. A handle is the fabric's. */

#include "uverbs.h"

#include <search.h>
#include <softhca/lib/pin.h>
#include <stdlib.h>

static const char *const sh_uobject_names[] = {
    [SH_UOBJECT_PD]  = "protection domain",
    [SH_UOBJECT_CQ]  = "completion queue",
    [SH_UOBJECT_SRQ] = "shared receive queue",
    [SH_UOBJECT_QP]  = "queue pair"
};

static int sh_uobject_compare(const void *first, const void *second)
{
    uint32_t left  = ((const sh_uobject_t *)first)->object.handle;
    uint32_t right = ((const sh_uobject_t *)second)->object.handle;

    return (left > right) - (left < right);
}

static void sh_uobject_free(void *uobject)
{
    sh_unpin(((sh_uobject_t *)uobject)->pinned);
    free(uobject);
}

sh_uobject_t *sh_uobject_new(sh_uobject_kind_t kind, uint64_t user_handle)
{
    sh_uobject_t *uobject = calloc(1, sizeof(*uobject));

    if (uobject != NULL) {
        uobject->kind        = kind;
        uobject->user_handle = user_handle;
    }
    return uobject;
}

int sh_uobject_commit(sh_file_t *device, sh_uobject_t *uobject, int error)
{
    if ((error == 0) &&
        (tsearch(uobject, &device->objects, sh_uobject_compare) == NULL)) {
        sh_object_destroy(&uobject->object);
        error = ENOMEM;
    }
    if (error != 0) {
        sh_uobject_free(uobject);
    }
    return error;
}

int sh_uobject_create(sh_file_t *device, sh_uobject_t *uobject, sh_msg_t *msg,
                      int error)
{
    if (error == 0) {
        error = sh_object_create(&uobject->object, device->context,
                                 sh_uobject_names[uobject->kind], msg, -1,
                                 NULL);
    }
    return sh_uobject_commit(device, uobject, error);
}

sh_uobject_t *sh_uobject_find(const sh_file_t *device, sh_uobject_kind_t kind,
                              uint32_t handle)
{
    sh_uobject_t **found = tfind(&(sh_uobject_t){ .object.handle = handle },
                                 &device->objects, sh_uobject_compare);

    return ((found != NULL) && ((*found)->kind == kind)) ? *found : NULL;
}

int sh_uobject_destroy(sh_file_t *device, sh_uobject_kind_t kind,
                       uint32_t handle, sh_uobject_t *last)
{
    sh_uobject_t *uobject = sh_uobject_find(device, kind, handle);
    int           error =
            (uobject != NULL) ? sh_object_destroy(&uobject->object) : EINVAL;

    if (error != 0) {
        return error;
    }

    if (last != NULL) {
        *last = *uobject;
    }
    tdelete(uobject, &device->objects, sh_uobject_compare);
    sh_uobject_free(uobject);
    return 0;
}

/* Records share a page, which the kernel pins once. So ours is not charged. */
int sh_uobject_pin(sh_uobject_t *uobject, uint64_t buffer, size_t size,
                   uint64_t record)
{
    size_t page  = 0;
    int    error = sh_pin(sh_pointer(record), sizeof(uint64_t), 1, &page);

    sh_unpin(page);
    return ((error != 0) || (size == 0)) ?
                   error :
                   sh_pin(sh_pointer(buffer), size, 1, &uobject->pinned);
}

void sh_uobjects_free(sh_file_t *device)
{
    tdestroy(device->objects, sh_uobject_free);
}
