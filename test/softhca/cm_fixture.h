/* SPDX-License-Identifier: BSD-3-Clause */

// rdma_cm ids for tests, each with an event channel of its own.

#ifndef TEST_VERBS_CM_FIXTURE_H_
#define TEST_VERBS_CM_FIXTURE_H_

#include "fixture.h"

#include <rdma/rdma_verbs.h>

// A copy of an event that has been acknowledged
struct CmEvent : rdma_cm_event {
    std::string data;
};

// The first device's IPv4 address
sockaddr_in device_address(uint16_t network_port = 0);

rdma_conn_param conn_param(const std::string &data = "");

class CmId {
public:
    // Takes over the id of a request, or else makes one.
    explicit CmId(rdma_cm_id *request = nullptr);
    CmId(const CmId &) = delete;
    ~CmId();

    // Throws if the next event is of another type.
    CmEvent expect(rdma_cm_event_type type) const;

    int         bind(sockaddr_in address) const;
    sockaddr_in listen() const;
    void        resolve(sockaddr_in address) const;
    void        create_qp() const;

    // Resolve, make a QP, and send the request.
    void
    connect(sockaddr_in address, rdma_conn_param param = conn_param()) const;

    rdma_event_channel *channel;
    rdma_cm_id         *id = nullptr;
};

#endif
