/* SPDX-License-Identifier: BSD-3-Clause */

#include "fixture.h"

#include <fcntl.h>
#include <poll.h>

Device::Device()
{
    ibv_device **list = must(ibv_get_device_list(nullptr));

    errno   = ENODEV;
    context = must(ibv_open_device(must(list[0])));
    ibv_free_device_list(list);
    pd = another_pd();

    while ((ibv_query_gid(context, 1, gid_index, &gid) == 0) &&
           (gid.raw[0] != 0 || gid.raw[11] != 0xff)) {
        ++gid_index;
    }
}

Device::~Device()
{
    while (!objects.empty()) {
        EXPECT_EQ(objects.back().second(), 0);
        objects.pop_back();
    }
    EXPECT_EQ(ibv_close_device(context), 0);
}

template <typename T> T *Device::own(T *object, int (*destructor)(T *))
{
    objects.emplace_back(must(object), [=] { return destructor(object); });
    return object;
}

int Device::destroy(void *object)
{
    for (auto each = objects.begin(); each != objects.end(); ++each) {
        if (each->first == object) {
            int result = each->second();

            if (result == 0) {
                objects.erase(each);
            }
            return result;
        }
    }
    throw std::runtime_error("not this device's");
}

Buffer Device::buffer(size_t size, unsigned access, ibv_pd *domain)
{
    void *bytes = memory.emplace_back(new uint64_t[(size / 8) + 1]()).get();

    return { static_cast<char *>(bytes),
             own(ibv_reg_mr(domain ? domain : pd, bytes, size, access),
                 ibv_dereg_mr) };
}

ibv_pd *Device::another_pd()
{
    return own(ibv_alloc_pd(context), ibv_dealloc_pd);
}

ibv_comp_channel *Device::channel()
{
    return own(ibv_create_comp_channel(context), ibv_destroy_comp_channel);
}

ibv_cq *Device::cq(int size, ibv_comp_channel *events)
{
    return own(ibv_create_cq(context, size, this, events, 0), ibv_destroy_cq);
}

ibv_xrcd *Device::xrcd(int fd)
{
    ibv_xrcd_init_attr attr = {
        IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, O_CREAT
    };

    return own(ibv_open_xrcd(context, &attr), ibv_close_xrcd);
}

ibv_srq *Device::srq(uint32_t size, ibv_xrcd *domain, ibv_cq *completions)
{
    ibv_srq_init_attr_ex attr = {};

    attr.attr      = { size, 2, 0 };
    attr.pd        = pd;
    attr.comp_mask = IBV_SRQ_INIT_ATTR_PD;
    if (domain != nullptr) {
        attr.comp_mask |= IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_XRCD |
                          IBV_SRQ_INIT_ATTR_CQ;
        attr.srq_type = IBV_SRQT_XRC;
        attr.xrcd     = domain;
        attr.cq       = completions;
    }
    return own(ibv_create_srq_ex(context, &attr), ibv_destroy_srq);
}

ibv_qp_init_attr_ex Device::rc_attr(ibv_cq *completions) const
{
    ibv_qp_init_attr_ex attr = {};

    attr.qp_type   = IBV_QPT_RC;
    attr.send_cq   = completions;
    attr.recv_cq   = completions;
    attr.cap       = { 64, 64, 4, 4, 32 };
    attr.comp_mask = IBV_QP_INIT_ATTR_PD;
    attr.pd        = pd;
    return attr;
}

ibv_qp *Device::qp(ibv_qp_init_attr_ex attr)
{
    return own(ibv_create_qp_ex(context, &attr), ibv_destroy_qp);
}

ibv_qp *Device::xrc_send_qp(ibv_cq *completions)
{
    ibv_qp_init_attr_ex attr = rc_attr(completions);

    // libmlx5 would make room for receives that its kernel driver does not.
    attr.cap.max_recv_wr = 0;
    attr.qp_type         = IBV_QPT_XRC_SEND;
    return qp(attr);
}

ibv_qp *Device::xrc_recv_qp(ibv_xrcd *domain)
{
    ibv_qp_init_attr_ex attr = {};

    attr.qp_type   = IBV_QPT_XRC_RECV;
    attr.comp_mask = IBV_QP_INIT_ATTR_XRCD;
    attr.xrcd      = domain;
    return qp(attr);
}

ibv_qp *Device::open_qp(ibv_xrcd *domain, uint32_t number)
{
    ibv_qp_open_attr attr   = { IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
                                        IBV_QP_OPEN_ATTR_TYPE,
                                number, domain, nullptr, IBV_QPT_XRC_RECV };
    ibv_qp          *opened = ibv_open_qp(context, &attr);

    return opened ? own(opened, ibv_destroy_qp) : nullptr;
}

QpAddress Device::address(const ibv_qp *of) const
{
    return { gid, of->qp_num };
}

ibv_qp_attr Device::path_to(const QpAddress &peer) const
{
    ibv_qp_attr attr = {};

    attr.port_num               = 1;
    attr.qp_access_flags        = ALL_ACCESS;
    attr.path_mtu               = IBV_MTU_1024;
    attr.dest_qp_num            = peer.number;
    attr.ah_attr.is_global      = 1;
    attr.ah_attr.port_num       = 1;
    attr.ah_attr.grh.dgid       = peer.gid;
    attr.ah_attr.grh.sgid_index = gid_index;
    attr.ah_attr.grh.hop_limit  = 1;
    attr.rq_psn = attr.sq_psn = 0xfffff0; // about to wrap
    attr.max_rd_atomic = attr.max_dest_rd_atomic = 4;
    attr.min_rnr_timer                           = 12;
    attr.timeout                                 = 18;
    attr.retry_cnt = attr.rnr_retry = 7;
    return attr;
}

std::optional<ibv_async_event> Device::event(double seconds) const
{
    ibv_async_event event;

    if (!becomes_readable(context->async_fd, seconds) ||
        (ibv_get_async_event(context, &event) != 0)) {
        return std::nullopt;
    }

    ibv_ack_async_event(&event);
    return event;
}

int move_to(ibv_qp *qp, ibv_qp_state state, ibv_qp_attr attr, int mask)
{
    attr.qp_state = state;
    return ibv_modify_qp(qp, &attr, mask);
}

void bring_up(ibv_qp *qp, const ibv_qp_attr &path)
{
    ASSERT_EQ(move_to(qp, IBV_QPS_INIT, path, INIT_MASK), 0);
    ASSERT_EQ(move_to(qp, IBV_QPS_RTR, path, RTR_MASK), 0);
    ASSERT_EQ(move_to(qp, IBV_QPS_RTS, path, RTS_MASK), 0);
}

ibv_qp_state state_of(ibv_qp *qp)
{
    ibv_qp_init_attr init_attr;
    ibv_qp_attr      attr;

    return ibv_query_qp(qp, &attr, IBV_QP_STATE, &init_attr) ? IBV_QPS_UNKNOWN :
                                                               attr.qp_state;
}

Work::Work(ibv_wr_opcode operation, std::vector<ibv_sge> pieces, uint64_t id) :
    ibv_send_wr{}, list(std::move(pieces))
{
    wr_id      = id;
    opcode     = operation;
    send_flags = IBV_SEND_SIGNALED;
}

Work &Work::to(uint64_t address, uint32_t rkey)
{
    if ((opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) ||
        (opcode == IBV_WR_ATOMIC_CMP_AND_SWP)) {
        wr.atomic.remote_addr = address;
        wr.atomic.rkey        = rkey;
    } else {
        wr.rdma = { address, rkey };
    }
    return *this;
}

Work &Work::to(const Buffer &target, size_t offset)
{
    return to(uintptr_t(target.bytes + offset), target.mr->rkey);
}

Work &Work::with(unsigned flags)
{
    send_flags |= flags;
    return *this;
}

Work &Work::unsignalled()
{
    send_flags &= ~IBV_SEND_SIGNALED;
    return *this;
}

Work &Work::via(uint32_t srq_number)
{
    qp_type.xrc.remote_srqn = srq_number;
    return *this;
}

int Work::post(ibv_qp *qp)
{
    ibv_send_wr *bad;

    sg_list = list.data();
    num_sge = int(list.size());
    return ibv_post_send(qp, this, &bad);
}

int post_receive(ibv_qp *qp, std::vector<ibv_sge> list, uint64_t id)
{
    ibv_recv_wr request = { id, nullptr, list.data(), int(list.size()) }, *bad;

    return ibv_post_recv(qp, &request, &bad);
}

int post_receive(ibv_srq *srq, std::vector<ibv_sge> list, uint64_t id)
{
    ibv_recv_wr request = { id, nullptr, list.data(), int(list.size()) }, *bad;

    return ibv_post_srq_recv(srq, &request, &bad);
}

ibv_wc next_completion(ibv_cq *cq)
{
    ibv_wc wc = {};

    if (!eventually([&] { return ibv_poll_cq(cq, 1, &wc) == 1; }, 20)) {
        throw std::runtime_error("no completion");
    }
    return wc;
}

bool stays_empty(ibv_cq *cq)
{
    ibv_wc wc;

    return !eventually([&] { return ibv_poll_cq(cq, 1, &wc) != 0; }, 0.1);
}

bool becomes_readable(int fd, double seconds)
{
    pollfd wait = { fd, POLLIN, 0 };

    return poll(&wait, 1, int(seconds * 1000)) == 1;
}

RcPair::Side::Side(Device &device, ibv_comp_channel *channel) :
    cq(device.cq(256, channel)), qp(device.qp(device.rc_attr(cq))),
    buffer(device.buffer(BUFFER_SIZE))
{
}

void RcPair::connect(const Tweak &tweak)
{
    for (auto [from, to] : { std::pair(a.qp, b.qp), std::pair(b.qp, a.qp) }) {
        ibv_qp_attr path = device.path_to(device.address(to));

        if (tweak) {
            tweak(path);
        }
        bring_up(from, path);
    }
}

ibv_wc_status RcPair::outcome(Work work) const
{
    EXPECT_EQ(work.post(a.qp), 0);
    return next_completion(a.cq).status;
}
