/* SPDX-License-Identifier: BSD-3-Clause */

/* Remote keys, and accesses with them to another process. */

#include "fuzz.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <uct/ib/xrcinline/base/compat.h>
#include <unistd.h>

#define SIZE 4096

typedef struct {
    node_address_t address;
    uint64_t       regions[2];   /* private, and allocated */
    char           keys[4][128]; /* for each, plain and then revocable */
} offer_t;

static node_t        node;
static offer_t       offer;
static uct_md_attr_t md_attr;
static uct_ep_h      ep;
static pid_t         target;
static uct_iov_t     iov;

static __attribute__((noreturn)) void serve(int to_parent)
{
    uct_alloc_method_t     methods[] = { UCT_ALLOC_METHOD_MD,
                                         UCT_ALLOC_METHOD_MMAP };
    uct_mem_alloc_params_t params    = { .field_mask =
                                                 UCT_MEM_ALLOC_PARAM_FIELD_MDS,
                                         .mds = { &node.md, 1 } };
    uct_allocated_memory_t memory;
    void                  *bytes[2];
    uct_mem_h              memh;
    int                    i;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    node_open(&node, fuzz_device(), NULL, NULL);
    MUST(uct_mem_alloc(SIZE, methods, 2, &params, &memory));
    bytes[0] = malloc(SIZE);
    bytes[1] = memory.address;

    offer.address = node.address;
    MUST(uct_md_query(node.md, &md_attr));
    for (i = 0; i < 4; ++i) {
        offer.regions[i / 2] = (uintptr_t)bytes[i / 2];
        MUST(uct_md_mem_reg(node.md, bytes[i / 2], SIZE, UCT_MD_MEM_ACCESS_ALL,
                            &memh));
        MUST(uct_xrcinline_compat_pack_key(
                node.md, memh,
                (i % 2) && (md_attr.cap.flags & UCT_MD_FLAG_INVALIDATE),
                offer.keys[i]));
    }
    MUST((write(to_parent, &offer, sizeof(offer)) > 0) ? UCS_OK :
                                                         UCS_ERR_IO_ERROR);

    for (;; sched_yield()) {
        uct_worker_progress(node.worker);
    }
}

int LLVMFuzzerInitialize(int *argc UCS_V_UNUSED, char ***argv UCS_V_UNUSED)
{
    static uint64_t local[SIZE / sizeof(uint64_t)];
    int             fds[2];

    setenv("UCX_XRCINLINE_ATOMICS", "y", 1);

    /* The kernel's copies go wherever a well-formed key says. */
    setenv("UCX_XRCINLINE_SHM_COPY", "ring", 1);
    MUST((pipe(fds) == 0) ? UCS_OK : UCS_ERR_IO_ERROR);
    target = fork();
    if (target == 0) {
        serve(fds[1]);
    }

    close(fds[1]);
    MUST((read(fds[0], &offer, sizeof(offer)) > 0) ? UCS_OK : UCS_ERR_IO_ERROR);
    node_open(&node, fuzz_device(), NULL, NULL);
    MUST(uct_md_query(node.md, &md_attr));
    iov = (uct_iov_t){ local, sizeof(local), NULL, 0, 1 };
    MUST(uct_md_mem_reg(node.md, local, sizeof(local), UCT_MD_MEM_ACCESS_ALL,
                        &iov.memh));
    return 0;
}

static void on_completion(uct_completion_t *comp UCS_V_UNUSED)
{
}

/* An endpoint that has had an error may have failed, and is replaced. */
static ucs_status_t access_with(uct_rkey_t rkey, uint64_t address, unsigned way)
{
    uct_completion_t comp = { on_completion, 1, UCS_OK };
    ucs_status_t     status;

    if (ep == NULL) {
        MUST(node_connect(&node, &offer.address, &ep));
    }

    do {
        uct_worker_progress(node.worker);
        status =
                (way == 0) ?
                        uct_ep_get_zcopy(ep, &iov, 1, address, rkey, &comp) :
                (way == 1) ?
                        uct_ep_put_zcopy(ep, &iov, 1, address, rkey, &comp) :
                        uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_ADD, 1,
                                              iov.buffer, address, rkey, &comp);
    } while (status == UCS_ERR_NO_RESOURCE);

    while ((status == UCS_INPROGRESS) && (comp.count > 0)) {
        uct_worker_progress(node.worker);
        sched_yield();
    }

    status = (status == UCS_INPROGRESS) ? comp.status : status;
    if (status != UCS_OK) {
        uct_ep_destroy(ep);
        ep = NULL;
    }
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_t           input   = { data, size };
    unsigned          choice  = INPUT_TAKE(&input, uint8_t);
    uint64_t          address = offer.regions[choice % 4 / 2];
    char             *packed  = malloc(md_attr.rkey_packed_size);
    uct_rkey_bundle_t key;
    void             *pointer;

    memcpy(packed, offer.keys[choice % 4], md_attr.rkey_packed_size);
    address += INPUT_TAKE(&input, int16_t);
    iov.length = INPUT_TAKE(&input, uint16_t) % SIZE;
    input_spoil(&input, packed, md_attr.rkey_packed_size);
    if (uct_rkey_unpack(node.component, packed, &key) == UCS_OK) {
        if (uct_rkey_ptr(node.component, &key, address, &pointer) == UCS_OK) {
            ++*(char *)pointer;
        }
        access_with(key.rkey, address, choice / 4 % 3);
        uct_rkey_release(node.component, &key);
    }
    free(packed);

    MUST((waitpid(target, NULL, WNOHANG) == 0) ? UCS_OK :
                                                 UCS_ERR_CONNECTION_RESET);
    MUST(uct_rkey_unpack(node.component, offer.keys[0], &key));
    iov.length = SIZE;
    MUST(access_with(key.rkey, offer.regions[0], 0));
    uct_rkey_release(node.component, &key);
    return 0;
}
