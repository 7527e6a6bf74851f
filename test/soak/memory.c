/* SPDX-License-Identifier: BSD-3-Clause */

#include "worker.h"

#include <stdlib.h>
#include <string.h>
#include <uct/ib/xrcinline/base/compat.h>

#define LOAN_SIZE (256 << 10)
#define LOAN_SEC  0.002

typedef struct {
    uct_allocated_memory_t memory;
    uct_mem_h              memh;
} region_t;

static region_t regions[NUM_REGIONS], lendable[2];
static char    *local;
char           *outbox;
uct_mem_h       local_memh;

/* The last loan from each seat */
static struct {
    unsigned life;
    offer_t  offer;
} loans[NUM_WORKERS];

static void
region_open(region_t *region, size_t size, uct_alloc_method_t method)
{
    uct_mem_alloc_params_t params = { .field_mask =
                                              UCT_MEM_ALLOC_PARAM_FIELD_MDS,
                                      .mds = { &node.md, 1 } };

    MUST(uct_mem_alloc(size, &method, 1, &params, &region->memory));
}

static void region_offer(region_t *region, int is_revocable, offer_t *offer)
{
    MUST(uct_md_mem_reg(node.md, region->memory.address, region->memory.length,
                        UCT_MD_MEM_ACCESS_ALL, &region->memh));
    MUST(uct_xrcinline_compat_pack_key(
            node.md, region->memh, is_revocable && (port == NULL), offer->key));
    offer->address = (uintptr_t)region->memory.address;
}

static void region_revoke(const region_t *region)
{
    uct_completion_t          comp   = { on_completion, 1, UCS_OK };
    uct_md_mem_dereg_params_t params = {
        .field_mask = UCT_MD_MEM_DEREG_FIELD_MEMH |
                      UCT_MD_MEM_DEREG_FIELD_FLAGS |
                      UCT_MD_MEM_DEREG_FIELD_COMPLETION,
        .memh  = region->memh,
        .flags = UCT_MD_MEM_DEREG_FLAG_INVALIDATE,
        .comp  = &comp
    };

    if (port != NULL) {
        MUST(uct_md_mem_dereg(node.md, region->memh));
        return;
    }

    MUST(uct_md_mem_dereg_v2(node.md, &params));
    if (!link_wait(NULL, &comp, UCS_INPROGRESS)) {
        die("a revocation has failed");
    }
    ++own_seat->revocations;
}

/* The first region's key can be revoked, since it is unmapped while peers may
 * still copy, and another mapping may take its place. The last one's
 * memory stays until the process ends, and its key is plain. */
void memory_open(card_t *card, unsigned life)
{
    const uct_alloc_method_t methods[] = {
        (life % 2) ? UCT_ALLOC_METHOD_HEAP : UCT_ALLOC_METHOD_MMAP,
        (port != NULL) ? UCT_ALLOC_METHOD_MMAP : UCT_ALLOC_METHOD_MD
    };
    int i;

    local = malloc(CONSTANT_SIZE + MAX_MESSAGE);
    MUST((local != NULL) ? UCS_OK : UCS_ERR_NO_MEMORY);
    outbox = local + CONSTANT_SIZE;
    MUST(uct_md_mem_reg(node.md, local, CONSTANT_SIZE + MAX_MESSAGE,
                        UCT_MD_MEM_ACCESS_ALL, &local_memh));
    for (i = 0; i < 2; ++i) {
        region_open(&lendable[i], LOAN_SIZE, methods[i]);
        fill(lendable[i].memory.address, LOAN_SIZE, 0, 0);
        region_open(&regions[i], REGION_SIZE, methods[i]);
        fill((char *)regions[i].memory.address + SLICES_SIZE, CONSTANT_SIZE,
             life, 0);
        region_offer(&regions[i], !i, &card->regions[i]);
    }

    region_open(&regions[PLAIN_REGION], PLAIN_SIZE, methods[0]);
    fill((char *)regions[PLAIN_REGION].memory.address + SLICES_SIZE,
         PLAIN_SIZE - SLICES_SIZE, life, 0);
    region_offer(&regions[PLAIN_REGION], 0, &card->regions[PLAIN_REGION]);
}

void memory_close(void)
{
    int i;

    for (i = 0; i < 2; ++i) {
        region_revoke(&regions[i]);
        MUST(uct_mem_free(&regions[i].memory));
        MUST(uct_mem_free(&lendable[i].memory));
    }
    region_revoke(&regions[PLAIN_REGION]);
    MUST(uct_md_mem_dereg(node.md, local_memh));
    free(local);
}

static void unpack(void *dest, const void *data, size_t length)
{
    memcpy(dest, data, length);
}

static int get(link_t *link, unsigned region, size_t offset, size_t length)
{
    size_t           split   = draw(length + 1);
    uct_iov_t        iov[]   = { { local, split, local_memh, 0, 1 },
                                 { local + split, length - split, local_memh, 0, 1 } };
    uint64_t         address = link->addresses[region] + offset;
    uct_rkey_t       rkey    = link->keys[region].rkey;
    uct_completion_t comp;

    memset(local, 0, length);
    if ((length > node.attr.cap.get.max_bcopy) || (draw(3) == 0)) {
        return COMPLETE(
                link, &comp,
                uct_ep_get_zcopy(link->ep, iov, 2, address, rkey, &comp));
    }
    return ((length <= node.attr.cap.get.max_short) && draw(2)) ?
                   COMPLETE(link, &comp,
                            uct_ep_get_short(link->ep, local, length, address,
                                             rkey)) :
                   COMPLETE(link, &comp,
                            uct_ep_get_bcopy(link->ep, unpack, local, length,
                                             address, rkey, &comp));
}

/* Memory that its owner has freed reads as zeros, so it must still be alive. */
void memory_read(link_t *link)
{
    size_t length = draw_length(CONSTANT_SIZE);
    size_t offset = draw(CONSTANT_SIZE - length + 1);

    if (get(link, draw(2), SLICES_SIZE + offset, length) &&
        link_is_alive(link)) {
        check("a get", local, length, link->life, offset);
    }
}

static size_t pack(void *dest, void *arg)
{
    return (char *)mempcpy(dest, local, *(size_t *)arg) - (char *)dest;
}

static ucs_status_t put_try(uct_ep_h ep, size_t length, uint64_t address,
                            uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_iov_t iov = { local, length, local_memh, 0, 1 };
    ssize_t   result;

    if ((length <= node.attr.cap.put.max_short) && draw(2)) {
        return uct_ep_put_short(ep, local, length, address, rkey);
    }
    if ((length <= node.attr.cap.put.max_bcopy) && draw(2)) {
        result = uct_ep_put_bcopy(ep, pack, &length, address, rkey);
        return (result < 0) ? (ucs_status_t)result : UCS_OK;
    }
    return uct_ep_put_zcopy(ep, &iov, 1, address, rkey, comp);
}

void memory_write_and_read(link_t *link)
{
    size_t length =
            sizeof(uint64_t) + draw_length(SLICE_SIZE - sizeof(uint64_t));
    size_t offset = own_slice +
                    (draw(SLICE_SIZE - length + 1) & ~(sizeof(uint64_t) - 1));
    uint64_t   seed    = draw(UINT32_MAX), word, old;
    unsigned   region  = draw(NUM_REGIONS);
    uint64_t   address = link->addresses[region] + offset;
    uct_rkey_t rkey    = link->keys[region].rkey;

    uct_completion_t comp;

    fill(local, length, seed, 0);
    memcpy(&word, local, sizeof(word));
    chat(link);
    if (!COMPLETE(link, &comp,
                  put_try(link->ep, length, address, rkey, &comp))) {
        return;
    }
    chat(link);
    if (!COMPLETE(link, &comp,
                  uct_ep_atomic64_post(link->ep, UCT_ATOMIC_OP_ADD, seed,
                                       address, rkey))) {
        return;
    }
    chat(link);
    if (COMPLETE(link, &comp,
                 uct_ep_atomic_cswap64(link->ep, word + seed, word, address,
                                       rkey, &old, &comp)) &&
        get(link, region, offset, length) && link_is_alive(link)) {
        if (old != word + seed) {
            die("an atomic's result is wrong");
        }
        check("a put", local, length, seed, 0);
    }
}

/* Start an operation that shares a completion with others. */
#define JOIN(comp, operation) \
    do { \
        double       began = node_seconds(); \
        ucs_status_t result; \
\
        ++(comp)->count; \
        while ((result = (operation)) == UCS_ERR_NO_RESOURCE) { \
            wait_a_little(#operation, began); \
        } \
        (comp)->count -= (result != UCS_INPROGRESS); \
        (comp)->status = (result < UCS_OK) ? result : (comp)->status; \
    } while (0)

/* Move these bytes in blocks of many lengths, from both ends inwards, with a
 * message among them now and then. */
static void batch(link_t *link, unsigned region, size_t offset, size_t length,
                  char *buffer, int is_put, uct_completion_t *comp)
{
    size_t longest = draw_length(node.attr.cap.put.max_short + 1) - 1, low = 0,
           high        = length, at;
    uint64_t   address = link->addresses[region] + offset;
    uct_rkey_t rkey    = link->keys[region].rkey;
    uct_iov_t  iov     = { .memh = local_memh, .count = 1 };

    while (low < high) {
        iov.length = 1 + draw((high - low < longest + 64) ? (high - low) :
                                                            (longest + 64));
        at         = draw(2) ? ((low += iov.length) - iov.length) :
                               (high -= iov.length);
        iov.buffer = buffer + at;
        if (!is_put) {
            JOIN(comp,
                 uct_ep_get_zcopy(link->ep, &iov, 1, address + at, rkey, comp));
        } else if ((iov.length > longest) || (draw(8) == 0)) {
            JOIN(comp,
                 uct_ep_put_zcopy(link->ep, &iov, 1, address + at, rkey, comp));
        } else {
            JOIN(comp, uct_ep_put_short(link->ep, iov.buffer, iov.length,
                                        address + at, rkey));
        }
        if (draw(200) == 0) {
            message_send(link, NULL);
        }
    }
}

void memory_write_and_read_batch(link_t *link)
{
    size_t           length = draw_length(SLICE_SIZE);
    uint64_t         seed   = draw(UINT32_MAX);
    unsigned         region = (draw(4) == 0) ? draw(NUM_REGIONS) : PLAIN_REGION;
    uct_completion_t comp   = { on_completion, 0, UCS_OK };

    fill(local, length, seed, 0);
    memset(local + SLICE_SIZE, 0, length);
    batch(link, region, own_slice, length, local, 1, &comp);
    if (draw(2)) {
        JOIN(&comp, uct_ep_flush(link->ep, 0, &comp));
    }
    batch(link, region, own_slice, length, local + SLICE_SIZE, 0, &comp);
    if (link_wait(link, &comp, UCS_INPROGRESS) && link_is_alive(link)) {
        check("a batch", local + SLICE_SIZE, length, seed, 0);
    }
}

/* Each worker that finds another waiting for it reads from that one at once. */
void memory_exchange(link_t *link)
{
    size_t length = 32768 + draw_length(SLICE_SIZE);
    int    round;

    own_seat->partner = link->seat + 1;
    for (round = 0;
         (round < 20) && get(link, PLAIN_REGION, SLICES_SIZE + round, length) &&
         link_is_alive(link);
         ++round) {
        check("an exchange", local, length, link->life, round);
    }
    own_seat->partner = 0;
}

/* What is written there after a revocation is found before the next loan. */
void memory_lend(link_t *link)
{
    region_t *region = &lendable[draw(2)];
    offer_t   offer;
    double    start;

    check("revoked memory", region->memory.address, LOAN_SIZE, 0, 0);
    region_offer(region, 1, &offer);
    message_send(link, &offer);
    for (start = node_seconds(); node_seconds() - start < LOAN_SEC;) {
        wait_a_little("a loan", start);
    }
    region_revoke(region);
    fill(region->memory.address, LOAN_SIZE, 0, 0);
}

void memory_note_loan(unsigned seat, unsigned life, const offer_t *loan)
{
    loans[seat].life  = life;
    loans[seat].offer = *loan;
}

void memory_use_loan(link_t *link)
{
    uct_iov_t         iov = { local, draw_length(LOAN_SIZE), local_memh, 0, 1 };
    offer_t           offer = loans[link->seat].offer;
    uct_rkey_bundle_t key;
    uct_completion_t  comp;

    if (loans[link->seat].life != link->life) {
        return;
    }

    loans[link->seat].life = 0;
    MUST(uct_rkey_unpack(node.component, offer.key, &key));
    while ((link->seat != own_seat - board->seats) && link_is_alive(link) &&
           COMPLETE(NULL, &comp,
                    uct_ep_put_zcopy(link->ep, &iov, 1, offer.address, key.rkey,
                                     &comp))) {
        uct_worker_progress(node.worker);
    }
    uct_rkey_release(node.component, &key);
}
