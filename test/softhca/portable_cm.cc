/* SPDX-License-Identifier: BSD-3-Clause */

// rdma_cm, as both the soft HCA and the kernel must carry it out.

#include "cm_fixture.h"

#include <arpa/inet.h>
#include <fcntl.h>

namespace {

// InfiniBand's reasons for a rejection
constexpr int NO_SERVICE = 8, STALE = 10, BY_CONSUMER = 28;

rdma_cm_id *synchronous_endpoint(sockaddr_in address, int flags)
{
    rdma_addrinfo    hints = {}, *info;
    ibv_qp_init_attr attr  = {};
    rdma_cm_id      *id    = nullptr;

    hints.ai_flags      = flags;
    hints.ai_port_space = RDMA_PS_TCP;
    attr.cap            = { 1, 1, 1, 1, 16 };
    EXPECT_EQ(rdma_getaddrinfo(inet_ntoa(address.sin_addr),
                               std::to_string(ntohs(address.sin_port)).c_str(),
                               &hints, &info),
              0);
    EXPECT_EQ(rdma_create_ep(&id, info, nullptr, &attr), 0);
    rdma_freeaddrinfo(info);
    return must(id);
}

// A child's work: accept one synchronous connection, and send on it.
void synchronous_server(Channel &parent)
{
    rdma_cm_id *listener = synchronous_endpoint(device_address(), RAI_PASSIVE),
               *id;
    char   text[] = "sync";
    ibv_wc wc;

    ASSERT_EQ(rdma_listen(listener, 1), 0);
    parent.put(device_address(rdma_get_src_port(listener)));
    ASSERT_EQ(rdma_get_request(listener, &id), 0);
    ASSERT_EQ(rdma_accept(id, nullptr), 0);
    ASSERT_EQ(rdma_post_send(id, nullptr, text, 4, nullptr,
                             IBV_SEND_INLINE | IBV_SEND_SIGNALED),
              0);
    ASSERT_EQ(rdma_get_send_comp(id, &wc), 1);
    parent.send();
    parent.receive();
}

// This comes first: once a process has used librdmacm, its children cannot.
TEST(CmProcesses, SynchronousConnectionEndsWhenItsPeerIsKilled)
{
    Child server(synchronous_server);
    Child client([](Channel &parent) {
        rdma_cm_id    *id = synchronous_endpoint(parent.get<sockaddr_in>(), 0);
        char           text[5] = "";
        rdma_cm_event *event;
        ibv_wc         wc;

        ASSERT_EQ(rdma_post_recv(id, nullptr, text, 4,
                                 must(rdma_reg_msgs(id, text, 4))),
                  0);
        ASSERT_EQ(rdma_connect(id, nullptr), 0);
        ASSERT_EQ(rdma_get_recv_comp(id, &wc), 1);
        EXPECT_STREQ(text, "sync");

        ASSERT_TRUE(becomes_readable(id->channel->fd, 60));
        ASSERT_EQ(rdma_get_cm_event(id->channel, &event), 0);
        EXPECT_EQ(event->event, RDMA_CM_EVENT_DISCONNECTED);
    });

    client.put(server.get<sockaddr_in>());
    server.receive();
    server.kill();
    EXPECT_TRUE(client.succeeded());
}

struct Cm : testing::Test {
    // Take the next request, and give it a QP.
    CmEvent take_request()
    {
        CmEvent request = listener.expect(RDMA_CM_EVENT_CONNECT_REQUEST);

        server.emplace(request.id);
        server->create_qp();
        return request;
    }

    void accept(rdma_conn_param param = conn_param())
    {
        ASSERT_EQ(rdma_accept(server->id, &param), 0);
    }

    void establish()
    {
        client->connect(address);
        take_request();
        accept();
        client->expect(RDMA_CM_EVENT_ESTABLISHED);
        server->expect(RDMA_CM_EVENT_ESTABLISHED);
    }

    CmId                listener;
    sockaddr_in         address = listener.listen();
    std::optional<CmId> client{ std::in_place }, server;
};

ibv_qp_attr attr_of(ibv_qp *qp)
{
    ibv_qp_init_attr init_attr;
    ibv_qp_attr      attr = {};

    EXPECT_EQ(ibv_query_qp(qp, &attr, RTR_MASK | RTS_MASK | IBV_QP_ACCESS_FLAGS,
                           &init_attr),
              0);
    return attr;
}

TEST_F(Cm, PrivateDataIsPaddedToItsRoom)
{
    const std::string hello = "hello", welcome(196, 'w');

    client->connect(address, conn_param(hello));
    CmEvent request = take_request();
    EXPECT_EQ(request.data, hello + std::string(51, '\0'));
    EXPECT_EQ(request.listen_id, listener.id);
    EXPECT_EQ(request.id->context, &listener);
    EXPECT_EQ(request.param.conn.qp_num, client->id->qp->qp_num);
    EXPECT_EQ(rdma_get_dst_port(request.id), rdma_get_src_port(client->id));

    accept(conn_param(welcome));
    EXPECT_EQ(client->expect(RDMA_CM_EVENT_ESTABLISHED).data, welcome);
    server->expect(RDMA_CM_EVENT_ESTABLISHED);
}

TEST_F(Cm, TooMuchPrivateDataFails)
{
    const std::string data(57, 'x'), more(197, 'x');
    rdma_conn_param   param = conn_param(data);
    CmId              greedy;

    greedy.resolve(address);
    greedy.create_qp();
    EXPECT_EQ(rdma_connect(greedy.id, &param), -1);
    EXPECT_EQ(errno, EINVAL);

    client->connect(address);
    take_request();
    EXPECT_EQ(rdma_reject(server->id, more.data(), 149), -1);
    EXPECT_EQ(errno, EINVAL);
    param = conn_param(more);
    EXPECT_EQ(rdma_accept(server->id, &param), -1);
    EXPECT_EQ(errno, EINVAL);
    client->expect(RDMA_CM_EVENT_REJECTED);
}

TEST_F(Cm, EachSideGetsThePeersParameters)
{
    rdma_conn_param param = conn_param();

    param.responder_resources = 0;
    param.initiator_depth     = 2;
    param.retry_count         = 5;
    param.rnr_retry_count     = 3;
    client->connect(address, param);

    param = take_request().param.conn;
    EXPECT_EQ(std::pair(+param.responder_resources, +param.initiator_depth),
              std::pair(2, 0));
    param.private_data     = nullptr;
    param.private_data_len = 0;
    param.rnr_retry_count  = 4;
    accept(param);
    client->expect(RDMA_CM_EVENT_ESTABLISHED);

    ibv_qp_attr ours   = attr_of(client->id->qp),
                theirs = attr_of(server->id->qp);
    EXPECT_EQ(std::pair(+ours.retry_cnt, +theirs.retry_cnt), std::pair(5, 5));
    EXPECT_EQ(std::pair(+ours.rnr_retry, +theirs.rnr_retry), std::pair(4, 3));
    EXPECT_EQ(ours.min_rnr_timer, 0);
    EXPECT_FALSE(ours.qp_access_flags & IBV_ACCESS_REMOTE_READ);
    EXPECT_TRUE(theirs.qp_access_flags & IBV_ACCESS_REMOTE_READ);
}

TEST_F(Cm, RejectionCarriesDataAndBreaksTheQp)
{
    client->connect(address);
    take_request();
    ASSERT_EQ(rdma_reject(server->id, "no", 2), 0);

    CmEvent event = client->expect(RDMA_CM_EVENT_REJECTED);
    EXPECT_EQ(event.status, BY_CONSUMER);
    EXPECT_EQ(event.data, "no" + std::string(146, '\0'));
    EXPECT_EQ(state_of(client->id->qp), IBV_QPS_ERR);
}

TEST_F(Cm, RequestThatIsDestroyedIsRejected)
{
    client->connect(address);
    take_request();
    server.reset();
    EXPECT_EQ(client->expect(RDMA_CM_EVENT_REJECTED).status, BY_CONSUMER);
}

TEST_F(Cm, RequestToNoListenerIsRejected)
{
    client->connect(device_address(htons(7)));
    EXPECT_EQ(client->expect(RDMA_CM_EVENT_REJECTED).status, NO_SERVICE);
}

TEST_F(Cm, RequestThatIsWithdrawnRaisesNothingButCannotBeAccepted)
{
    client->connect(address);
    take_request();
    client.reset();
    EXPECT_FALSE(becomes_readable(server->channel->fd, 1));
    EXPECT_EQ(rdma_accept(server->id, nullptr), -1);
    EXPECT_EQ(errno, EINVAL);
}

TEST_F(Cm, DisconnectReachesBothSidesAndFlushes)
{
    establish();
    ASSERT_EQ(post_receive(server->id->qp, {}), 0);
    ASSERT_EQ(rdma_disconnect(client->id), 0);
    EXPECT_EQ(state_of(client->id->qp), IBV_QPS_ERR);

    // The other QP goes on until its owner disconnects too.
    server->expect(RDMA_CM_EVENT_DISCONNECTED);
    EXPECT_EQ(state_of(server->id->qp), IBV_QPS_RTS);
    ASSERT_EQ(rdma_disconnect(server->id), 0);
    EXPECT_EQ(next_completion(server->id->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
    client->expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Cm, DestroyingAnIdDisconnects)
{
    establish();
    server.reset();
    EXPECT_EQ(client->expect(RDMA_CM_EVENT_DISCONNECTED).status, 0);
}

TEST_F(Cm, RequestFromAConnectedQpEndsItsConnection)
{
    rdma_conn_param param = conn_param();
    CmId            again;

    establish();
    param.qp_num = client->id->qp->qp_num;
    again.resolve(address);
    ASSERT_EQ(rdma_connect(again.id, &param), 0);
    EXPECT_EQ(again.expect(RDMA_CM_EVENT_REJECTED).status, STALE);
    client->expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Cm, ProgramMayDriveItsOwnQp)
{
    rdma_conn_param param = conn_param();
    RcPair          pair;
    int             mask;

    param.qp_num = pair.a.qp->qp_num;
    client->resolve(address);
    ASSERT_EQ(rdma_connect(client->id, &param), 0);
    take_request();
    ASSERT_EQ(post_receive(server->id->qp, {}), 0);
    accept();

    client->expect(RDMA_CM_EVENT_CONNECT_RESPONSE);
    for (auto state : { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS }) {
        ibv_qp_attr attr = {};

        attr.qp_state = state;
        ASSERT_EQ(rdma_init_qp_attr(client->id, &attr, &mask), 0);
        ASSERT_EQ(ibv_modify_qp(pair.a.qp, &attr, mask), 0);
    }
    ASSERT_EQ(rdma_establish(client->id), 0);
    server->expect(RDMA_CM_EVENT_ESTABLISHED);
    EXPECT_EQ(pair.outcome(Work(IBV_WR_SEND, {})), IBV_WC_SUCCESS);
}

TEST_F(Cm, CallsOutOfOrderFail)
{
    rdma_conn_param param = conn_param();
    rdma_cm_event  *event;
    CmId            early;

    ASSERT_EQ(early.bind(device_address()), 0);
    EXPECT_EQ(client->bind(address), EADDRNOTAVAIL);
    EXPECT_EQ(client->bind(device_address(rdma_get_src_port(early.id))),
              EADDRINUSE);
    EXPECT_EQ(rdma_resolve_route(early.id, 1000), -1);
    EXPECT_EQ(errno, EINVAL);
    EXPECT_EQ(rdma_connect(early.id, &param), -1);
    EXPECT_EQ(errno, EINVAL);
    EXPECT_EQ(rdma_disconnect(early.id), -1);
    EXPECT_EQ(errno, EINVAL);

    fcntl(listener.channel->fd, F_SETFL, O_NONBLOCK);
    EXPECT_EQ(rdma_get_cm_event(listener.channel, &event), -1);
    EXPECT_EQ(errno, EAGAIN);
}

TEST(CmSynchronous, RefusalIsAnError)
{
    rdma_cm_id *id = synchronous_endpoint(device_address(htons(7)), 0);

    EXPECT_EQ(rdma_connect(id, nullptr), -1);
    EXPECT_EQ(errno, ECONNREFUSED);
    EXPECT_EQ(id->event->status, NO_SERVICE);
    rdma_destroy_ep(id);
}

} // namespace
