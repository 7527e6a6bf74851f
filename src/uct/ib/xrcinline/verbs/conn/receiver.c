/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "receiver.h"

#include <ucs/arch/bitops.h>
#include <ucs/arch/cpu.h>
#include <ucs/sys/sys.h>

#include <sys/mman.h>

#define UCT_XRCINLINE_VERBS_LINK_WORDS_PER_CHUNK 1024

static uct_xrcinline_verbs_answer_t uct_xrcinline_verbs_receiver_join(
        uct_xrcinline_verbs_receiver_t        *receiver,
        const uct_xrcinline_verbs_slot_join_t *request)
{
    uct_xrcinline_verbs_links_t   *links = &receiver->links;
    uct_xrcinline_verbs_answer_t   answer;
    uct_xrcinline_verbs_recv_qp_t *qp;

    if (links->is_closing || (links->qps.domain == NULL)) {
        return (uct_xrcinline_verbs_answer_t){
            .verdict = UCT_XRCINLINE_VERBS_VERDICT_CLOSED
        };
    }

    qp = uct_xrcinline_verbs_recv_qp_join(&links->qps, &request->join,
                                          &request->ip);
    if (qp == NULL) {
        return (uct_xrcinline_verbs_answer_t){
            .verdict = UCT_XRCINLINE_VERBS_VERDICT_FAILED
        };
    }

    answer = uct_xrcinline_verbs_link_open(links, qp, &request->join, 0);
    uct_xrcinline_verbs_recv_qp_release(qp);
    return answer;
}

/* A sender may be writing it now. That one rings again when it is done. */
static void uct_xrcinline_verbs_receiver_answer_slot(
        uct_xrcinline_verbs_receiver_t *receiver,
        uct_xrcinline_verbs_slot_t     *slot)
{
    const uct_xrcinline_verbs_slot_join_t request =
            *(volatile uct_xrcinline_verbs_slot_join_t *)&slot->request;
    uct_xrcinline_verbs_answer_t answer;

    if ((uct_xrcinline_verbs_link_name(&request.join) ==
         slot->answer.link_name) ||
        (request.check !=
         UCT_XRCINLINE_VERBS_SLOT_CHECK(receiver->id, &request))) {
        return;
    }

    answer           = uct_xrcinline_verbs_receiver_join(receiver, &request);
    answer.link_name = uct_xrcinline_verbs_link_name(&request.join);
    answer.check     = UCT_XRCINLINE_VERBS_SLOT_CHECK(receiver->id, &answer);

    /* The sender's adapter may read the link's words as soon as it has this. */
    atomic_thread_fence(memory_order_release);
    slot->answer = answer;
}

static int uct_xrcinline_verbs_receiver_is_rung(
        const uct_xrcinline_verbs_receiver_t *receiver)
{
    const volatile uint64_t *words = (const void *)receiver->control->doorbells;
    uint64_t                 any   = 0;
    size_t                   i;

    for (i = 0; i < UCT_XRCINLINE_VERBS_NUM_DOORBELLS / sizeof(*words); ++i) {
        any |= words[i];
    }
    return any != 0;
}

void uct_xrcinline_verbs_receiver_answer_doorbells(
        uct_xrcinline_verbs_receiver_t *receiver)
{
    uct_xrcinline_verbs_control_t *region = receiver->control;
    unsigned                       doorbell, slot;

    if (!uct_xrcinline_verbs_receiver_is_rung(receiver)) {
        return;
    }

    uct_xrcinline_verbs_inbox_lock(receiver->cm->inbox);
    for (doorbell = 0; doorbell < UCT_XRCINLINE_VERBS_NUM_DOORBELLS;
         ++doorbell) {
        /* A sender writes and then rings, so we clear and then read. */
        if (__atomic_load_n(&region->doorbells[doorbell], __ATOMIC_RELAXED) ==
            0) {
            continue;
        }
        __atomic_store_n(&region->doorbells[doorbell], 0, __ATOMIC_RELAXED);
        atomic_thread_fence(memory_order_seq_cst);

        receiver->rung |= UCS_BIT(doorbell);
        for (slot = doorbell; slot < UCT_XRCINLINE_VERBS_NUM_SLOTS;
             slot += UCT_XRCINLINE_VERBS_NUM_DOORBELLS) {
            uct_xrcinline_verbs_receiver_answer_slot(receiver,
                                                     &region->slots[slot]);
        }
    }
    uct_xrcinline_verbs_inbox_post(receiver->cm->inbox,
                                   &receiver->read_notices);
    uct_xrcinline_verbs_inbox_unlock(receiver->cm->inbox);
}

static void
uct_xrcinline_verbs_receiver_read_notices(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_receiver_t *receiver = ucs_container_of(
            task, uct_xrcinline_verbs_receiver_t, read_notices);
    unsigned doorbell;
    uint64_t rung;

    uct_xrcinline_verbs_inbox_lock(receiver->cm->inbox);
    rung           = receiver->rung;
    receiver->rung = 0;
    uct_xrcinline_verbs_links_update(&receiver->links);
    uct_xrcinline_verbs_inbox_unlock(receiver->cm->inbox);

    ucs_for_each_bit(doorbell, rung) {
        uct_xrcinline_verbs_links_read_notices(&receiver->links, doorbell);
    }
    uct_xrcinline_verbs_windows_serve(&receiver->links.windows);
}

void uct_xrcinline_verbs_receiver_maintain(
        uct_xrcinline_verbs_receiver_t *receiver, int has_emptied_cq)
{
    uct_xrcinline_verbs_windows_t *windows = &receiver->links.windows;
    ucs_time_t                     now;

    uct_xrcinline_verbs_receiver_answer_doorbells(receiver);
    if (has_emptied_cq && ((now = ucs_get_time()) >= windows->sweep_at)) {
        uct_xrcinline_verbs_windows_sweep(windows, now);
    }
    uct_xrcinline_verbs_windows_serve(windows);
}

void uct_xrcinline_verbs_receiver_init(uct_xrcinline_verbs_receiver_t *receiver,
                                       uct_xrcinline_verbs_cm_t       *cm,
                                       const char                     *name)
{
    receiver->cm   = cm;
    receiver->name = name;
    receiver->id   = ucs_generate_uuid((uintptr_t)receiver) &
                   UCS_MASK(UCT_XRCINLINE_VERBS_ID_BITS);
    receiver->read_notices.run = uct_xrcinline_verbs_receiver_read_notices;
    uct_xrcinline_verbs_links_init(&receiver->links, &receiver->rx, cm);
    uct_xrcinline_verbs_keepalive_init(&receiver->keepalive,
                                       &receiver->links.qps);
}

#define UCT_XRCINLINE_VERBS_RECEIVER_ACCESS \
    (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

static ucs_status_t uct_xrcinline_verbs_receiver_open_control(
        uct_xrcinline_verbs_receiver_t *receiver)
{
    uct_xrcinline_verbs_device_t *device = receiver->cm->device;
    size_t                        size   = sizeof(*receiver->control);
    void *region = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (region == MAP_FAILED) {
        return uct_xrcinline_verbs_device_failed(device, "mmap", errno);
    }

    /* As for a pool */
    madvise(region, size, MADV_DONTFORK);
    receiver->control = region;
    receiver->control_address =
            uct_xrcinline_verbs_device_has_offsets(device) ?
                    uct_xrcinline_verbs_control_address(receiver->id) :
                    (uintptr_t)region;
    receiver->control_mr = uct_xrcinline_verbs_device_register(
            device, region, size, UCT_XRCINLINE_VERBS_RECEIVER_ACCESS,
            receiver->control_address - (uintptr_t)region);
    return (receiver->control_mr != NULL) ?
                   UCS_OK :
                   uct_xrcinline_verbs_device_pin_failed(
                           device, UCS_LOG_LEVEL_ERROR, "ibv_reg_mr", errno,
                           size);
}

ucs_status_t
uct_xrcinline_verbs_receiver_open(uct_xrcinline_verbs_receiver_t *receiver)
{
    uct_xrcinline_verbs_pool_params_t words = {
        .name      = "xrcinline link words",
        .size      = sizeof(uct_xrcinline_verbs_link_words_t),
        .align     = sizeof(uint64_t),
        .per_chunk = UCT_XRCINLINE_VERBS_LINK_WORDS_PER_CHUNK,
        .max       = UINT_MAX,
        .access    = UCT_XRCINLINE_VERBS_RECEIVER_ACCESS,
        .offset    = uct_xrcinline_verbs_device_new_offset(receiver->cm->device)
    };
    ucs_status_t status = uct_xrcinline_verbs_receiver_open_control(receiver);

    if (status != UCS_OK) {
        return status;
    }

    uct_xrcinline_verbs_windows_renew_spare(&receiver->links.windows);
    return uct_xrcinline_verbs_pool_init(&receiver->links.windows.words,
                                         receiver->cm->device, &words);
}

size_t uct_xrcinline_verbs_receiver_fixed_bytes(void)
{
    return sizeof(uct_xrcinline_verbs_control_t) +
           (UCT_XRCINLINE_VERBS_LINK_WORDS_PER_CHUNK *
            (sizeof(ucs_mpool_elem_t) +
             sizeof(uct_xrcinline_verbs_link_words_t)));
}

void uct_xrcinline_verbs_receiver_cleanup(
        uct_xrcinline_verbs_receiver_t *receiver)
{
    uct_xrcinline_verbs_links_cleanup(&receiver->links);
    uct_xrcinline_verbs_rx_cleanup(&receiver->rx);
    uct_xrcinline_verbs_pool_cleanup(&receiver->links.windows.words);
    if (receiver->control_mr != NULL) {
        uct_xrcinline_verbs_device_deregister(receiver->cm->device,
                                              receiver->control_mr);
    }
    if (receiver->control != NULL) {
        munmap(receiver->control, sizeof(*receiver->control));
    }
}
