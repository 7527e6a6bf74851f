/* SPDX-License-Identifier: BSD-3-Clause */

#include "memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FAB_COPY_CHUNK 65536

typedef struct {
    fab_object_t  object;
    fab_object_t *pd;
    uint32_t      number, access;
    uint64_t      address, length, iova;
    /* Addresses whose pages went after registration. An adapter would go on
     * using the old pages, where the process sees nothing. */
    uint64_t stale_start, stale_end;
} fab_mr_t;

const fab_class_t fab_pd_class = { .size = sizeof(fab_object_t) };

static struct {
    fab_task_t   landing;
    fab_buffer_t target, source;
    char         bytes[FAB_COPY_CHUNK];
} fab_late_write;

static void fab_mr_release(fab_object_t *object)
{
    fab_memory_settle();
    fab_table_remove(&object->client->node->mrs, ((fab_mr_t *)object)->number);
}

static const fab_class_t fab_mr_class = { .size    = sizeof(fab_mr_t),
                                          .release = fab_mr_release };

int fab_op_create_pd(fab_call_t *call)
{
    return (fab_object_create(&fab_pd_class, call) != NULL) ? 0 : ENOMEM;
}

int fab_op_create_mr(fab_call_t *call)
{
    fab_object_t *pd = fab_object_find(&fab_pd_class, call, call->msg.mr.pd);
    fab_mr_t     *mr;

    if (pd == NULL) {
        return EINVAL;
    }

    mr = fab_object_create(&fab_mr_class, call);
    if (mr == NULL) {
        return ENOMEM;
    }

    fab_object_use(&mr->object, pd);
    mr->pd          = pd;
    mr->access      = call->msg.mr.access;
    mr->address     = call->msg.mr.address;
    mr->length      = call->msg.mr.length;
    mr->iova        = call->msg.mr.iova;
    mr->stale_start = UINT64_MAX;
    mr->number = fab_table_add(&call->client->node->mrs, mr, SH_MAX_OBJECTS);
    call->msg.number = mr->number;
    return (mr->number != 0) ? 0 : fab_object_abandon(&mr->object, ENOMEM);
}

void fab_memory_forget(fab_client_t *client, uint64_t start, uint64_t end)
{
    fab_object_t *object;
    fab_mr_t     *mr;

    TAILQ_FOREACH(object, &client->objects, link) {
        mr = (fab_mr_t *)object;
        if ((object->class == &fab_mr_class) && (mr->address < end) &&
            (start < mr->address + mr->length)) {
            mr->stale_start =
                    (start < mr->stale_start) ? start : mr->stale_start;
            mr->stale_end = (end > mr->stale_end) ? end : mr->stale_end;
        }
    }
}

static int fab_buffer_add(fab_buffer_t *buffer, const fab_object_t *pd,
                          uint64_t iova, uint64_t length, uint32_t key,
                          uint32_t (*key_of)(uint32_t), unsigned access)
{
    const fab_mr_t *mr = fab_table_find(&pd->client->node->mrs, key >> 8);
    uint64_t        address;

    /* No key is looked at for no bytes. */
    if (length == 0) {
        return 1;
    }
    if ((mr == NULL) || (key != key_of(mr->number)) || (mr->pd != pd) ||
        ((mr->access & access) != access) || (iova < mr->iova) ||
        (length > mr->length) || (iova - mr->iova > mr->length - length)) {
        return 0;
    }

    address = mr->address + (iova - mr->iova);
    if ((address < mr->stale_end) && (mr->stale_start < address + length)) {
        return 0;
    }

    buffer->pieces[buffer->num_pieces].address  = address;
    buffer->pieces[buffer->num_pieces++].length = length;
    buffer->length += length;
    return 1;
}

int fab_buffer_local(fab_buffer_t *buffer, const fab_object_t *pd,
                     const struct ibv_sge *list, unsigned count,
                     unsigned access)
{
    unsigned i;

    *buffer = (fab_buffer_t){ .memory_fd = pd->client->memory_fd };
    for (i = 0; i < count; ++i) {
        if (!fab_buffer_add(buffer, pd, list[i].addr, list[i].length,
                            list[i].lkey, sh_lkey, access)) {
            return 0;
        }
    }
    return 1;
}

int fab_buffer_remote(fab_buffer_t *buffer, const fab_object_t *pd,
                      uint64_t iova, uint64_t length, uint32_t rkey,
                      unsigned access)
{
    *buffer = (fab_buffer_t){ .memory_fd = pd->client->memory_fd };
    return fab_buffer_add(buffer, pd, iova, length, rkey, sh_rkey, access);
}

void fab_buffer_own(fab_buffer_t *buffer, void *bytes, uint64_t length)
{
    *buffer = (fab_buffer_t){ .bytes = bytes, .length = length };
}

/* Read or write part of a buffer. Returns fault if its memory is not there. */
static fab_copy_result_t fab_buffer_access(const fab_buffer_t *buffer,
                                           uint64_t offset, char *chunk,
                                           size_t size, fab_copy_result_t fault)
{
    int      write = (fault == FAB_COPY_BAD_TARGET);
    unsigned i     = 0;
    size_t   part;
    off_t    address;
    ssize_t  done;

    if (buffer->bytes != NULL) {
        memcpy(write ? (buffer->bytes + offset) : chunk,
               write ? chunk : (buffer->bytes + offset), size);
        return FAB_COPY_DONE;
    }

    for (; size > 0; chunk += done, offset += done, size -= done) {
        while (offset >= buffer->pieces[i].length) {
            offset -= buffer->pieces[i++].length;
        }

        part    = buffer->pieces[i].length - offset;
        part    = (part < size) ? part : size;
        address = (off_t)(buffer->pieces[i].address + offset);
        done    = write ? pwrite(buffer->memory_fd, chunk, part, address) :
                          pread(buffer->memory_fd, chunk, part, address);
        if (done <= 0) {
            return (done == 0) ? FAB_COPY_ORPHANED : fault;
        }
    }
    return FAB_COPY_DONE;
}

fab_copy_result_t
fab_buffer_copy(const fab_buffer_t *target, const fab_buffer_t *source)
{
    static char       chunk[FAB_COPY_CHUNK];
    fab_copy_result_t result = FAB_COPY_DONE;
    uint64_t          offset, size;

    for (offset = 0; (offset < source->length) && (result == FAB_COPY_DONE);
         offset += size) {
        size   = source->length - offset;
        size   = (size < sizeof(chunk)) ? size : sizeof(chunk);
        result = fab_buffer_access(source, offset, chunk, size,
                                   FAB_COPY_BAD_SOURCE);
        if (result == FAB_COPY_DONE) {
            result = fab_buffer_access(target, offset, chunk, size,
                                       FAB_COPY_BAD_TARGET);
        }
    }
    return result;
}

void fab_memory_settle(void)
{
    fab_buffer_copy(&fab_late_write.target, &fab_late_write.source);
    fab_late_write.source.length = 0;
}

static void fab_late_write_land(fab_task_t *task __attribute__((unused)))
{
    fab_memory_settle();
}

fab_copy_result_t
fab_buffer_copy_late(const fab_buffer_t *target, const fab_buffer_t *source)
{
    const fab_buffer_t *held = &fab_late_write.target;

    /* Writes to the same bytes keep their order. */
    if ((target->pieces[0].address < held->pieces[0].address + held->length) &&
        (held->pieces[0].address <
         target->pieces[0].address + target->length)) {
        fab_memory_settle();
    }

    if ((fab_late_write.source.length > 0) ||
        (source->length > sizeof(fab_late_write.bytes))) {
        return fab_buffer_copy(target, source);
    }

    fab_late_write.landing.run = fab_late_write_land;
    fab_task_set(&fab_late_write.landing, FAB_LATENESS);
    fab_late_write.target = *target;
    fab_buffer_own(&fab_late_write.source, fab_late_write.bytes,
                   source->length);
    return fab_buffer_copy(&fab_late_write.source, source);
}
