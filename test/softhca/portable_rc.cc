/* SPDX-License-Identifier: BSD-3-Clause */

// RC verbs, as both the soft HCA and Soft-RoCE must carry them out.

#include "fixture.h"

namespace {

struct Rc : testing::Test, RcPair {};

struct RcConnected : Rc {
    void SetUp() override
    {
        connect();
    }
};

std::string long_text()
{
    std::string text;

    while (text.size() < 100000) {
        text += std::to_string(text.size());
    }
    return text;
}

TEST_F(RcConnected, SendGathersAndScatters)
{
    auto text = long_text();

    a.buffer.put(text);
    ASSERT_EQ(post_receive(b.qp,
                           { b.buffer.sge(0, 7), b.buffer.sge(10, 120000) }, 5),
              0);
    ASSERT_EQ(outcome(Work(IBV_WR_SEND,
                           { a.buffer.sge(0, 3), a.buffer.sge(3, 70000),
                             a.buffer.sge(70003, text.size() - 70003) })),
              IBV_WC_SUCCESS);

    ibv_wc wc = next_completion(b.cq);
    EXPECT_EQ(wc.wr_id, 5U);
    EXPECT_EQ(wc.opcode, IBV_WC_RECV);
    EXPECT_EQ(wc.qp_num, b.qp->qp_num);
    EXPECT_EQ(wc.byte_len, text.size());
    EXPECT_FALSE(wc.wc_flags & IBV_WC_WITH_IMM);
    EXPECT_TRUE(b.buffer.get(7) + b.buffer.get(text.size() - 7, 10) == text);
}

TEST_F(RcConnected, ImmediateDataComesWithEmptySendAndWithWrite)
{
    Work send(IBV_WR_SEND_WITH_IMM, {});
    Work write(IBV_WR_RDMA_WRITE_WITH_IMM, { a.buffer.put("hello") });

    send.imm_data  = 11;
    write.imm_data = 22;
    ASSERT_EQ(post_receive(b.qp, {}), 0);
    ASSERT_EQ(post_receive(b.qp, {}), 0);
    ASSERT_EQ(outcome(send), IBV_WC_SUCCESS);
    ASSERT_EQ(outcome(write.to(b.buffer)), IBV_WC_SUCCESS);

    ibv_wc wc = next_completion(b.cq);
    EXPECT_EQ(std::tuple(wc.opcode, wc.imm_data, wc.byte_len),
              std::tuple(IBV_WC_RECV, 11U, 0U));
    wc = next_completion(b.cq);
    EXPECT_EQ(std::tuple(wc.opcode, wc.imm_data, wc.byte_len),
              std::tuple(IBV_WC_RECV_RDMA_WITH_IMM, 22U, 5U));
    EXPECT_TRUE(wc.wc_flags & IBV_WC_WITH_IMM);
    EXPECT_EQ(b.buffer.get(5), "hello");
}

TEST_F(RcConnected, InlineNeedsNoKeyAndFreesItsBufferAtOnce)
{
    char text[] = "inline";

    ASSERT_EQ(Work(IBV_WR_SEND, { { uintptr_t(text), 6, 0 } })
                      .with(IBV_SEND_INLINE)
                      .post(a.qp),
              0);
    memset(text, 'x', 6);
    ASSERT_EQ(post_receive(b.qp, { b.buffer.sge(0, 6) }), 0);
    EXPECT_EQ(next_completion(b.cq).status, IBV_WC_SUCCESS);
    EXPECT_EQ(b.buffer.get(6), "inline");
    EXPECT_NE(Work(IBV_WR_SEND, { a.buffer.sge(0, 5000) })
                      .with(IBV_SEND_INLINE)
                      .post(a.qp),
              0);
}

TEST_F(RcConnected, WriteAndReadRaiseNothingAtTheTarget)
{
    auto text = long_text();

    ASSERT_EQ(Work(IBV_WR_RDMA_WRITE, { a.buffer.put(text) })
                      .to(b.buffer, 1)
                      .post(a.qp),
              0);
    EXPECT_EQ(next_completion(a.cq).opcode, IBV_WC_RDMA_WRITE);
    memset(a.buffer.bytes, 0, BUFFER_SIZE);

    ASSERT_EQ(Work(IBV_WR_RDMA_READ,
                   { a.buffer.sge(0, 9), a.buffer.sge(9, text.size() - 9) })
                      .to(b.buffer, 1)
                      .post(a.qp),
              0);
    ibv_wc wc = next_completion(a.cq);
    EXPECT_EQ(wc.opcode, IBV_WC_RDMA_READ);
    EXPECT_EQ(wc.byte_len, text.size());
    EXPECT_TRUE(a.buffer.get(text.size()) == text);
    EXPECT_TRUE(stays_empty(b.cq));
    EXPECT_EQ(outcome(Work(IBV_WR_RDMA_WRITE, {}).to(0, 0)), IBV_WC_SUCCESS);
}

TEST_F(RcConnected, AtomicsReturnTheOldValue)
{
    auto &word = *reinterpret_cast<uint64_t *>(b.buffer.bytes);
    auto  run  = [&](ibv_wr_opcode operation, uint64_t compare_add,
                   uint64_t swap) {
        Work work(operation, { a.buffer.sge(0, 8) });

        work.wr.atomic.compare_add = compare_add;
        work.wr.atomic.swap        = swap;
        EXPECT_EQ(outcome(work.to(b.buffer)), IBV_WC_SUCCESS);
        return std::pair(*reinterpret_cast<uint64_t *>(a.buffer.bytes), word);
    };

    word = 5;
    EXPECT_EQ(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 3, 0), std::pair(5UL, 8UL));
    EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 7, 1), std::pair(8UL, 8UL));
    EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 8, 1), std::pair(8UL, 1UL));
}

TEST_F(RcConnected, UnsignalledSendsKeepTheirOrderAndAreSilent)
{
    for (uint64_t i = 0; i < 50; ++i) {
        Work work(IBV_WR_SEND, { a.buffer.put(std::to_string(100 + i), i * 3) },
                  i);

        ASSERT_EQ(post_receive(b.qp, { b.buffer.sge(i * 3, 3) }, i), 0);
        ASSERT_EQ(((i < 49) ? work.unsignalled() : work).post(a.qp), 0);
    }

    EXPECT_EQ(next_completion(a.cq).wr_id, 49U);
    for (uint64_t i = 0; i < 50; ++i) {
        EXPECT_EQ(next_completion(b.cq).wr_id, i);
    }
    EXPECT_EQ(b.buffer.get(150), a.buffer.get(150));
}

TEST_F(RcConnected, SendWaitsForAReceiveAndHoldsUpWhatFollows)
{
    ASSERT_EQ(Work(IBV_WR_SEND, { a.buffer.put("late") }, 1).post(a.qp), 0);
    ASSERT_EQ(Work(IBV_WR_RDMA_WRITE, { a.buffer.sge(0, 4) }, 2)
                      .to(b.buffer, 100)
                      .post(a.qp),
              0);
    EXPECT_TRUE(stays_empty(a.cq));
    EXPECT_EQ(b.buffer.bytes[100], 0);

    ASSERT_EQ(post_receive(b.qp, { b.buffer.sge(0, 4) }), 0);
    EXPECT_EQ(next_completion(a.cq).wr_id, 1U);
    EXPECT_EQ(next_completion(a.cq).wr_id, 2U);
}

TEST_F(Rc, ReceiverNotReadyRunsOutOfRetries)
{
    connect([](ibv_qp_attr &path) { path.rnr_retry = 2; });
    EXPECT_EQ(outcome(Work(IBV_WR_SEND, {})), IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_EQ(state_of(a.qp), IBV_QPS_ERR);
    EXPECT_EQ(state_of(b.qp), IBV_QPS_RTS);
}

TEST_F(Rc, SendToAVanishedQpRunsOutOfRetries)
{
    connect([](ibv_qp_attr &path) {
        path.timeout   = 12;
        path.retry_cnt = 1;
    });
    ASSERT_EQ(device.destroy(b.qp), 0);
    EXPECT_EQ(outcome(Work(IBV_WR_SEND, {})), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Rc, SendIsRepeatedUntilThePeerIsReady)
{
    bring_up(a.qp, device.path_to(device.address(b.qp)));
    ASSERT_EQ(Work(IBV_WR_RDMA_WRITE, { a.buffer.put("early") })
                      .to(b.buffer)
                      .post(a.qp),
              0);
    EXPECT_TRUE(stays_empty(a.cq));
    bring_up(b.qp, device.path_to(device.address(a.qp)));
    EXPECT_EQ(next_completion(a.cq).status, IBV_WC_SUCCESS);
}

TEST_F(RcConnected, SendLongerThanItsReceiveBreaksBothQps)
{
    ASSERT_EQ(post_receive(b.qp, { b.buffer.sge(0, 4) }), 0);

    // Soft-RoCE's statuses are not the specified ones.
    EXPECT_NE(outcome(Work(IBV_WR_SEND, { a.buffer.put("12345") })),
              IBV_WC_SUCCESS);
    EXPECT_NE(next_completion(b.cq).status, IBV_WC_SUCCESS);
    EXPECT_EQ(b.buffer.bytes[4], 0);
    EXPECT_EQ(state_of(a.qp), IBV_QPS_ERR);
    EXPECT_TRUE(eventually([&] { return state_of(b.qp) == IBV_QPS_ERR; }, 5));
}

TEST_F(RcConnected, BadLocalKeyFailsAndFlushesWhatFollows)
{
    ibv_sge bad = a.buffer.put("data");

    bad.lkey ^= 0x55;
    ASSERT_EQ(Work(IBV_WR_SEND, { bad }, 1).unsignalled().post(a.qp), 0);
    ibv_wc wc = next_completion(a.cq);
    EXPECT_EQ(wc.wr_id, 1U);
    EXPECT_NE(wc.status,
              IBV_WC_SUCCESS); // Soft-RoCE's is not the specified one
    EXPECT_EQ(state_of(a.qp), IBV_QPS_ERR);
    EXPECT_EQ(outcome(Work(IBV_WR_SEND, {}).unsignalled()),
              IBV_WC_WR_FLUSH_ERR);
}

TEST_F(RcConnected, LocalBufferMustLieInItsRegion)
{
    EXPECT_EQ(outcome(Work(IBV_WR_RDMA_WRITE,
                           { a.buffer.sge(BUFFER_SIZE - 3, 4) })
                              .to(b.buffer)),
              IBV_WC_LOC_PROT_ERR);
}

TEST_F(RcConnected, ReadNeedsAWritableLocalRegion)
{
    Buffer sealed = device.buffer(8, 0);

    EXPECT_EQ(
            outcome(Work(IBV_WR_RDMA_READ, { sealed.sge(0, 8) }).to(b.buffer)),
            IBV_WC_LOC_PROT_ERR);
}

// Each case aims a write, a read and an atomic at memory that they may not
// reach.
using Aim = std::function<void(RcPair &, Work &)>;

void expect_remote_access_error(const Aim &aim)
{
    for (auto operation :
         { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD }) {
        RcPair pair;
        Work   work(operation, { pair.a.buffer.put("12345678") });

        pair.connect();
        aim(pair, work);
        EXPECT_EQ(pair.outcome(work), IBV_WC_REM_ACCESS_ERR) << operation;
        EXPECT_EQ(state_of(pair.a.qp), IBV_QPS_ERR);
    }
}

TEST(RcRemoteKey, Wrong)
{
    expect_remote_access_error([](RcPair &pair, Work &work) {
        work.to(uintptr_t(pair.b.buffer.bytes), pair.b.buffer.mr->rkey ^ 0x55);
    });
}

TEST(RcRemoteKey, OutOfBounds)
{
    expect_remote_access_error([](RcPair &pair, Work &work) {
        work.to(pair.device.buffer(12), 8);
    });
}

TEST(RcRemoteKey, WithoutTheRight)
{
    expect_remote_access_error([](RcPair &pair, Work &work) {
        unsigned other = (work.opcode == IBV_WR_RDMA_READ) ?
                                 IBV_ACCESS_REMOTE_WRITE :
                                 IBV_ACCESS_REMOTE_READ;

        work.to(pair.device.buffer(8, IBV_ACCESS_LOCAL_WRITE | other));
    });
}

TEST(RcRemoteKey, OfAnotherProtectionDomain)
{
    expect_remote_access_error([](RcPair &pair, Work &work) {
        work.to(pair.device.buffer(8, ALL_ACCESS, pair.device.another_pd()));
    });
}

TEST(RcRemoteKey, Deregistered)
{
    expect_remote_access_error([](RcPair &pair, Work &work) {
        work.to(pair.b.buffer);
        ASSERT_EQ(pair.device.destroy(pair.b.buffer.mr), 0);
    });
}

TEST_F(Rc, QpWithoutRemoteAccessRefusesAWrite)
{
    connect([](ibv_qp_attr &path) { path.qp_access_flags = 0; });
    EXPECT_EQ(outcome(Work(IBV_WR_RDMA_WRITE, { a.buffer.put("x") })
                              .to(b.buffer)),
              IBV_WC_REM_INV_REQ_ERR);
    EXPECT_EQ(b.buffer.bytes[0], 0);
}

TEST_F(RcConnected, MisalignedAtomicFails)
{
    EXPECT_EQ(Work(IBV_WR_ATOMIC_FETCH_AND_ADD, { a.buffer.sge(0, 8) })
                      .to(b.buffer, 4)
                      .post(a.qp),
              EINVAL);
}

TEST_F(RcConnected, ErrorStateFlushesInOrderAndResetRevives)
{
    for (uint64_t id : { 1, 2 }) {
        ASSERT_EQ(post_receive(b.qp, {}, id), 0);
    }
    ASSERT_EQ(move_to(b.qp, IBV_QPS_ERR), 0);
    for (uint64_t id : { 1, 2 }) {
        ibv_wc wc = next_completion(b.cq);

        EXPECT_EQ(std::pair(wc.wr_id, wc.status),
                  std::pair(id, IBV_WC_WR_FLUSH_ERR));
    }

    ASSERT_EQ(move_to(a.qp, IBV_QPS_RESET), 0);
    ASSERT_EQ(move_to(b.qp, IBV_QPS_RESET), 0);
    connect();
    ASSERT_EQ(post_receive(b.qp, {}), 0);
    EXPECT_EQ(outcome(Work(IBV_WR_SEND, {})), IBV_WC_SUCCESS);
}

TEST_F(Rc, IllegalStateChangesFail)
{
    ibv_qp_attr path = device.path_to(device.address(b.qp));

    EXPECT_EQ(move_to(a.qp, IBV_QPS_RTR, path, RTR_MASK), EINVAL);
    EXPECT_EQ(move_to(a.qp, IBV_QPS_ERR), EINVAL);
    ASSERT_EQ(move_to(a.qp, IBV_QPS_INIT, path, INIT_MASK), 0);
    EXPECT_EQ(move_to(a.qp, IBV_QPS_RTS, path, RTS_MASK), EINVAL);
    ASSERT_EQ(move_to(a.qp, IBV_QPS_RTR, path, RTR_MASK), 0);
    EXPECT_EQ(move_to(a.qp, IBV_QPS_INIT, path, INIT_MASK), EINVAL);
    EXPECT_EQ(move_to(a.qp, IBV_QPS_RTR), EINVAL);
    EXPECT_EQ(state_of(a.qp), IBV_QPS_RTR);
}

TEST_F(Rc, EachRequiredAttributeIsRequiredAndNoOtherIsTaken)
{
    ibv_qp_attr path = device.path_to(device.address(b.qp));

    for (auto [state, mask] :
         { std::pair(IBV_QPS_INIT, INIT_MASK), std::pair(IBV_QPS_RTR, RTR_MASK),
           std::pair(IBV_QPS_RTS, RTS_MASK) }) {
        for (int bit = IBV_QP_CUR_STATE; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
            if (mask & bit) {
                EXPECT_EQ(move_to(a.qp, state, path, mask & ~bit), EINVAL)
                        << bit;
            }
        }
        EXPECT_EQ(move_to(a.qp, state, path, mask | IBV_QP_QKEY), EINVAL);
        ASSERT_EQ(move_to(a.qp, state, path, mask), 0);
    }
    EXPECT_EQ(move_to(a.qp, IBV_QPS_RTS, path,
                      IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER),
              0);
    EXPECT_EQ(move_to(a.qp, IBV_QPS_RTS, path, IBV_QP_STATE | IBV_QP_SQ_PSN),
              EINVAL);
}

TEST_F(Rc, BadAttributeValuesFail)
{
    ibv_qp_attr path = device.path_to(device.address(b.qp)), bad = path;

    bad.port_num = 9;
    EXPECT_EQ(move_to(a.qp, IBV_QPS_INIT, bad, INIT_MASK), EINVAL);
    ASSERT_EQ(move_to(a.qp, IBV_QPS_INIT, path, INIT_MASK), 0);

    bad                   = path;
    bad.ah_attr.is_global = 0;
    EXPECT_EQ(move_to(a.qp, IBV_QPS_RTR, bad, RTR_MASK), EINVAL);
}

TEST_F(Rc, ObjectsInUseCannotBeDestroyed)
{
    EXPECT_EQ(device.destroy(device.pd), EBUSY);
    EXPECT_EQ(device.destroy(a.cq), EBUSY);
    EXPECT_EQ(device.destroy(channel), EBUSY);
}

TEST_F(Rc, RequestsBeyondTheLimitsFail)
{
    ibv_qp_init_attr_ex attr = device.rc_attr(a.cq);
    ibv_device_attr     limits;

    ASSERT_EQ(ibv_query_device(device.context, &limits), 0);
    attr.cap.max_send_wr = limits.max_qp_wr + 1;
    EXPECT_EQ(failure(ibv_create_qp_ex(device.context, &attr)), EINVAL);
    attr                     = device.rc_attr(a.cq);
    attr.cap.max_inline_data = 100000;
    EXPECT_EQ(failure(ibv_create_qp_ex(device.context, &attr)), EINVAL);
    EXPECT_EQ(failure(ibv_create_cq(device.context, limits.max_cqe + 1, nullptr,
                                    nullptr, 0)),
              EINVAL);
    EXPECT_EQ(failure(ibv_create_cq(device.context, 0, nullptr, nullptr, 0)),
              EINVAL);
}

TEST_F(Rc, RegistrationChecksRightsAndPages)
{
    static const char constant[] = "read-only";
    void             *text       = const_cast<char *>(constant);

    EXPECT_EQ(failure(ibv_reg_mr(device.pd, a.buffer.bytes, 8,
                                 IBV_ACCESS_REMOTE_WRITE)),
              EINVAL);
    EXPECT_EQ(failure(ibv_reg_mr(device.pd, text, 8, IBV_ACCESS_LOCAL_WRITE)),
              EFAULT);
    EXPECT_EQ(failure(ibv_reg_mr(device.pd, nullptr, 8, 0)), EFAULT);
}

TEST_F(RcConnected, FullQueuesRefuseRequests)
{
    int error = 0;

    for (int i = 0; (i < 1000) && (error == 0); ++i) {
        error = post_receive(a.qp, {});
    }
    EXPECT_NE(error, 0);

    // With no receive posted, these stay in the queue.
    error = 0;
    for (int i = 0; (i < 1000) && (error == 0); ++i) {
        error = Work(IBV_WR_SEND, {}).post(a.qp);
    }
    EXPECT_NE(error, 0);
}

TEST_F(RcConnected, ChannelGivesOneEventForEachArming)
{
    auto send = [&](unsigned flags) {
        ASSERT_EQ(post_receive(b.qp, {}), 0);
        ASSERT_EQ(outcome(Work(IBV_WR_SEND, {}).with(flags)), IBV_WC_SUCCESS);
    };
    auto has_event = [&](double seconds) {
        ibv_cq *cq;
        void   *context;

        if (!becomes_readable(channel->fd, seconds) ||
            ibv_get_cq_event(channel, &cq, &context)) {
            return false;
        }
        ibv_ack_cq_events(cq, 1);
        return (cq == b.cq) && (context == &device);
    };

    send(0);
    EXPECT_FALSE(has_event(0.1));
    ASSERT_EQ(ibv_req_notify_cq(b.cq, 0), 0);
    send(0);
    send(0);
    EXPECT_TRUE(has_event(10));
    EXPECT_FALSE(has_event(0.1));

    ASSERT_EQ(ibv_req_notify_cq(b.cq, 1), 0);
    send(0);
    EXPECT_FALSE(has_event(0.1));
    send(IBV_SEND_SOLICITED);
    EXPECT_TRUE(has_event(10));
}

TEST_F(Rc, OverrunCqRaisesAnEvent)
{
    a.cq = device.cq(2);
    a.qp = device.qp(device.rc_attr(a.cq));
    connect();
    for (int i = 0; i < a.cq->cqe + 2; ++i) {
        ASSERT_EQ(Work(IBV_WR_RDMA_WRITE, {}).post(a.qp), 0);
    }

    auto event = device.event();
    ASSERT_TRUE(event);
    EXPECT_EQ(event->event_type, IBV_EVENT_CQ_ERR);
    EXPECT_EQ(event->element.cq, a.cq);
}

TEST_F(Rc, SrqServesItsQpAndWarnsAtItsLimit)
{
    ibv_qp_init_attr_ex attr  = device.rc_attr(b.cq);
    ibv_srq_attr        limit = { 0, 0, 2 };

    attr.srq = device.srq(8);
    b.qp     = device.qp(attr);
    connect();
    EXPECT_EQ(device.destroy(attr.srq), EBUSY);

    for (uint64_t id = 0; id < 3; ++id) {
        ASSERT_EQ(post_receive(attr.srq, { b.buffer.sge(id, 1) }, id), 0);
    }
    ASSERT_EQ(ibv_modify_srq(attr.srq, &limit, IBV_SRQ_LIMIT), 0);

    for (uint64_t id = 0; id < 2; ++id) {
        EXPECT_FALSE(device.event(0.1));
        ASSERT_EQ(outcome(Work(IBV_WR_SEND, { a.buffer.put("s") })),
                  IBV_WC_SUCCESS);
        EXPECT_EQ(next_completion(b.cq).wr_id, id);
    }

    auto event = device.event();
    ASSERT_TRUE(event);
    EXPECT_EQ(event->event_type, IBV_EVENT_SRQ_LIMIT_REACHED);
    EXPECT_EQ(event->element.srq, attr.srq);
}

TEST(RcProcesses, OneSidedOperationsFinishWhileTheTargetIsStopped)
{
    Child  target([](Channel &parent) {
        RcPair pair;

        parent.put(pair.device.address(pair.b.qp));
        bring_up(pair.b.qp, pair.device.path_to(parent.get<QpAddress>()));
        parent.put(pair.b.buffer.sge(0, 0).addr);
        parent.put(pair.b.buffer.mr->rkey);
        parent.receive();
        EXPECT_EQ(pair.b.buffer.get(5), "hello");
    });
    RcPair pair;

    bring_up(pair.a.qp, pair.device.path_to(target.get<QpAddress>()));
    target.put(pair.device.address(pair.a.qp));
    auto address = target.get<uint64_t>();
    auto rkey    = target.get<uint32_t>();

    target.stop();
    EXPECT_EQ(
            pair.outcome(Work(IBV_WR_RDMA_WRITE, { pair.a.buffer.put("hello") })
                                 .to(address, rkey)),
            IBV_WC_SUCCESS);
    EXPECT_EQ(pair.outcome(Work(IBV_WR_RDMA_READ, { pair.a.buffer.sge(8, 5) })
                                   .to(address, rkey)),
              IBV_WC_SUCCESS);
    EXPECT_EQ(pair.a.buffer.get(5, 8), "hello");

    target.resume();
    target.send();
    EXPECT_TRUE(target.succeeded());
}

} // namespace
