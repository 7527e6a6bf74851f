/* SPDX-License-Identifier: BSD-3-Clause */

// XRC on the soft HCA: domains, shared receive QPs and virtual nodes.

#include "softhca.h"

#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>

namespace {

struct Receiver {
    explicit Receiver(int file = -1) : xrcd(device.xrcd(file))
    {
        EXPECT_EQ(ibv_get_srq_num(srq, &number), 0);
        for (size_t i = 0; i < 4; ++i) {
            EXPECT_EQ(post_receive(srq, { buffer.sge(i * 16, 16) }, i), 0);
        }
    }

    // Make a receive QP for this send QP.
    ibv_qp *accept(const QpAddress &sender)
    {
        ibv_qp *qp = device.xrc_recv_qp(xrcd);

        bring_up(qp, device.path_to(sender));
        return qp;
    }

    std::string receive() const
    {
        ibv_wc wc = next_completion(cq);

        EXPECT_EQ(wc.status, IBV_WC_SUCCESS);
        EXPECT_EQ(wc.src_qp, number);
        return buffer.get(wc.byte_len, wc.wr_id * 16);
    }

    Device    device;
    ibv_xrcd *xrcd;
    ibv_cq   *cq     = device.cq();
    ibv_srq  *srq    = device.srq(4, xrcd, cq);
    Buffer    buffer = device.buffer(128);
    uint32_t  number = 0;
};

struct Sender {
    QpAddress address() const
    {
        return device.address(qp);
    }

    void connect(const QpAddress &target)
    {
        ibv_qp_attr path = device.path_to(target);

        path.timeout = 8;
        bring_up(qp, path);
    }

    ibv_qp *connect(Receiver &receiver)
    {
        ibv_qp *target = receiver.accept(address());

        connect(receiver.device.address(target));
        return target;
    }

    ibv_wc_status outcome(Work work) const
    {
        EXPECT_EQ(work.post(qp), 0);
        return next_completion(cq).status;
    }

    ibv_wc_status send(const std::string &text, uint32_t srq_number) const
    {
        return outcome(Work(IBV_WR_SEND, { buffer.put(text) }).via(srq_number));
    }

    Device  device;
    ibv_cq *cq     = device.cq();
    ibv_qp *qp     = device.xrc_send_qp(cq);
    Buffer  buffer = device.buffer(128);
};

int new_file()
{
    return memfd_create("domain", 0);
}

PROFILE_TEST(Xrc, OneQpPairReachesEverySrqOfTheDomain, "xrc")
{
    int      file = new_file();
    Receiver first(file), second(file);
    Sender   sender;

    sender.connect(first);
    EXPECT_EQ(sender.send("two", second.number), IBV_WC_SUCCESS);
    EXPECT_EQ(sender.send("one", first.number), IBV_WC_SUCCESS);
    EXPECT_EQ(first.receive(), "one");
    EXPECT_EQ(second.receive(), "two");
}

PROFILE_TEST(Xrc, DestroyingOneHandleMayFailPollsForAll, "xrc-one-qp-slot")
{
    Receiver receiver(new_file());
    Sender   sender;
    uint32_t number = sender.connect(receiver)->qp_num;
    ibv_qp  *second = must(receiver.device.open_qp(receiver.xrcd, number));
    ibv_wc   wc;

    ASSERT_EQ(sender.send("one", receiver.number), IBV_WC_SUCCESS);
    EXPECT_EQ(receiver.receive(), "one");

    ASSERT_EQ(receiver.device.destroy(second), 0);
    ASSERT_EQ(sender.send("two", receiver.number), IBV_WC_SUCCESS);
    EXPECT_LT(ibv_poll_cq(receiver.cq, 1, &wc), 0);

    must(receiver.device.open_qp(receiver.xrcd, number));
    ASSERT_EQ(sender.send("three", receiver.number), IBV_WC_SUCCESS);
    EXPECT_EQ(receiver.receive(), "three");
}

PROFILE_TEST(Xrc, RemoteKeyMustBelongToTheNamedSrq, "xrc")
{
    int      file = new_file();
    Receiver first(file), second(file);
    Sender   sender;
    Work     write(IBV_WR_RDMA_WRITE, { sender.buffer.put("put") });

    sender.connect(first);
    write.to(second.buffer, 100);
    EXPECT_EQ(sender.outcome(write.via(second.number)), IBV_WC_SUCCESS);
    EXPECT_EQ(second.buffer.get(3, 100), "put");
    EXPECT_EQ(sender.outcome(write.via(first.number)), IBV_WC_REM_ACCESS_ERR);
}

PROFILE_TEST(Xrc, BadSrqNumberBreaksThePairAndTellsOnlyItsCreator, "xrc")
{
    int      file = new_file();
    Receiver creator(file), opener(file), stranger(new_file());

    for (uint32_t bad : { 0U, 9999U, stranger.number }) {
        Sender  sender;
        ibv_qp *created = sender.connect(creator);
        ibv_qp *opened =
                must(opener.device.open_qp(opener.xrcd, created->qp_num));

        ASSERT_EQ(Work(IBV_WR_SEND, {}).via(bad).post(sender.qp), 0);
        EXPECT_EQ(sender.send("innocent", creator.number),
                  IBV_WC_REM_INV_REQ_ERR);
        EXPECT_EQ(next_completion(sender.cq).status, IBV_WC_WR_FLUSH_ERR);
        EXPECT_TRUE(next_event_is(creator.device, IBV_EVENT_QP_ACCESS_ERR,
                                  created));
        EXPECT_FALSE(opener.device.event(0.05));
        EXPECT_EQ(state_of(opened), IBV_QPS_ERR);
    }

    // The SRQ's receives are not flushed with a QP.
    EXPECT_TRUE(stays_empty(creator.cq));
}

PROFILE_TEST(Xrc, EmptySrqHoldsUpItsNeighbours, "xrc")
{
    int      file = new_file();
    Receiver slow(file), fast(file);
    Sender   sender;

    sender.connect(slow);
    for (int i = 0; i < 5; ++i) {
        ASSERT_EQ(Work(IBV_WR_SEND, {})
                          .via(slow.number)
                          .unsignalled()
                          .post(sender.qp),
                  0);
    }
    ASSERT_EQ(Work(IBV_WR_SEND, { sender.buffer.put("behind") })
                      .via(fast.number)
                      .post(sender.qp),
              0);
    EXPECT_TRUE(stays_empty(fast.cq));

    slow.receive();
    ASSERT_EQ(post_receive(slow.srq, {}), 0);
    EXPECT_EQ(fast.receive(), "behind");
}

PROFILE_TEST(Xrc, DomainsFollowTheirFlagsAndRefuseToCloseInUse, "xrc")
{
    Receiver receiver;
    int      file = new_file();
    auto     open = [&](int fd, int flags, uint32_t mask = 3) {
        ibv_xrcd_init_attr attr = { mask, fd, flags };

        return failure(ibv_open_xrcd(receiver.device.context, &attr));
    };

    EXPECT_EQ(open(file, 0), EAGAIN);
    EXPECT_EQ(open(file, O_CREAT, IBV_XRCD_INIT_ATTR_FD), EINVAL);
    EXPECT_EQ(open(-1, 0), EINVAL);
    EXPECT_EQ(open(999, O_CREAT), EBADF);

    ibv_xrcd *xrcd = receiver.device.xrcd(file);
    ibv_qp   *qp   = receiver.device.xrc_recv_qp(xrcd);
    EXPECT_EQ(open(file, O_CREAT | O_EXCL), EINVAL);
    EXPECT_EQ(receiver.device.destroy(xrcd), EBUSY);
    EXPECT_EQ(receiver.device.destroy(receiver.xrcd), EBUSY);
    EXPECT_EQ(failure(receiver.device.open_qp(receiver.xrcd, qp->qp_num)),
              EINVAL);

    ASSERT_EQ(receiver.device.destroy(qp), 0);
    ASSERT_EQ(receiver.device.destroy(xrcd), 0);
    EXPECT_EQ(open(file, 0), EAGAIN);
}

PROFILE_TEST(Xrc, EachHalfHasOnlyItsOwnQueue, "xrc")
{
    Receiver receiver;
    Sender   sender;
    ibv_qp  *target = sender.connect(receiver);

    EXPECT_EQ(Work(IBV_WR_SEND, {}).post(target), EINVAL);
    EXPECT_EQ(post_receive(target, {}), EINVAL);
    EXPECT_EQ(post_receive(sender.qp, {}), EINVAL);
}

TEST(Xrc, ReceiveQpOutlivesItsKilledCreatorButNotItsLastHolder)
{
    int   file = new_file();
    Child creator([&](Channel &parent) {
        Receiver receiver(file);

        parent.put(receiver.device.address(
                receiver.accept(parent.get<QpAddress>())));
        parent.receive();
        raise(SIGKILL);
    });
    Child neighbour([&](Channel &parent) {
        Receiver receiver(file);
        ibv_qp  *qp     = must(receiver.device.open_qp(
                     receiver.xrcd, parent.get<QpAddress>().number));
        uint32_t number = qp->qp_num;

        parent.put(receiver.number);
        EXPECT_EQ(receiver.receive(), "orphan");
        ASSERT_EQ(receiver.device.destroy(qp), 0);
        EXPECT_TRUE(eventually([&] {
            qp = receiver.device.open_qp(receiver.xrcd, number);
            return (qp == nullptr) || (receiver.device.destroy(qp) != 0);
        }));
    });

    isolated({ { "NODE", "1" } }, [&] {
        Sender sender;

        creator.put(sender.address());
        auto target = creator.get<QpAddress>();
        neighbour.put(target);
        auto number = neighbour.get<uint32_t>();

        creator.send();
        EXPECT_THROW(creator.receive(), std::runtime_error);
        sender.connect(target);
        EXPECT_EQ(sender.send("orphan", number), IBV_WC_SUCCESS);
        EXPECT_TRUE(eventually([&] {
            return sender.outcome(Work(IBV_WR_RDMA_WRITE, {}).via(number)) !=
                   IBV_WC_SUCCESS;
        }));
    });
    EXPECT_TRUE(creator.died_of(SIGKILL));
    EXPECT_TRUE(neighbour.succeeded());
}

TEST(Xrc, OneFileIsADifferentDomainOnEachNode)
{
    int   file = new_file();
    Child first(with({ { "NODE", "7" } }, [&](Channel &parent) {
        Receiver receiver(file);

        parent.put(receiver.device.gid);
        parent.receive();
    }));

    EXPECT_EQ(first.get<ibv_gid>().raw[15], 8);
    for (auto [node, error] : { std::pair("7", 0), std::pair("8", EAGAIN) }) {
        isolated({ { "NODE", node } }, [&, expected = error] {
            ibv_xrcd_init_attr attr = { 3, file, 0 };

            EXPECT_EQ(failure(ibv_open_xrcd(Device().context, &attr)),
                      expected);
        });
    }
}

rdma_cm_id *xrc_endpoint(ibv_qp_type type)
{
    sockaddr_in   address = device_address(htons(7471));
    rdma_addrinfo info    = {};
    rdma_cm_id   *id      = nullptr;

    info.ai_flags      = (type == IBV_QPT_XRC_RECV) ? RAI_PASSIVE : 0;
    info.ai_port_space = RDMA_PS_IB;
    info.ai_qp_type    = type;
    (info.ai_flags ? info.ai_src_addr : info.ai_dst_addr) =
            reinterpret_cast<sockaddr *>(&address);
    EXPECT_EQ(rdma_create_ep(&id, &info, nullptr, nullptr), 0);
    return must(id);
}

PROFILE_TEST(Xrc, ReceivingIdVanishesWithoutADisconnect, "xrc")
{
    CmId listener(xrc_endpoint(IBV_QPT_XRC_RECV));
    CmId wrong(xrc_endpoint(IBV_QPT_RC)),
            client(xrc_endpoint(IBV_QPT_XRC_SEND));
    rdma_conn_param param = conn_param();

    ASSERT_EQ(rdma_listen(listener.id, 0), 0);
    ASSERT_EQ(rdma_connect(wrong.id, &param), 0);
    wrong.expect(RDMA_CM_EVENT_REJECTED);

    ASSERT_EQ(rdma_connect(client.id, &param), 0);
    {
        CmId server(listener.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);

        ASSERT_EQ(rdma_accept(server.id, &param), 0);
        client.expect(RDMA_CM_EVENT_CONNECT_RESPONSE);
        ASSERT_EQ(rdma_establish(client.id), 0);
    }
    EXPECT_FALSE(becomes_readable(client.channel->fd, 0.2));
}

} // namespace
