/* SPDX-License-Identifier: BSD-3-Clause */

#include "cm_fixture.h"

sockaddr_in device_address(uint16_t network_port)
{
    sockaddr_in address = { AF_INET, network_port, {}, {} };

    memcpy(&address.sin_addr, Device().gid.raw + 12, 4);
    return address;
}

rdma_conn_param conn_param(const std::string &data)
{
    rdma_conn_param param = {};

    param.private_data        = data.empty() ? nullptr : data.data();
    param.private_data_len    = data.size();
    param.responder_resources = param.initiator_depth = 1;
    param.retry_count = param.rnr_retry_count = 7;
    return param;
}

CmId::CmId(rdma_cm_id *request) :
    channel(must(rdma_create_event_channel())), id(request)
{
    if (request != nullptr) {
        EXPECT_EQ(rdma_migrate_id(id, channel), 0);
    } else {
        EXPECT_EQ(rdma_create_id(channel, &id, this, RDMA_PS_TCP), 0);
    }
}

CmId::~CmId()
{
    if (id->qp != nullptr) {
        rdma_destroy_qp(id);
    }
    EXPECT_EQ(rdma_destroy_id(id), 0);
    rdma_destroy_event_channel(channel);
}

CmEvent CmId::expect(rdma_cm_event_type type) const
{
    rdma_cm_event *event;

    if (!becomes_readable(channel->fd, 20) ||
        (rdma_get_cm_event(channel, &event) != 0)) {
        throw std::runtime_error(std::string("no ") + rdma_event_str(type));
    }

    CmEvent copy = { *event, "" };
    if (event->param.conn.private_data != nullptr) {
        copy.data.assign(
                static_cast<const char *>(event->param.conn.private_data),
                event->param.conn.private_data_len);
    }

    rdma_ack_cm_event(event);
    if (copy.event != type) {
        throw std::runtime_error(std::string("unexpected ") +
                                 rdma_event_str(copy.event));
    }
    return copy;
}

int CmId::bind(sockaddr_in address) const
{
    return rdma_bind_addr(id, reinterpret_cast<sockaddr *>(&address)) ? errno :
                                                                        0;
}

sockaddr_in CmId::listen() const
{
    EXPECT_EQ(bind({ AF_INET, 0, { INADDR_ANY }, {} }), 0);
    EXPECT_EQ(rdma_listen(id, 0), 0);
    return device_address(rdma_get_src_port(id));
}

void CmId::resolve(sockaddr_in address) const
{
    ASSERT_EQ(rdma_resolve_addr(id, nullptr,
                                reinterpret_cast<sockaddr *>(&address), 10000),
              0);
    expect(RDMA_CM_EVENT_ADDR_RESOLVED);
    ASSERT_EQ(rdma_resolve_route(id, 10000), 0);
    expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void CmId::create_qp() const
{
    ibv_qp_init_attr attr = {};

    attr.qp_type = IBV_QPT_RC;
    attr.cap     = { 4, 4, 1, 1, 0 };
    ASSERT_EQ(rdma_create_qp(id, nullptr, &attr), 0);
}

void CmId::connect(sockaddr_in address, rdma_conn_param param) const
{
    resolve(address);
    create_qp();
    ASSERT_EQ(rdma_connect(id, &param), 0);
}
